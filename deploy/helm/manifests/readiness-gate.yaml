# Gives each new pod in a labelled namespace the readiness gate. The controller needs rbac-pods.yaml to open it.
# Kubernetes 1.34 and 1.35 serve these kinds as v1beta1, behind the feature gate MutatingAdmissionPolicy.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: aws-elb-readiness-gate
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: lacks-the-gate
      expression: >-
        !object.spec.?readinessGates.orValue([]).exists(gate, gate.conditionType == 'cloud-provider-aws-elb/target-healthy')
    - name: is-no-static-pod
      expression: "!('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))"
  failurePolicy: Ignore
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.readinessGates)
          ? [JSONPatch{op: 'add', path: '/spec/readinessGates/-', value: {'conditionType': 'cloud-provider-aws-elb/target-healthy'}}]
          : [JSONPatch{op: 'add', path: '/spec/readinessGates', value: [{'conditionType': 'cloud-provider-aws-elb/target-healthy'}]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: aws-elb-readiness-gate
spec:
  policyName: aws-elb-readiness-gate
  matchResources:
    namespaceSelector:
      matchLabels:
        cloud-provider-aws-elb/readiness-gate: enabled
