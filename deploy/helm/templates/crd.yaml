{{- if dig "TargetGroupBindings" "Enabled" false (include "aws-ccm.sections" . | fromYaml) }}
{{- /* A definition that someone else has installed is left to them. */}}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "targetgroupbindings.elbv2.k8s.aws" }}
{{- if or (not $found) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) .Release.Name) }}
{{ .Files.Get "manifests/crd-bindings.yaml" }}
{{- end }}
{{- end }}
