apiVersion: v1
kind: ServiceAccount
metadata: {{- include "aws-ccm.metadata" . | nindent 2 }}
  annotations: {{- toYaml .Values.serviceAccountAnnotations | nindent 4 }}
