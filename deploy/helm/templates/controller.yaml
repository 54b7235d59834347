apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "aws-ccm.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "aws-ccm.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "aws-ccm.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- /* The config is read once, so a new one needs new pods. */}}
      {{- $checksum := dict "checksum/cloud-config" (include "aws-ccm.cloudConfig" . | sha256sum) }}
      annotations: {{- merge $checksum (default dict .Values.podAnnotations) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      hostNetwork: true
      dnsPolicy: Default
      priorityClassName: system-node-critical
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: aws-cloud-controller-manager
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: {{- include "aws-ccm.command" . | nindent 12 }}
          env: {{- toYaml .Values.env | nindent 12 }}
          {{- range $probe, $failures := dict "startupProbe" 24 "livenessProbe" 8 }}
          {{ $probe }}:
            httpGet: {scheme: HTTPS, host: 127.0.0.1, port: {{ $.Values.port }}, path: /healthz}
            periodSeconds: 10
            timeoutSeconds: 15
            failureThreshold: {{ $failures }}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/kubernetes/aws-cloud-controller-manager
              readOnly: true
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap:
            name: {{ quote .Release.Name }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
