# The NLB ends TLS. The first certificate is the default; clients choose the others by SNI.
apiVersion: v1
kind: Service
metadata:
  name: tls
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-ssl-cert: |
      arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111
      arn:aws:acm:us-east-1:123456789012:certificate/22222222-2222-2222-2222-222222222222
    service.beta.kubernetes.io/aws-load-balancer-ssl-negotiation-policy: ELBSecurityPolicy-TLS13-1-2-2021-06
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - {name: https, port: 443, targetPort: 8080}
