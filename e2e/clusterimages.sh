#!/bin/sh
# Puts the images that the cluster's nodes need into .lab/images: the Dockerfile's, and a busybox.
set -eu
[ "$(id -u)" = 0 ] || { echo "make cluster needs root, to build images and to map 65,536 user IDs." >&2; exit 1; }
. "$(dirname "$0")/checks.sh"

version=dev
image=localhost/$name:dev
busybox=.lab/runtime/bin/busybox
. e2e/buildah.sh

tools=$($buildah from scratch)
$buildah copy --quiet "$tools" $busybox /bin/busybox
$buildah run "$tools" -- /bin/busybox --install -s /bin
# It is also each pod's sandbox.
$buildah config --env PATH=/bin --cmd 'sleep inf' "$tools"
$buildah commit --quiet --rm "$tools" localhost/busybox:lab

rm -rf .lab/images
mkdir -p .lab/images
$buildah push --quiet "$image" "docker-archive:.lab/images/controller.tar:$image"
$buildah push --quiet localhost/busybox:lab docker-archive:.lab/images/busybox.tar:localhost/busybox:lab
chmod -R a+rX .lab/images
