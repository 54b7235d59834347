#!/bin/sh
# Builds the release from a clone of HEAD, and installs the binary by `go install` from a git URL. Then removes
# the clone and runs the demo on both binaries.
set -eu
. "$(dirname "$0")/checks.sh"

version=v1.2.3
module=$(go list -m)
clone=$work/clone
git clone --quiet "file://$PWD" "$clone"
git -C "$clone" tag --force "$version"
# The version must come from that tag.
unset VERSION MAKEFLAGS
export PATH="$PATH:$PWD/.lab/bin"

make -C "$clone" dist
expect "bad VERSION" "$(make -C "$clone" dist VERSION='1.0 beta' 2>&1)" "*must be letters*"
mv "$clone/dist" "$work"
rm -rf "$clone"

dist=$work/dist
(cd "$dist" && sha256sum --check SHA256SUMS)
for platform in linux-amd64 linux-arm64 darwin-amd64 darwin-arm64; do
	folder=$name-$version-$platform
	tar -C "$work" -xzf "$dist/$folder.tar.gz"
	expect "$platform" "$(go version -m "$work/$folder/$name" | grep -Eo '(CGO_ENABLED|GOARCH|GOOS)=.*' | xargs)" \
		"CGO_ENABLED=0 GOARCH=${platform#*-} GOOS=${platform%-*}"
	test -f "$work/$folder/static-pod/$name.yaml"
	grep -q '"k8s.io/cloud-provider"' "$dist/$folder.tar.gz.sbom.json"
	plugin=$dist/kubectl-aws-elb-$version-$platform.tar.gz
	grep -q "sha256: $(sha256sum <"$plugin" | cut -d ' ' -f 1)" "$dist/krew/aws-elb.yaml"
	expect "krew's binary" "$(tar -tzf "$plugin" "$(sed -n 's/.*bin: //p' "$dist/krew/aws-elb.yaml" | uniq)")" "$name"
done
expect "the chart's image" "$(helm template test "$dist/$name-${version#v}.tgz" | grep ' image: ')" "*/$name:$version\""

# git may use no other protocol, so the module can only come from this checkout.
GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$PWD.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
	GOPRIVATE=$module GOBIN=$work/installed CGO_ENABLED=0 go install -trimpath "$module/cmd/$name@$(git rev-parse HEAD)"

platform=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
released=$work/$name-$version-$(echo "$platform" | tr / -)/$name
expect "the archive's version" "$("$released" --version)" "$name $version go* $platform"
expect "the installed version" "$("$work/installed/$name" --version)" "$name v[0-9]* go* $platform"
for binary in "$released" "$work/installed/$name"; do
	expect "the framework's version" "$("$binary" --version=raw)" 'version.Info{*GitVersion:"v0.0.0-*'
	LAB_BINARY=$binary go run ./e2e/demo
done
