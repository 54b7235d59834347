# No image is published: build one, push it where your nodes can pull it, and name it here.
image: localhost/aws-cloud-controller-manager:dev
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Goes into the names of managed NLB security groups. The cluster's tag is Global.KubernetesClusterID, below.
clusterName: kubernetes

# The cloud config, by section and key, spelt as in docs/configuration.md. A key that repeats takes a list.
cloudConfig:
  # Instance metadata and the instance's own tags supply Region, VPC and KubernetesClusterID.
  Global: {}
  # kubectl drain, Karpenter and the cluster autoscaler wait until a node is out of its load balancers.
  # The chart makes the Namespace for the hold pods. Their Image is the controller's, unless it is set here.
  Draining:
    HoldNodes: true
    Namespace: aws-elb-hold

# Adds the readiness gate to pods in namespaces labelled cloud-provider-aws-elb/readiness-gate=enabled, and the RBAC
# to open it. The cluster must serve MutatingAdmissionPolicy.
readinessGates: false

# Runs each of the framework's controllers as a ServiceAccount of its own, and adds the RBAC for that.
useServiceAccountCredentials: false

# Where /healthz and /metrics are served, on the node's network. Use 0.0.0.0 to scrape from another node.
bindAddress: 127.0.0.1
port: 10258

logLevel: 2

# Further flags, such as --controllers=*,node-role. They are passed as typed: $(NAME) is not expanded.
extraArgs: []

# The container's env, as in a Pod.
env: []

resources:
  requests:
    cpu: 100m
    memory: 128Mi

# Helm merges maps, so set this key to null if your nodes have another label.
nodeSelector:
  node-role.kubernetes.io/control-plane: ""

# Until the controller runs, its node is uninitialised, and often has no pod network either.
tolerations:
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}

podAnnotations: {}
serviceAccountAnnotations: {}
