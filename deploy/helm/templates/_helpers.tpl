{{- define "aws-ccm.selector" -}}
app.kubernetes.io/name: aws-cloud-controller-manager
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Takes the chart's context and the user's labels, which cannot replace the selector's. */}}
{{- define "aws-ccm.labels" -}}
{{ merge (include "aws-ccm.selector" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{- define "aws-ccm.metadata" -}}
name: {{ quote .Release.Name }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "aws-ccm.selector" . | nindent 2 }}
{{- end }}

{{/* One section's keys. Strings are quoted, or ; and # would start a comment. toJson keeps a large number out of e-notation. */}}
{{- define "aws-ccm.keys" }}
{{- range $key, $value := . }}
{{- range kindIs "slice" $value | ternary $value (list $value) }}
{{ $key }} = {{ if kindIs "string" . }}"{{ . | replace `\` `\\` | replace `"` `\"` }}"{{ else }}{{ toJson . }}{{ end }}
{{- end }}
{{- end }}
{{ end }}

{{- define "aws-ccm.cloudConfig" }}
{{- $sections := omit .Values.cloudConfig "ServiceOverride" }}
{{- with $sections.Draining }}{{ $_ := set $sections "Draining" (merge (deepCopy .) (dict "Image" $.Values.image)) }}{{ end }}
{{- range $section, $keys := $sections -}}
[{{ $section }}]{{ include "aws-ccm.keys" $keys }}
{{- end }}
{{- range $label, $keys := .Values.cloudConfig.ServiceOverride -}}
[ServiceOverride "{{ $label }}"]{{ include "aws-ccm.keys" $keys }}
{{- end }}
{{- end }}

{{/* The command line. The probes, the mount and the RBAC follow values, so extraArgs may not override their flags. */}}
{{- define "aws-ccm.command" }}
{{- $valueOf := dict "--cloud-config" "cloudConfig" "--bind-address" "bindAddress" "--secure-port" "port" "--use-service-account-credentials" "useServiceAccountCredentials" }}
{{- range .Values.extraArgs }}
{{- $flag := splitList "=" . | first }}
{{- with get $valueOf $flag }}{{ fail (printf "extraArgs: set the value %s in place of %s" . $flag) }}{{ end }}
{{- end }}
{{- $command := list "/bin/aws-cloud-controller-manager"
  "--cloud-provider=aws"
  "--cloud-config=/etc/kubernetes/aws-cloud-controller-manager/cloud.conf"
  (print "--cluster-name=" .Values.clusterName)
  (print "--bind-address=" .Values.bindAddress)
  (print "--secure-port=" .Values.port)
  "--configure-cloud-routes=false"
  "--leader-elect=true"
  (print "--v=" .Values.logLevel) }}
{{- if .Values.useServiceAccountCredentials }}{{ $command = append $command "--use-service-account-credentials" }}{{ end }}
{{- /* The kubelet expands $(NAME), and reads $$ as $. */}}
{{- concat $command (default list .Values.extraArgs) | toYaml | replace "$" "$$" }}
{{- end }}
