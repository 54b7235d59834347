{{- if .Values.readinessGates }}
{{- $group := "admissionregistration.k8s.io/" }}
{{- $version := "v1" }}
{{- if .Capabilities.APIVersions.Has (print $group "v1/MutatingAdmissionPolicy") }}
{{- else if .Capabilities.APIVersions.Has (print $group "v1beta1/MutatingAdmissionPolicy") }}{{ $version = "v1beta1" }}
{{- end }}
{{ .Files.Get "manifests/readiness-gate.yaml" | replace (print $group "v1") (print $group $version) }}
{{- end }}
