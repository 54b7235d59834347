# One NLB for several Services of a namespace: each port gives all of its weight to another Service.
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: shared-nlb
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
    service.beta.kubernetes.io/actions.TCP-80: |
      {"type": "forward", "forwardConfig": {"baseServiceWeight": 0,
        "targetGroups": [{"serviceName": "shop", "servicePort": 80, "weight": 1}]}}
    service.beta.kubernetes.io/actions.TCP-8080: |
      {"type": "forward", "forwardConfig": {"baseServiceWeight": 0,
        "targetGroups": [{"serviceName": "api", "servicePort": 80, "weight": 1}]}}
spec:
  type: LoadBalancer
  ports:
    - {name: shop, port: 80}
    - {name: api, port: 8080}
