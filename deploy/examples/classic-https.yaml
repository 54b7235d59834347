# A Classic load balancer ends HTTPS and speaks HTTP to the pods.
apiVersion: v1
kind: Service
metadata:
  name: classic-https
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-ssl-cert: arn:aws:acm:us-east-1:123456789012:certificate/11111111-1111-1111-1111-111111111111
    service.beta.kubernetes.io/aws-load-balancer-backend-protocol: http
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - {name: https, port: 443, targetPort: 8080}
