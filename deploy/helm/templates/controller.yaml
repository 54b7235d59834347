{{- $isFull := ne .Values.mode "load-balancers" }}
apiVersion: apps/v1
kind: {{ ternary "DaemonSet" "Deployment" $isFull }}
metadata: {{- include "aws-ccm.metadata" . | nindent 2 }}
spec:
  {{- if not $isFull }}
  replicas: 2
  {{- end }}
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
      dnsPolicy: Default
      {{- if $isFull }}
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      {{- else }}
      priorityClassName: system-cluster-critical
      nodeSelector: {{- omit (default dict .Values.nodeSelector) "node-role.kubernetes.io/control-plane" | toYaml | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "aws-ccm.selector" . | nindent 14 }}
      {{- end }}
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
          {{- $noMetadata := dict "name" "AWS_EC2_METADATA_DISABLED" "value" "true" }}
          env: {{- concat (ternary list (list $noMetadata) $isFull) (default list .Values.env) | toYaml | nindent 12 }}
          {{- range $probe, $failures := dict "startupProbe" 24 "livenessProbe" 8 }}
          {{ $probe }}:
            httpGet: {scheme: HTTPS, {{ if $isFull }}host: 127.0.0.1, {{ end }}port: {{ $.Values.port }}, path: /healthz}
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
