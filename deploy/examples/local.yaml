# Pods see the client's address. Run them on the selected nodes; a kubelet cannot give itself this label.
apiVersion: v1
kind: Service
metadata:
  name: local
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-target-node-selector: node-restriction.kubernetes.io/pool=edge
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
