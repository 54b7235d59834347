# One node's programs. This is the first process of the node's namespaces, so all of them end with it.
runtime=$LAB/runtime/usr
PATH=$runtime/bin:$runtime/sbin:$PATH
hostname "$NAME"
echo 1 >/proc/sys/net/ipv4/ip_forward

for folder in /run /var/lib /var/log /opt /usr/libexec; do mount -t tmpfs tmpfs $folder; done
mkdir /run/etc
cp /etc/passwd /etc/group /etc/hosts /etc/os-release /etc/ld.so.cache /etc/protocols /run/etc
mount --bind /run/etc /etc
mount --make-rshared /
mkdir -p /etc/kubernetes/manifests /etc/cni/net.d
: >/etc/resolv.conf
printf '%s' "$NAME" | md5sum | cut -c1-32 >/etc/machine-id

if [ -n "${STATIC_POD-}" ]; then
	folder=/etc/kubernetes/aws-cloud-controller-manager
	install -d -m 0750 -g 65532 $folder
	install -m 0640 -g 65532 "$CLOUD_CONFIG" $folder/cloud.conf
	install -m 0640 -g 65532 "$CONTROLLER_KUBECONFIG" $folder/kubeconfig
	install -m 0600 "$STATIC_POD" /etc/kubernetes/manifests/aws-cloud-controller-manager.yaml
fi

cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
  "type": "host-local", "subnet": "$PODS", "rangeEnd": "$LAST_POD", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END

# A user namespace may not touch cgroups or lower an OOM score.
cat >/etc/containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$SANDBOX"
  disable_cgroup = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  restrict_oom_score_adj = true
  containerd.snapshotter = "native"
  cni.bin_dir = "$runtime/lib/cni"
END

cat >/etc/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
providerID: $PROVIDER_ID
staticPodPath: /etc/kubernetes/manifests
authentication: {x509: {clientCAFile: $CA}}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
evictionHard: {memory.available: 1Mi}
END

containerd --config /etc/containerd.toml --log-level error &
for image in "$LAB"/images/*.tar; do
	ctr --connect-timeout 60s --namespace k8s.io images import --snapshotter native "$image"
done

kube-proxy --kubeconfig "$PROXY_KUBECONFIG" --hostname-override "$NAME" --proxy-mode nftables \
	--detect-local-mode InterfaceNamePrefix --pod-interface-name-prefix veth --oom-score-adj 0 \
	--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 &
kubelet --config /etc/kubelet.yaml --kubeconfig "$KUBELET_KUBECONFIG" --cloud-provider external \
	--node-ip "$ADDRESS" ${TAINTS:+--register-with-taints "$TAINTS"}
