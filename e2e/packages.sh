#!/bin/sh
# Builds the archives for the architectures given, and installs the binary, from a clone of HEAD. Then removes
# the clone and runs the demo on both binaries.
set -eu
. "$(dirname "$0")/checks.sh"

version=v1.2.3
clone=$work/clone
git clone --quiet "file://$PWD" "$clone"
git -C "$clone" tag --force "$version"
# The version must come from that tag.
unset VERSION MAKEFLAGS

make -C "$clone" dist ARCHS="$*"
(cd "$clone/dist" && sha256sum --check SHA256SUMS)
expect checksums "$(wc -l <"$clone/dist/SHA256SUMS")" $#
for arch; do
	folder=$name-$version-linux-$arch
	tar -C "$work" -xzf "$clone/dist/$folder.tar.gz"
	expect "$arch archive" "$(go version -m "$work/$folder/$name" | grep -Eo '(CGO_ENABLED|GOARCH|GOOS)=.*' | xargs)" \
		"CGO_ENABLED=0 GOARCH=$arch GOOS=linux"
	test -f "$work/$folder/static-pod/$name.yaml"
done

GOBIN=$work/installed make -C "$clone" install
(cd "$clone" && GOBIN=$work/unstamped CGO_ENABLED=0 go install -trimpath -buildvcs=true -ldflags='-s -w' "./cmd/$name")
expect "bad VERSION" "$(make -C "$clone" dist VERSION='1.0 beta' 2>&1)" "*must be letters*"
rm -rf "$clone"

arch=$(go env GOHOSTARCH)
expect unstamped "$("$work/unstamped/$name" --version)" "$name v[0-9]* go* linux/$arch"
for binary in "$work/$name-$version-linux-$arch/$name" "$work/installed/$name"; do
	expect stamped "$("$binary" --version)" "$name $version go* linux/$arch"
	expect "the framework's version" "$("$binary" --version=raw)" 'version.Info{*GitVersion:"v0.0.0-*'
	LAB_BINARY=$binary go run ./e2e/demo
done
