# The NLB keeps a client on one node, and kube-proxy keeps it on one pod. Not for TLS listeners.
# Each zone chooses by itself, so a client that moves to another of the NLB's addresses can get another pod.
apiVersion: v1
kind: Service
metadata:
  name: sticky-sessions
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
spec:
  type: LoadBalancer
  sessionAffinity: ClientIP
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
