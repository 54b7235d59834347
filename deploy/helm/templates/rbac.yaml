{{- /* The static pod's RBAC, which `make generate` copies into rbac/, renamed and bound to this release's ServiceAccount. */}}
{{- $files := list "rbac/rbac.yaml" }}
{{- if .Values.useServiceAccountCredentials }}{{ $files = append $files "rbac/rbac-service-accounts.yaml" }}{{ end }}
{{- $prefix := printf "%s:%s" .Release.Namespace .Release.Name }}
{{- $account := dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace }}
{{- range $file := $files }}
{{- range $.Files.Get $file | splitList "\n---" }}
{{- $object := replace "aws-cloud-controller-manager" $prefix . | fromYaml }}
{{- if and $object.subjects (eq (first $object.subjects).kind "User") }}{{ $_ := set $object "subjects" (list $account) }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
