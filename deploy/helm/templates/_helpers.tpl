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

{{/* The cloud config's sections, with what other values imply. */}}
{{- define "aws-ccm.sections" }}
{{- $sections := omit .Values.cloudConfig "ServiceOverride" | deepCopy }}
{{- with $sections.Draining }}{{ $_ := merge . (dict "Image" $.Values.image) }}{{ end }}
{{- if eq .Values.mode "load-balancers" }}
{{- $implied := dict "LoadBalancer" (dict "Classes" "service.k8s.aws/nlb") "TargetGroupBindings" (dict "Enabled" true) }}
{{- $sections = mergeOverwrite $implied $sections (dict "LoadBalancer" (dict "OnlyClasses" true)) }}
{{- end }}
{{- toYaml $sections }}
{{- end }}

{{- define "aws-ccm.cloudConfig" }}
{{- range $section, $keys := include "aws-ccm.sections" . | fromYaml -}}
[{{ $section }}]{{ include "aws-ccm.keys" $keys }}
{{- end }}
{{- range $label, $keys := .Values.cloudConfig.ServiceOverride -}}
[ServiceOverride "{{ $label }}"]{{ include "aws-ccm.keys" $keys }}
{{- end }}
{{- end }}

{{/* On the pod network, the kubelet's probes cannot reach loopback. */}}
{{- define "aws-ccm.bindAddress" }}
{{- and (eq .Values.mode "load-balancers") (eq .Values.bindAddress "127.0.0.1") | ternary "0.0.0.0" .Values.bindAddress }}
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
  (print "--bind-address=" (include "aws-ccm.bindAddress" .))
  (print "--secure-port=" .Values.port)
  "--configure-cloud-routes=false"
  "--leader-elect=true"
  (print "--v=" .Values.logLevel) }}
{{- if eq .Values.mode "load-balancers" }}{{ $command = append $command "--controllers=-service-lb-controller" }}{{ end }}
{{- if .Values.useServiceAccountCredentials }}{{ $command = append $command "--use-service-account-credentials" }}{{ end }}
{{- /* The kubelet expands $(NAME), and reads $$ as $. */}}
{{- concat $command (default list .Values.extraArgs) | toYaml | replace "$" "$$" }}
{{- end }}

{{/* The apiVersion of MutatingAdmissionPolicy, or nothing. helm template knows no kinds, only the Kubernetes version. */}}
{{- define "aws-ccm.policyVersion" }}
{{- $group := "admissionregistration.k8s.io/" }}
{{- if or (.Capabilities.APIVersions.Has (print $group "v1/MutatingAdmissionPolicy")) (semverCompare ">=1.36-0" .Capabilities.KubeVersion.Version) }}
{{- print $group "v1" }}
{{- else if .Capabilities.APIVersions.Has (print $group "v1beta1/MutatingAdmissionPolicy") }}
{{- print $group "v1beta1" }}
{{- end }}
{{- end }}
