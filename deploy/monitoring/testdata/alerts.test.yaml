# For `promtool test rules`. Each alert has a series that must fire it, and one that must not.
rule_files: [../alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'cloudprovider_aws_elb_targets{service="bad"}', values: 0x60}
      - {series: 'cloudprovider_aws_elb_targets{service="good"}', values: 2x60}
      - {series: 'cloudprovider_aws_elb_leading{instance="old"}', values: 1x30 stale}
      - {series: 'cloudprovider_aws_elb_leading{instance="new"}', values: 0x32 1x28}
      - {series: 'cloudprovider_aws_elb_sync_failing{service="bad"}', values: 1x60}
      - {series: 'cloudprovider_aws_elb_sync_failing{service="good"}', values: 0x54 1x5}
      - {series: 'cloudprovider_aws_elb_serving{service="bad"}', values: 0x60}
      - {series: 'cloudprovider_aws_elb_serving{service="good"}', values: 1x54 0x5}
      - {series: 'cloudprovider_aws_elb_healthy_targets{service="bad"}', values: 3x30 1x30}
      - {series: 'cloudprovider_aws_elb_healthy_targets{service="good"}', values: 1x60}
      - {series: 'cloudprovider_aws_elb_drifted{service="bad"}', values: 1x60}
      - {series: 'cloudprovider_aws_elb_drifted{service="good"}', values: 0x45 1x15}
      - {series: 'cloudprovider_aws_api_calls_total{action="bad",result="denied"}', values: 0+1x60}
      - {series: 'cloudprovider_aws_api_calls_total{action="good",result="denied"}', values: 0+0.1x60}
      - {series: 'cloudprovider_aws_api_throttled_requests_total{operation_name="bad"}', values: 0+6x60}
      - {series: 'cloudprovider_aws_api_throttled_requests_total{operation_name="good"}', values: 0+1x60}
      - {series: 'cloudprovider_aws_elb_node_change_duration_seconds_bucket{action="bad",le="64"}', values: 0+1x60}
      - {series: 'cloudprovider_aws_elb_node_change_duration_seconds_bucket{action="bad",le="128"}', values: 0+2x60}
      - {series: 'cloudprovider_aws_elb_node_change_duration_seconds_bucket{action="bad",le="+Inf"}', values: 0+2x60}
      - {series: 'cloudprovider_aws_elb_node_change_duration_seconds_bucket{action="good",le="64"}', values: 0+2x60}
      - {series: 'cloudprovider_aws_elb_node_change_duration_seconds_bucket{action="good",le="+Inf"}', values: 0+2x60}
      - {series: 'cloudprovider_aws_elb_holds_expired_total{instance="bad"}', values: 0x45 1x15}
      - {series: 'cloudprovider_aws_elb_holds_expired_total{instance="good"}', values: 1x60}
      - {series: 'cloudprovider_aws_elb_drift_checks_total{result="failed"}', values: 0+0.1x60}
    promql_expr_test:
      - expr: count by (alertname, service, action, operation_name, instance) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {value: 1, labels: '{alertname="AWSLoadBalancerHasNoTargets",service="bad"}'}
          - {value: 1, labels: '{alertname="AWSLoadBalancerSyncFailing",service="bad"}'}
          - {value: 1, labels: '{alertname="AWSLoadBalancerNotServing",service="bad"}'}
          - {value: 1, labels: '{alertname="AWSLoadBalancerOnItsLastTarget",service="bad"}'}
          - {value: 1, labels: '{alertname="AWSLoadBalancerDrifted",service="bad"}'}
          - {value: 1, labels: '{alertname="AWSCallsDenied",action="bad"}'}
          - {value: 1, labels: '{alertname="AWSCallsThrottled",operation_name="bad"}'}
          - {value: 1, labels: '{alertname="AWSNodeChangesSlow",action="bad"}'}
          - {value: 1, labels: '{alertname="AWSNodeHoldsExpiring",instance="bad"}'}
          - {value: 1, labels: '{alertname="AWSDriftChecksFailing"}'}
  - interval: 1m
    input_series:
      - {series: 'cloudprovider_aws_elb_drift_checks_total{result="failed"}', values: 0x20 1x40}
    alert_rule_test:
      - {alertname: AWSDriftChecksFailing, eval_time: 50m, exp_alerts: []}
  - name: the leader goes, and only a standby is left
    interval: 1m
    input_series:
      - {series: 'cloudprovider_aws_elb_leading{instance="leader"}', values: 1x10 stale}
      - {series: 'cloudprovider_aws_elb_leading{instance="standby"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="AWSControllerAbsent"}'}
