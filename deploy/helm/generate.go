// Package helm is the Helm chart. A chart cannot read outside its folder, so it holds a copy of the static pod's RBAC.
package helm

//go:generate cp ../static-pod/rbac.yaml ../static-pod/rbac-hold.yaml ../static-pod/rbac-service-accounts.yaml rbac/
