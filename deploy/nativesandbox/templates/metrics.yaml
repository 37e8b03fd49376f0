{{- if .Values.metrics.podMonitors }}
{{- $scraped := dict "nodes" (list "api" "api-key") "routers" (list "api" "api-key") }}
{{- if .Values.gateway.enabled }}
{{- $_ := set $scraped "gateway" (list "admin" "gateway-key") }}
{{- end }}
{{- range $name, $portAndKey := $scraped }}
{{- $tlsSecret := (get $.Values $name).tlsSecret }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ toJson $.Values.metrics.labels }}
spec:
  selector:
    matchLabels:
      {{- include "nativesandbox.selector" (list $ $name) | nindent 6 }}
  podMetricsEndpoints:
    - port: {{ first $portAndKey }}
      path: /metrics
      authorization:
        credentials: {name: {{ include "nativesandbox.keysSecret" $ }}, key: {{ last $portAndKey }}}
      {{- if $tlsSecret }}
      scheme: https
      tlsConfig:
        {{- if eq $name "nodes" }}
        serverName: {{ $.Release.Name }}-nodes.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ quote $tlsSecret }}, key: ca.crt}
        {{- else }}
        serverName: {{ required "set domain to the name in the routers' certificate" $.Values.domain | splitList ":" | first | quote }}
        {{- end }}
      {{- end }}
{{- end }}
{{- end }}
