#!/bin/sh
# Puts the named images into .lab/images, for the cluster's nodes.
set -eu
[ "$(id -u)" = 0 ] || { echo "The cluster needs root, to build images and to map 65,536 user IDs." >&2; exit 1; }
. "$(dirname "$0")/checks.sh"
busybox=$PWD/.lab/runtime/bin/busybox
. e2e/buildah.sh
export CGO_ENABLED=0

# save IMAGE FILE
save() {
	rm -f ".lab/images/$2.tar"
	$buildah push --quiet "$1" "docker-archive:.lab/images/$2.tar:$1"
}

# save_container CONTAINER IMAGE FILE
save_container() {
	$buildah commit --quiet --rm "$1" "$2"
	save "$2" "$3"
}

with_busybox() {
	container=$($buildah from scratch)
	$buildah copy --quiet "$container" "$busybox" /bin/busybox
	$buildah run "$container" -- /bin/busybox --install -s /bin
	$buildah config --env PATH=/usr/bin:/bin --cmd 'sleep inf' "$container"
}

controller_image() {
	build_dockerfile . "localhost/$name:dev" dev
	save "localhost/$name:dev" controller
}

released_image() {
	mkdir "$work/released"
	git archive --output="$work/released.tar" "$RELEASE_COMMIT"
	tar -C "$work/released" -xf "$work/released.tar"
	build_dockerfile "$work/released" "localhost/$name:released" "$RELEASE_COMMIT"
	save "localhost/$name:released" released
}

# It is also each pod's sandbox.
busybox_image() {
	with_busybox
	save_container "$container" localhost/busybox:lab busybox
}

echo_image() {
	go build -trimpath -ldflags='-s -w' -o "$work/echo" ./e2e/echo
	container=$($buildah from scratch)
	$buildah copy --quiet "$container" "$work/echo" /echo
	$buildah config --entrypoint '["/echo"]' "$container"
	save_container "$container" localhost/echo:lab echo
}

# Kubernetes' tests also run curl, wget and OpenBSD's nc in it. busybox's shell would run its own, which resolve no name.
agnhost_image() {
	go build -C e2e/conformance -trimpath -ldflags='-s -w' -o "$work/agnhost" k8s.io/kubernetes/test/images/agnhost
	source=$(go list -C e2e/conformance -f '{{.Dir}}' k8s.io/kubernetes/test/images/agnhost)
	curl=$(command -v curl) wget=$(command -v wget) dash=$(command -v dash)
	nc=.lab/runtime/bin/nc.openbsd
	with_busybox
	$buildah copy --quiet "$container" "$work/agnhost" /agnhost
	$buildah copy --quiet "$container" "$curl" "$wget" /usr/bin/
	$buildah copy --quiet "$container" $nc /usr/bin/nc
	root=$($buildah mount "$container")
	cp --remove-destination "$dash" "$root/bin/sh"
	mkdir -p "$root/etc"
	echo 'tries = 1' >"$root/etc/wgetrc"
	ldd "$curl" "$wget" "$dash" $nc | grep -o '/\S* (' | tr -d ' (' | sort -u |
		xargs cp --parents --dereference --target-directory "$root"
	$buildah config --entrypoint '["/agnhost"]' --cmd pause "$container"
	save_container "$container" "localhost/agnhost:$(cat "$source/VERSION")" agnhost
}

mkdir -p .lab/images
for image; do "${image}_image"; done
chmod -R a+rX .lab/images
