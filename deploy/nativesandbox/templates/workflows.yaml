{{- if .Values.workflows.enabled }}
{{- $part := list . "workflows" }}
{{- $workflows := .Values.workflows }}
{{- if not $workflows.code }}
{{- fail "set workflows.code to the source of a volume that has NAME/main.ts for each workflow" }}
{{- end }}
# A StatefulSet, since the files of an invocation's sandbox are on the server that made it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "nativesandbox.metadata" $part | nindent 2 }}
spec:
  replicas: {{ $workflows.replicas }}
  podManagementPolicy: Parallel
  serviceName: {{ .Release.Name }}-workflows
  selector:
    matchLabels:
      {{- include "nativesandbox.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nativesandbox.selector" $part | nindent 8 }}
    spec:
      {{- include "nativesandbox.pod" $part | nindent 6 }}
      {{- include "nativesandbox.spread" $part | nindent 6 }}
      automountServiceAccountToken: false
      {{- include "nativesandbox.closeVolume" $part | nindent 6 }}
      containers:
        - {{- include "nativesandbox.container" $part | nindent 10 }}
          args:
            - workflow
            - serve
            - --host=0.0.0.0
            - --port=4100
            - --store=postgres
            - --workflows=/workflows
            - --source-root=/workflows
            {{- include "nativesandbox.more" $workflows.args | nindent 12 }}
          env:
            {{- include "nativesandbox.root" . | nindent 12 }}
            {{- include "nativesandbox.key" (list . "NATIVESANDBOX_WORKFLOW_KEY" "workflow-key") | nindent 12 }}
            {{- include "nativesandbox.key" (list . "DATABASE_URL" "database-url") | nindent 12 }}
            {{- include "nativesandbox.more" $workflows.env | nindent 12 }}
          ports:
            - {name: http, containerPort: 4100}
          # Each worker has a sandbox.
          securityContext: {privileged: true}
          readinessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2, timeoutSeconds: 5}
          # /health fails while the database does, which no restart mends.
          livenessProbe: {tcpSocket: {port: http}, timeoutSeconds: 10, failureThreshold: 6}
          {{- include "nativesandbox.linger" . | nindent 10 }}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: code, mountPath: /workflows, readOnly: true}
      volumes:
        - {{ toJson (merge (dict "name" "code") $workflows.code) }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $workflows.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $workflows.storage.size }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nativesandbox.metadata" $part | nindent 2 }}
spec:
  selector:
    {{- include "nativesandbox.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: 4100, targetPort: http}
---
{{ include "nativesandbox.budget" $part }}
{{- end }}
