#!/bin/sh
# Usage: package-chart.sh VERSION IMAGE_REPOSITORY FOLDER
# Empties FOLDER, and packages the chart there with that version's image as its default.
set -eu
version=$1 repository=$2 folder=$3
chart=$(dirname "$0")/../helm

case $version in
v[0-9]*.*.*) chart_version=${version#v} ;;
*) chart_version=0.0.0-g$version ;;
esac

rm -rf "$folder"
mkdir -p "$folder"
cp -R "$chart" "$folder/source"
sed "s|^image: .*|image: $repository:$version|" "$chart/values.yaml" >"$folder/source/values.yaml"
helm package "$folder/source" --version "$chart_version" --app-version "$version" --destination "$folder"
rm -r "$folder/source"
