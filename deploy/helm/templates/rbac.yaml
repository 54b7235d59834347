{{- /* The static pod's RBAC, which `make generate` copies into manifests/, renamed and bound to this release's ServiceAccount. */}}
{{- $files := list "manifests/rbac.yaml" "manifests/rbac-pods.yaml" }}
{{- if .Values.useServiceAccountCredentials }}{{ $files = append $files "manifests/rbac-service-accounts.yaml" }}{{ end }}
{{- $draining := .Values.cloudConfig.Draining | default dict }}
{{- if $draining.HoldNodes }}{{ $files = append $files "manifests/rbac-hold.yaml" }}{{ end }}
{{- $sections := include "aws-ccm.sections" . | fromYaml }}
{{- if dig "LoadBalancer" "Classes" list $sections }}{{ $files = append $files "manifests/rbac-classes.yaml" }}{{ end }}
{{- if dig "TargetGroupBindings" "Enabled" false $sections }}{{ $files = append $files "manifests/rbac-bindings.yaml" }}{{ end }}
{{- $holdNamespace := $draining.Namespace | default "aws-elb-hold" | quote }}
{{- $prefix := printf "%s:%s" .Release.Namespace .Release.Name }}
{{- $account := dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace }}
{{- range $file := $files }}
{{- $text := $.Files.Get $file }}
{{- if dig "LoadBalancer" "OnlyClasses" false $sections }}
{{- /* The other cloud controller keeps its lease, and alone may delete Nodes. */}}
{{- $text = replace "[cloud-controller-manager]" "[aws-elb-load-balancers]" $text | replace "watch, update, patch, delete]" "watch, patch]" }}
{{- end }}
{{- range splitList "\n---" $text }}
{{- $object := replace "aws-cloud-controller-manager" $prefix . | replace "aws-elb-hold" $holdNamespace | fromYaml }}
{{- if and $object.subjects (eq (first $object.subjects).kind "User") }}{{ $_ := set $object "subjects" (list $account) }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
---
{{ .Files.Get "manifests/rbac-viewer.yaml" }}
