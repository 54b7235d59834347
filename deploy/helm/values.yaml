# Your nodes must be able to pull it. In a release's chart it is that release's image.
image: localhost/aws-cloud-controller-manager:dev
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# full is the cluster's cloud controller. load-balancers runs beside another, as on EKS: it serves only Services with
# a class, and TargetGroupBindings. It then runs on any node, with the pod's own identity and no instance metadata.
mode: full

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

# Adds the readiness gate to pods in namespaces labelled cloud-provider-aws-elb/readiness-gate=enabled.
# Where the cluster has no MutatingAdmissionPolicy, the chart's notes say how to add it yourself.
readinessGates: false

# Runs each of the framework's controllers as a ServiceAccount of its own, and adds the RBAC for that.
useServiceAccountCredentials: false

# Where /healthz and /metrics are served, on the node's network. Use 0.0.0.0 to scrape from another node.
bindAddress: 127.0.0.1
port: 10258

# Has the Prometheus Operator scrape /metrics. It needs a bindAddress other than 127.0.0.1.
serviceMonitor:
  enabled: false
  # What your Prometheus selects ServiceMonitors by.
  labels: {}
  # Such as 30s. The default is Prometheus's.
  interval: ""

logLevel: 2

# Further flags, such as --controllers=*,node-role. They are passed as typed: $(NAME) is not expanded.
extraArgs: []

# The container's env, as in a Pod.
env: []

# More volumes and mounts, as in a Pod: a CA bundle, say, or a token for AWS.
extraVolumes: []
extraVolumeMounts: []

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

affinity: {}
podLabels: {}
podAnnotations: {}
serviceAccountAnnotations: {}
