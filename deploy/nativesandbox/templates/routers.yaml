{{- $part := list . "routers" }}
{{- $routers := .Values.routers }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $routers.tlsSecret) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nativesandbox.metadata" $part | nindent 2 }}
spec:
  replicas: {{ $routers.replicas }}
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
      serviceAccountName: {{ .Release.Name }}-router
      containers:
        - {{- include "nativesandbox.container" $part | nindent 10 }}
          args:
            - router
            - --listen=0.0.0.0:3000
            - --log-format=json
            - --service={{ .Release.Namespace }}/{{ .Release.Name }}-nodes
            {{- if $routers.tlsSecret }}
            - --tls-cert=/etc/nativesandbox/tls/tls.crt
            - --tls-key=/etc/nativesandbox/tls/tls.key
            {{- end }}
            {{- if .Values.nodes.tlsSecret }}
            - --node-ca=/etc/nativesandbox/nodes/ca.crt
            {{- end }}
            {{- include "nativesandbox.more" $routers.args | nindent 12 }}
          env:
            {{- include "nativesandbox.key" (list . "NATIVESANDBOX_API_KEY" "api-key") | nindent 12 }}
            {{- include "nativesandbox.key" (list . "NATIVESANDBOX_ROUTER_KEY" "router-key") | nindent 12 }}
            {{- include "nativesandbox.more" $routers.env | nindent 12 }}
          ports:
            - {name: api, containerPort: 3000}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          readinessProbe: {httpGet: {path: /ready, port: api, scheme: {{ $scheme }}}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /health, port: api, scheme: {{ $scheme }}}, timeoutSeconds: 5}
          {{- include "nativesandbox.linger" . | nindent 10 }}
          volumeMounts:
            {{- if $routers.tlsSecret }}
            - {name: tls, mountPath: /etc/nativesandbox/tls, readOnly: true}
            {{- end }}
            {{- if .Values.nodes.tlsSecret }}
            - {name: nodes, mountPath: /etc/nativesandbox/nodes, readOnly: true}
            {{- end }}
      volumes:
        {{- with $routers.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.nodes.tlsSecret }}
        - name: nodes
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nativesandbox.metadata" (list . "routers" "api") | nindent 2 }}
  annotations: {{ toJson $routers.service.annotations }}
spec:
  type: {{ $routers.service.type }}
  selector:
    {{- include "nativesandbox.selector" $part | nindent 4 }}
  ports:
    - {name: api, port: {{ $routers.service.port }}, targetPort: api}
---
{{ include "nativesandbox.budget" $part }}
