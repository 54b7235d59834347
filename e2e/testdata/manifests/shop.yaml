# As a chart renders it: other kinds, an empty document, an edit and a new Service.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  greeting: hello
---
---
apiVersion: v1
kind: Service
metadata:
  name: classic
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-connection-idle-timeout: "300"
    service.beta.kubernetes.io/aws-load-balancer-target-node-labels: pool=edge
    service.beta.kubernetes.io/aws-load-balancer-conection-draining-enabled: "true"
spec:
  type: LoadBalancer
  ports:
    - name: tcp-80
      port: 8080
---
apiVersion: v1
kind: Service
metadata:
  name: dns
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
spec:
  type: LoadBalancer
  ports:
    - port: 53
      protocol: UDP
