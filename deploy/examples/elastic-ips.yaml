# One Elastic IP for each subnet, in the same order. A zone's address is fixed once set.
apiVersion: v1
kind: Service
metadata:
  name: elastic-ips
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-subnets: subnet-0aaaaaaaaaaaaaaaa, subnet-0bbbbbbbbbbbbbbbb
    service.beta.kubernetes.io/aws-load-balancer-eip-allocations: eipalloc-0aaaaaaaaaaaaaaaa, eipalloc-0bbbbbbbbbbbbbbbb
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
