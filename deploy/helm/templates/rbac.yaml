{{- /* The static pod's RBAC, which `make generate` copies into manifests/, renamed and bound to this release's ServiceAccount. */}}
{{- $files := list "manifests/rbac.yaml" "manifests/rbac-pods.yaml" }}
{{- if .Values.useServiceAccountCredentials }}{{ $files = append $files "manifests/rbac-service-accounts.yaml" }}{{ end }}
{{- $draining := .Values.cloudConfig.Draining | default dict }}
{{- if $draining.HoldNodes }}{{ $files = append $files "manifests/rbac-hold.yaml" }}{{ end }}
{{- $classes := dig "LoadBalancer" "Classes" list .Values.cloudConfig }}
{{- if $classes }}{{ $files = append $files "manifests/rbac-classes.yaml" }}{{ end }}
{{- $holdNamespace := $draining.Namespace | default "aws-elb-hold" | quote }}
{{- $prefix := printf "%s:%s" .Release.Namespace .Release.Name }}
{{- $account := dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace }}
{{- range $file := $files }}
{{- range $.Files.Get $file | splitList "\n---" }}
{{- $object := replace "aws-cloud-controller-manager" $prefix . | replace "aws-elb-hold" $holdNamespace | fromYaml }}
{{- if and $object.subjects (eq (first $object.subjects).kind "User") }}{{ $_ := set $object "subjects" (list $account) }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
