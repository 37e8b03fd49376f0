{{- $part := list . "nodes" }}
{{- $nodes := .Values.nodes }}
{{- $health := dict "path" "/health" "port" "api" "scheme" (ternary "HTTP" "HTTPS" (empty $nodes.tlsSecret)) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nativesandbox.metadata" $part | nindent 2 }}
spec:
  updateStrategy: {{ toJson $nodes.updateStrategy }}
  selector:
    matchLabels:
      {{- include "nativesandbox.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nativesandbox.selector" $part | nindent 8 }}
    spec:
      {{- include "nativesandbox.pod" $part | nindent 6 }}
      automountServiceAccountToken: false
      dnsPolicy: {{ $nodes.dnsPolicy }}
      terminationGracePeriodSeconds: {{ add $nodes.drainSeconds 30 }}
      {{- include "nativesandbox.closeVolume" $part | nindent 6 }}
      containers:
        - {{- include "nativesandbox.container" $part | nindent 10 }}
          args:
            - api
            - --listen=0.0.0.0:3001
            - --log-format=json
            - --keys-file=/etc/nativesandbox/keys/keys.json
            {{- with .Values.domain }}
            - {{ printf "--domain=%s" . | quote }}
            {{- end }}
            {{- with .Values.registry.repository }}
            - {{ printf "--registry=%s" . | quote }}
            {{- end }}
            {{- if $nodes.tlsSecret }}
            - --tls-cert=/etc/nativesandbox/tls/tls.crt
            - --tls-key=/etc/nativesandbox/tls/tls.key
            {{- end }}
            {{- include "nativesandbox.more" $nodes.args | nindent 12 }}
          env:
            {{- include "nativesandbox.root" . | nindent 12 }}
            {{- include "nativesandbox.key" (list . "NATIVESANDBOX_API_KEY" "api-key") | nindent 12 }}
            {{- include "nativesandbox.key" (list . "NATIVESANDBOX_ROUTER_KEY" "router-key") | nindent 12 }}
            {{- if .Values.registry.secret }}
            - {name: DOCKER_CONFIG, value: /etc/nativesandbox/registry}
            {{- end }}
            {{- include "nativesandbox.more" $nodes.env | nindent 12 }}
          ports:
            - {name: api, containerPort: 3001}
          # It makes namespaces, mounts and cgroups.
          securityContext: {privileged: true}
          # The usual place is in /dev, which is the machine's.
          terminationMessagePath: /run/termination-log
          readinessProbe: {httpGet: {{ toJson $health }}, periodSeconds: 2, timeoutSeconds: 5}
          # A restart ends every sandbox's processes, so a busy machine must not cause one.
          livenessProbe: {httpGet: {{ toJson $health }}, periodSeconds: 30, timeoutSeconds: 20, failureThreshold: 10}
          lifecycle:
            preStop:
              exec:
                command: [nativesandbox, api, drain, --wait={{ int $nodes.drainSeconds }}s]
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: devices, mountPath: /dev}
            - {name: keys, mountPath: /etc/nativesandbox/keys, readOnly: true}
            {{- if .Values.registry.secret }}
            - {name: registry, mountPath: /etc/nativesandbox/registry, readOnly: true}
            {{- end }}
            {{- if $nodes.tlsSecret }}
            - {name: tls, mountPath: /etc/nativesandbox/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          hostPath:
            path: {{ printf "%s/%s.%s" $nodes.statePath .Release.Namespace .Release.Name | quote }}
            type: DirectoryOrCreate
        # A cap on a sandbox's disk takes a new loop device, which a container's own /dev would not show.
        - name: devices
          hostPath: {path: /dev, type: Directory}
        - name: keys
          secret:
            secretName: {{ include "nativesandbox.keysSecret" . }}
            items: [{key: keys.json, path: keys.json}]
            optional: true
        {{- with .Values.registry.secret }}
        - name: registry
          secret:
            secretName: {{ quote . }}
            items: [{key: .dockerconfigjson, path: config.json}]
        {{- end }}
        {{- with $nodes.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
---
# Routers find the nodes in this Service's EndpointSlices.
apiVersion: v1
kind: Service
metadata:
  {{- include "nativesandbox.metadata" $part | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "nativesandbox.selector" $part | nindent 4 }}
  ports:
    - {name: api, port: 3001, targetPort: api}
