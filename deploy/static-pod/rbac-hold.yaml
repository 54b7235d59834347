# What [Draining] HoldNodes needs. The hold pods get a namespace of their own, so that the right to
# create them reaches no secret and no service account that matters.
apiVersion: v1
kind: Namespace
metadata:
  name: aws-elb-hold
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: aws-cloud-controller-manager:hold
  namespace: aws-elb-hold
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
  # It is the pods' owner.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: aws-cloud-controller-manager:hold
  namespace: aws-elb-hold
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: aws-cloud-controller-manager:hold
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:cloud-controller-manager
---
# A hold pod watches itself, so that its container ends as soon as the pod is released.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: aws-cloud-controller-manager:hold-pods
  namespace: aws-elb-hold
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: aws-cloud-controller-manager:hold-pods
  namespace: aws-elb-hold
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: aws-cloud-controller-manager:hold-pods
subjects:
  - kind: ServiceAccount
    name: default
    namespace: aws-elb-hold
