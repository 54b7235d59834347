# One TCP_UDP listener. The two ports must share a node port.
apiVersion: v1
kind: Service
metadata:
  name: dns
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-scheme: internal
spec:
  type: LoadBalancer
  selector:
    app: dns
  ports:
    - {name: dns-tcp, port: 53, protocol: TCP, nodePort: 30053}
    - {name: dns-udp, port: 53, protocol: UDP, nodePort: 30053}
