{{- if .Values.gateway.enabled }}
{{- $part := list . "gateway" }}
{{- $gateway := .Values.gateway }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nativesandbox.metadata" $part | nindent 2 }}
spec:
  replicas: {{ $gateway.replicas }}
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
      # Requests have 30 seconds to finish.
      terminationGracePeriodSeconds: 45
      {{- include "nativesandbox.closeVolume" $part | nindent 6 }}
      containers:
        - {{- include "nativesandbox.container" $part | nindent 10 }}
          args:
            - serve
            - --listen=0.0.0.0:8080
            - --admin=0.0.0.0:9000
            - --store=postgres
            - --log-format=json
            {{- if .Values.workflows.enabled }}
            - --workflow-url=http://{{ .Release.Name }}-workflows:4100
            {{- end }}
            {{- include "nativesandbox.more" $gateway.args | nindent 12 }}
          env:
            {{- include "nativesandbox.root" . | nindent 12 }}
            {{- include "nativesandbox.key" (list . "EDGE_RUNTIME_API_KEY" "gateway-key") | nindent 12 }}
            {{- include "nativesandbox.key" (list . "DATABASE_URL" "database-url") | nindent 12 }}
            {{- if .Values.workflows.enabled }}
            {{- include "nativesandbox.key" (list . "NATIVESANDBOX_WORKFLOW_KEY" "workflow-key") | nindent 12 }}
            {{- end }}
            {{- include "nativesandbox.more" $gateway.env | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9000}
          # Each function has a sandbox.
          securityContext: {privileged: true}
          # The route for health needs the key, which a probe could only have in the open.
          readinessProbe: {tcpSocket: {port: http}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: http}, timeoutSeconds: 10, failureThreshold: 6}
          {{- include "nativesandbox.linger" . | nindent 10 }}
          volumeMounts:
            - {name: state, mountPath: /state}
      volumes:
        - {name: state, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nativesandbox.metadata" $part | nindent 2 }}
  annotations: {{ toJson $gateway.service.annotations }}
spec:
  type: {{ $gateway.service.type }}
  selector:
    {{- include "nativesandbox.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: {{ $gateway.service.port }}, targetPort: http}
---
# It is apart, so that a load balancer for the functions does not publish it.
apiVersion: v1
kind: Service
metadata:
  {{- include "nativesandbox.metadata" (list . "gateway" "gateway-admin") | nindent 2 }}
spec:
  selector:
    {{- include "nativesandbox.selector" $part | nindent 4 }}
  ports:
    - {name: admin, port: 9000, targetPort: admin}
---
{{ include "nativesandbox.budget" $part }}
{{- end }}
