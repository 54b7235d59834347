# The subnets need IPv6 ranges. The cluster does not: nodes are reached over IPv4.
apiVersion: v1
kind: Service
metadata:
  name: dual-stack
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-ip-address-type: dualstack
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
