#!/bin/sh
# Runs a program in a network namespace of its own, in which it may make more.
set -eu
if ! unshare --user --map-root-user --net --mount true 2>/dev/null; then
	echo "This needs Linux, and the right to make user and network namespaces: 'unshare -Urnm true' fails here." >&2
	exit 1
fi
export TRAFFIC_ISOLATED=1 PATH="$PATH:/usr/sbin:/sbin"
exec unshare --user --map-root-user --net --mount \
	sh -ec 'mount -t tmpfs tmpfs /run; ip link set lo up; exec "$@"' sh "$@"
