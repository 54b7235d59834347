#!/bin/sh
# Puts the lab's programs into .lab/bin, unless they are on PATH. With the argument lint, cluster,
# outside or release, installs what those checks need instead.
set -eu

MOTO_VERSION=5.1.22
KUBERNETES_VERSION=1.34.3
HELM_VERSION=4.2.0
GOLANGCI_LINT_VERSION=2.12.2
GORELEASER_VERSION=2.11.2
SYFT_VERSION=1.44.0
ENVTEST_ASSETS=1.34.x
SETUP_ENVTEST=sigs.k8s.io/controller-runtime/tools/setup-envtest@release-0.22

lab=$(cd "$(dirname "$0")/.." && pwd)/.lab
PATH=$PATH:$lab/bin

have() { command -v "$1" >/dev/null; }
have_kubernetes() { have etcd && have kube-apiserver && have kube-controller-manager && have kubectl; }

link() {
	from=$1
	shift
	for program; do ln -sf "$from/$program" "$lab/bin/$program"; done
}

conda_create() {
	prefix=$lab/$1
	shift
	rm -rf "$prefix"
	"$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

with_conda() {
	echo "Installing moto, kube-apiserver, kubectl and etcd into .lab from conda-forge"
	conda_create conda "moto=$MOTO_VERSION" flask flask-cors etcd \
		"kubernetes-server=$KUBERNETES_VERSION" "kubernetes-client=$KUBERNETES_VERSION"
	link "$lab/conda/bin" moto_server etcd kube-apiserver kube-controller-manager kubectl
}

with_envtest() {
	echo "Installing kube-apiserver, kubectl and etcd into .lab with setup-envtest"
	assets=$(go run "$SETUP_ENVTEST" use "$ENVTEST_ASSETS" --bin-dir "$lab/envtest" -p path)
	link "$assets" etcd kube-apiserver kubectl
	curl --fail --location --output "$lab/bin/kube-controller-manager" \
		"https://dl.k8s.io/v$KUBERNETES_VERSION/bin/linux/$(go env GOARCH)/kube-controller-manager"
	chmod +x "$lab/bin/kube-controller-manager"
}

with_venv() {
	echo "Installing moto into .lab with pip"
	python3 -m venv "$lab/venv"
	"$lab/venv/bin/pip" install --quiet "moto[server]==$MOTO_VERSION"
	link "$lab/venv/bin" moto_server
}

lab_programs() {
	if have_kubernetes && have moto_server; then
		return
	elif [ -n "$conda" ]; then
		with_conda
	else
		have_kubernetes || with_envtest
		have moto_server || with_venv
	fi
}

helm_program() {
	have helm && return
	echo "Installing helm into .lab"
	if [ -n "$conda" ] && conda_create helm "kubernetes-helm=$HELM_VERSION"; then
		link "$lab/helm/bin" helm
	else
		GOBIN=$lab/bin go install "helm.sh/helm/v4/cmd/helm@v$HELM_VERSION"
	fi
}

linter() {
	if "$lab/bin/golangci-lint" version 2>/dev/null | grep -qF "$GOLANGCI_LINT_VERSION"; then
		return
	elif [ -n "$conda" ] && conda_create lint "golangci-lint=$GOLANGCI_LINT_VERSION"; then
		link "$lab/lint/bin" golangci-lint
	else
		GOBIN=$lab/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT_VERSION"
	fi
}

install_packages() {
	if [ "$(id -u)" != 0 ] || ! have apt-get; then
		echo "Install the packages $*." >&2
		exit 1
	fi
	apt-get update --quiet
	apt-get install --yes --quiet --no-install-recommends "$@"
}

# unpack_packages does not install them, which would start their servers.
unpack_packages() (
	have apt-get || { echo "This needs Debian's packages: $*." >&2; exit 1; }
	mkdir -p "$lab/$1"
	cd "$lab/$1"
	shift
	apt-get download "$@" || { apt-get update --quiet && apt-get download "$@"; }
	for package in *.deb; do dpkg --extract "$package" .; done
)

cluster_programs() {
	for program in kubelet kube-proxy kube-scheduler; do
		have $program || [ ! -x "$lab/conda/bin/$program" ] || link "$lab/conda/bin" $program
		have $program || { echo "Put $program $KUBERNETES_VERSION on PATH." >&2; exit 1; }
	done
	PATH=$PATH:/usr/sbin:/sbin
	have ip && have nft && have conntrack && have buildah || install_packages iproute2 nftables conntrack buildah
	[ -x "$lab/runtime/usr/sbin/haproxy" ] ||
		unpack_packages runtime containerd runc containernetworking-plugins busybox-static haproxy netcat-openbsd
	link "$lab/runtime/usr/sbin" haproxy
	"$lab/bin/haproxy" -v >/dev/null 2>&1 ||
		apt-get satisfy --yes --quiet --no-install-recommends "$(dpkg-deb --field "$lab"/runtime/haproxy_*.deb Depends)"
}

promtool_program() {
	if have promtool; then
		[ -e "$lab/bin/promtool" ] || ln -s "$(command -v promtool)" "$lab/bin/promtool"
		return
	fi
	have apt-get || { echo "Put promtool on PATH." >&2; exit 1; }
	unpack_packages prometheus prometheus
	link "$lab/prometheus/usr/bin" promtool
}

outside_programs() {
	promtool_program
	[ -d "$lab/../e2e/outside/node_modules" ] || (cd "$lab/../e2e/outside" && npm ci --ignore-scripts --no-audit --no-fund)
	# moto depends on botocore, which holds AWS's API models.
	python=$(dirname "$(realpath "$(command -v moto_server)")")/python3
	ln -sfn "$("$python" -c 'import botocore; print(botocore.__path__[0])')/data" "$lab/botocore-data"
}

release_programs() {
	helm_program
	have goreleaser && have syft && return
	[ -n "$conda" ] || { echo "Put goreleaser and syft on PATH." >&2; exit 1; }
	conda_create release "goreleaser=$GORELEASER_VERSION" "syft=$SYFT_VERSION"
	link "$lab/release/bin" goreleaser syft
}

conda=$(command -v micromamba || command -v mamba || command -v conda || true)
mkdir -p "$lab/bin"
case ${1-} in
lint) linter ;;
cluster | outside | release) "$1_programs" ;;
*)
	lab_programs
	helm_program
	;;
esac
