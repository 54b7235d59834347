{{- if .Values.readinessGates }}
{{- with include "aws-ccm.policyVersion" . }}
{{ $.Files.Get "manifests/readiness-gate.yaml" | replace "admissionregistration.k8s.io/v1" . }}
{{- end }}
{{- end }}
