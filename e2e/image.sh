#!/bin/sh
# Builds the Dockerfile with buildah, inspects the image, and runs the demo on it. It needs no registry: the
# builder's base is a static busybox and this machine's CA certificates, with its Go and Go's caches mounted.
set -eu
. "$(dirname "$0")/checks.sh"

expect "user ID" "$(id -u)" 0
for program in buildah busybox ip unshare; do expect "$program" "$(command -v $program)" '/*'; done

version=v1.2.3
image=localhost/$name:test
certificates=/etc/ssl/certs/ca-certificates.crt
buildah="$(command -v buildah) --root $work/storage --runroot $work/run --storage-driver vfs"
export BUILDAH_ISOLATION=chroot

base=$($buildah from scratch)
$buildah copy --quiet "$base" "$(command -v busybox)" /bin/sh
$buildah copy --quiet "$base" $certificates $certificates
$buildah config --env PATH=/goroot/bin --env GOCACHE=/gocache --env GOMODCACHE=/gomodcache --env GOPROXY=off \
	--env GOTMPDIR=/gocache "$base"
$buildah commit --quiet --rm "$base" localhost/builder

go mod download
make image DOCKER="$buildah" IMAGE="$image" VERSION=$version IMAGE_FLAGS="--pull-never \
	--build-arg BUILD_IMAGE=localhost/builder --volume $(go env GOROOT):/goroot:ro \
	--volume $(go env GOCACHE):/gocache --volume $(go env GOMODCACHE):/gomodcache"

container=$($buildah from --pull-never "$image")
files=$($buildah mount "$container")
entrypoint=$($buildah inspect --format '{{index .OCIv1.Config.Entrypoint 0}}' "$container")
expect user "$($buildah inspect --format '{{.OCIv1.Config.User}}' "$container")" 65532:65532
expect "all files" "$(find "$files" ! -type d -printf '/%P\n' | sort | xargs)" "$entrypoint $certificates"
cmp $certificates "$files$certificates"
expect version "$($buildah run "$container" -- "$entrypoint" --version)" "$name $version go*"

# The lab starts this in its own folder, whose files the image's user must read.
cat >"$work/$name" <<WRAPPER
#!/bin/sh
variables=\$(env | sed -n 's/^\(AWS_[A-Z0-9_]*\|KUBECONFIG\)=.*/--env &/p')
export PATH="$PATH"
chmod -R a+rX .
exec $buildah run --isolation chroot --volume "\$PWD:\$PWD:ro" \$variables $container -- $entrypoint "\$@"
WRAPPER
chmod +x "$work/$name"
go build -o "$work/demo" ./e2e/demo
# The container has only loopback, and ends with the demo.
LAB_BINARY=$work/$name unshare --net --pid --fork --kill-child --mount-proc sh -c 'ip link set lo up && "$0"' "$work/demo"
