# The rights that an installation of kubernetes/cloud-provider-aws has: no EndpointSlices, and no get on Services.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: incumbent}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: ["*"]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [services, services/status], verbs: [list, watch, patch, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch, update]}
  - {apiGroups: [""], resources: [endpoints], verbs: [create, get, list, watch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, list, watch, update]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create, get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: incumbent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: incumbent}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: cloud-controller-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: incumbent, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: cloud-controller-manager}
