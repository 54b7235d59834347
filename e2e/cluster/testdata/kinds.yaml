# Kubernetes' tests make Services without annotations. This gives each the kind that its user is named after.
# They are internal, as one test expects the load balancer to see a pod's own address.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: kinds
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [services]}
  failurePolicy: Fail
  reinvocationPolicy: Never
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: |
          Object{metadata: Object.metadata{annotations: {
            "classic": {
              "service.beta.kubernetes.io/aws-load-balancer-internal": "true"
            },
            "nlb-nodes": {
              "service.beta.kubernetes.io/aws-load-balancer-internal": "true",
              "service.beta.kubernetes.io/aws-load-balancer-type": "nlb"
            },
            "nlb-pods": {
              "service.beta.kubernetes.io/aws-load-balancer-internal": "true",
              "service.beta.kubernetes.io/aws-load-balancer-type": "nlb",
              "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip"
            }
          }[request.userInfo.username]}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: kinds
spec:
  policyName: kinds
