# Only these ranges pass the NLB's security group.
apiVersion: v1
kind: Service
metadata:
  name: source-ranges
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
spec:
  type: LoadBalancer
  loadBalancerSourceRanges: [192.0.2.0/24, 198.51.100.0/24]
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
