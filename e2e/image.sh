#!/bin/sh
# Builds the Dockerfile with buildah, inspects the image, and runs the demo on it.
set -eu
. "$(dirname "$0")/checks.sh"

expect "user ID" "$(id -u)" 0
for program in buildah busybox ip unshare; do expect "$program" "$(command -v $program)" '/*'; done

version=v1.2.3
image=localhost/$name:test
busybox=$(command -v busybox)
. e2e/buildah.sh
build_dockerfile . "$image" $version

container=$($buildah from --pull-never "$image")
files=$($buildah mount "$container")
entrypoint=$($buildah inspect --format '{{index .OCIv1.Config.Entrypoint 0}}' "$container")
expect user "$($buildah inspect --format '{{.OCIv1.Config.User}}' "$container")" 65532:65532
expect "all files" "$(find "$files" ! -type d -printf '/%P\n' | sort | xargs)" "$entrypoint /bin/aws-elb-hold $certificates"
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
