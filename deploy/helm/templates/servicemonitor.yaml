{{- if (.Values.serviceMonitor).enabled }}
{{- if eq (include "aws-ccm.bindAddress" .) "127.0.0.1" }}
{{- fail "serviceMonitor: Prometheus cannot reach 127.0.0.1; set bindAddress to 0.0.0.0, or to :: for IPv6" }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "aws-ccm.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "aws-ccm.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.port }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "aws-ccm.labels" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "aws-ccm.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # The controller's certificate is self-signed.
      tlsConfig: {insecureSkipVerify: true}
      # The labels namespace and service are those of a load balancer's Service.
      honorLabels: true
{{- end }}
