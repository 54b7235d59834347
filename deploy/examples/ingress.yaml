# An ingress controller behind an NLB that sends straight to its pods. docs/getting-started.md explains it.
apiVersion: v1
kind: Service
metadata:
  name: ingress
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: deregistration_delay.timeout_seconds=30
spec:
  type: LoadBalancer
  selector:
    app: ingress
  ports:
    - {name: http, port: 80, targetPort: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
spec:
  replicas: 2
  selector:
    matchLabels: {app: ingress}
  template:
    metadata:
      labels: {app: ingress}
    spec:
      # A new pod is not Ready until the NLB finds it healthy.
      readinessGates:
        - conditionType: cloud-provider-aws-elb/target-healthy
      terminationGracePeriodSeconds: 60
      containers:
        - name: ingress
          # This small web server exists only in `make cluster`. Put your ingress controller in its place.
          image: localhost/echo:lab
          ports:
            - {name: http, containerPort: 8080}
          # An old pod goes on serving until the NLB has drained it.
          lifecycle:
            preStop:
              sleep: {seconds: 45}
