# Each connection starts with a proxy protocol v2 header, which the pods must expect.
apiVersion: v1
kind: Service
metadata:
  name: proxy-protocol
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-proxy-protocol: "*"
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
