apiVersion: v1
kind: ConfigMap
metadata: {{- include "aws-ccm.metadata" . | nindent 2 }}
data: {{- dict "cloud.conf" (include "aws-ccm.cloudConfig" .) | toYaml | nindent 2 }}
