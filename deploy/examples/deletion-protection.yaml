# A deleted Service stays, and its NLB with it, until the attributes annotation is removed.
apiVersion: v1
kind: Service
metadata:
  name: deletion-protection
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-attributes: deletion_protection.enabled=true
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
