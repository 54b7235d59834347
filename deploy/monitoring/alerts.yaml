# A Prometheus rule file. For the Prometheus Operator, put it under a PrometheusRule's spec.
# Scrape with honor_labels, or the scrape's own namespace and service replace the Service's.
groups:
  - name: aws-cloud-controller-manager
    rules:
      - alert: AWSControllerAbsent
        # Without a leader, every other alert here is silent. With several clusters, add the label that tells them apart.
        expr: absent(cloudprovider_aws_elb_leading == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No AWS load balancer controller leads, so targets follow no node or pod.
          description: Read the log of the controller's pods. "aws-cloud-controller-manager doctor" checks its setup.

      - alert: AWSLoadBalancerSyncFailing
        expr: cloudprovider_aws_elb_sync_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: AWS does not have what {{ $labels.namespace }}/{{ $labels.service }} asks for.
          description: Run "aws-cloud-controller-manager status -n {{ $labels.namespace }}" to see why. A bad value blocks all later edits.

      - alert: AWSLoadBalancerHasNoTargets
        expr: cloudprovider_aws_elb_targets == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No node or pod is behind the load balancer of {{ $labels.namespace }}/{{ $labels.service }}.
          description: Run "aws-cloud-controller-manager explain {{ $labels.namespace }}/{{ $labels.service }}" to see why each node is out.

      - alert: AWSLoadBalancerNotServing
        # A new target takes some minutes to turn healthy.
        expr: cloudprovider_aws_elb_serving == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A port of {{ $labels.namespace }}/{{ $labels.service }} has no healthy target.
          description: Run "aws-cloud-controller-manager explain {{ $labels.namespace }}/{{ $labels.service }}" to see which, and the likely cause.

      - alert: AWSLoadBalancerOnItsLastTarget
        expr: cloudprovider_aws_elb_healthy_targets == 1 and max_over_time(cloudprovider_aws_elb_healthy_targets[1h]) > 2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Port {{ $labels.port }} of {{ $labels.namespace }}/{{ $labels.service }} is down to one healthy target.
          description: Run "aws-cloud-controller-manager explain {{ $labels.namespace }}/{{ $labels.service }}" to see what became of the others.

      - alert: AWSCallsDenied
        # An optional read is tried again every ten minutes, which stays under this threshold.
        expr: sum by (action) (increase(cloudprovider_aws_api_calls_total{result="denied"}[30m])) > 4
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: IAM keeps denying {{ $labels.action }}.
          description: Allow it in the controller's policy. "aws-cloud-controller-manager doctor" checks the rest.

      - alert: AWSCallsThrottled
        expr: sum by (operation_name) (rate(cloudprovider_aws_api_throttled_requests_total[10m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: AWS keeps throttling {{ $labels.operation_name }}.
          description: Find what else uses the account's request limits, or lower [RateLimits] in the cloud config.

      - alert: AWSNodeChangesSlow
        expr: histogram_quantile(0.9, sum by (action, le) (rate(cloudprovider_aws_elb_node_change_duration_seconds_bucket[30m]))) > 64
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: One node change in ten takes over a minute to reach ELB ({{ $labels.action }}).
          description: Look for throttling and failing calls. With many load balancers, ask AWS for higher request limits.

      - alert: AWSNodeHoldsExpiring
        expr: increase(cloudprovider_aws_elb_holds_expired_total[30m]) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A node was let go before its load balancers had drained it.
          description: Raise [Draining] MaxHold above the longest deregistration delay. The controller's log names the node.

      - alert: AWSLoadBalancerDrifted
        # Three checks at the default DriftInterval.
        expr: cloudprovider_aws_elb_drifted == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The load balancer of {{ $labels.namespace }}/{{ $labels.service }} still differs from the Service.
          description: Run "aws-cloud-controller-manager plan {{ $labels.namespace }}/{{ $labels.service }}" to see how.

      - alert: AWSDriftChecksFailing
        expr: sum(increase(cloudprovider_aws_elb_drift_checks_total{result="failed"}[30m])) > 1.5
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Drift checks keep failing, so changes made by hand may stay.
          description: Read the controller's log, and run "aws-cloud-controller-manager doctor".
