#!/bin/sh
# Runs a program in a network namespace that has only loopback. Unlike e2e/isolate, it needs no root.
set -eu
if ! unshare --user --map-root-user --net --mount true 2>/dev/null; then
	echo "This needs Linux, and the right to make user and network namespaces: 'unshare -Urnm true' fails here." >&2
	exit 1
fi
export PATH="$PATH:/usr/sbin:/sbin"
exec unshare --user --map-root-user --net --mount \
	sh -ec 'ip link set lo up; exec "$@"' sh "$@"
