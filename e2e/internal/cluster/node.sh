# One node's programs. This is the first process of the node's namespaces, so all of them end with it.
runtime=$LAB/runtime/usr
PATH=$runtime/bin:$runtime/sbin:$PATH
hostname "$NAME"
echo 1 >/proc/sys/net/ipv4/ip_forward

for folder in /run /var/lib /opt /usr/libexec; do mount -t tmpfs tmpfs $folder; done
mkdir /run/etc
cp /etc/passwd /etc/group /etc/hosts /etc/os-release /etc/ld.so.cache /etc/protocols /run/etc
mount --bind /run/etc /etc
mount --make-rshared /
mkdir -p /etc/kubernetes /etc/cni/net.d
mkdir "$FOLDER/log"
mount --bind "$FOLDER" /etc/kubernetes
mount --bind "$FOLDER/log" /var/log
: >/etc/resolv.conf
printf '%s' "$NAME" | md5sum | cut -c1-32 >/etc/machine-id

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
clusterDNS: [$RESOLVER]
clusterDomain: cluster.local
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
for image in $IMAGES; do
	ctr --connect-timeout 60s --namespace k8s.io images import --snapshotter native "$LAB/images/$image.tar"
done

kube-proxy --kubeconfig "$PROXY_KUBECONFIG" --hostname-override "$NAME" --proxy-mode nftables \
	--detect-local-mode InterfaceNamePrefix --pod-interface-name-prefix veth --oom-score-adj 0 \
	--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 &
kubelet --config /etc/kubelet.yaml --kubeconfig "$KUBELET_KUBECONFIG" --cloud-provider external \
	--node-ip "$ADDRESS" --node-labels "$LABELS" ${TAINTS:+--register-with-taints "$TAINTS"}
