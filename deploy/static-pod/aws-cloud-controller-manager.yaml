# Copy to /etc/kubernetes/manifests on each control-plane node, and set the image to the one you built.
# /etc/kubernetes/aws-cloud-controller-manager must hold cloud.conf, and a kubeconfig for the user
# system:cloud-controller-manager. Both must be readable by user ID 65532. See docs/install.md.
apiVersion: v1
kind: Pod
metadata:
  name: aws-cloud-controller-manager
  namespace: kube-system
  labels:
    component: aws-cloud-controller-manager
    tier: control-plane
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  priority: 2000001000
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: aws-cloud-controller-manager
      image: localhost/aws-cloud-controller-manager:dev
      command:
        - /bin/aws-cloud-controller-manager
        - --cloud-provider=aws
        - --cloud-config=/etc/kubernetes/aws-cloud-controller-manager/cloud.conf
        - --kubeconfig=/etc/kubernetes/aws-cloud-controller-manager/kubeconfig
        - --authentication-kubeconfig=/etc/kubernetes/aws-cloud-controller-manager/kubeconfig
        - --authorization-kubeconfig=/etc/kubernetes/aws-cloud-controller-manager/kubeconfig
        - --bind-address=127.0.0.1
        - --secure-port=10258
        - --configure-cloud-routes=false
        - --leader-elect=true
        - --v=2
      # The probes name their host, as the pod may have no address until the controller has initialised its node.
      startupProbe:
        httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10258, path: /healthz}
        periodSeconds: 10
        timeoutSeconds: 15
        failureThreshold: 24
      livenessProbe:
        httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10258, path: /healthz}
        periodSeconds: 10
        timeoutSeconds: 15
        failureThreshold: 8
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: config
          mountPath: /etc/kubernetes/aws-cloud-controller-manager
          readOnly: true
  volumes:
    - name: config
      hostPath:
        path: /etc/kubernetes/aws-cloud-controller-manager
        type: Directory
