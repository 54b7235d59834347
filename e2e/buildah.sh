# Sourced after checks.sh. Its function builds the Dockerfile with buildah. That needs no
# registry: the builder's base is the static $busybox and this machine's CA certificates, with its Go and Go's caches
# mounted.
certificates=/etc/ssl/certs/ca-certificates.crt
buildah="$(command -v buildah) --root $work/storage --runroot $work/run --storage-driver vfs"
export BUILDAH_ISOLATION=chroot

base=$($buildah from scratch)
$buildah copy --quiet "$base" "$busybox" /bin/sh
$buildah copy --quiet "$base" $certificates $certificates
$buildah config --env PATH=/goroot/bin --env GOCACHE=/gocache --env GOMODCACHE=/gomodcache --env GOPROXY=off \
	--env TMPDIR=/gocache "$base"
$buildah commit --quiet --rm "$base" localhost/builder

# build_dockerfile FOLDER IMAGE VERSION
build_dockerfile() {
	go -C "$1" mod download
	make -C "$1" image DOCKER="$buildah" IMAGE="$2" VERSION="$3" IMAGE_FLAGS="--pull-never \
		--build-arg BUILD_IMAGE=localhost/builder --volume $(go env GOROOT):/goroot:ro \
		--volume $(go env GOCACHE):/gocache --volume $(go env GOMODCACHE):/gomodcache"
}
