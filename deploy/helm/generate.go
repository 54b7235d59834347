// Package helm is the Helm chart.
// A chart cannot read outside its folder, so it holds a copy of the static pod's manifests.
package helm

//go:generate sh -c "cp ../static-pod/rbac*.yaml ../static-pod/crd*.yaml ../static-pod/readiness-gate.yaml manifests/"
