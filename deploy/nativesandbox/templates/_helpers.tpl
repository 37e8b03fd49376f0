{{/* Those that take a list get the chart's top, and then the name of a part, such as "nodes". */}}

{{- define "nativesandbox.selector" -}}
app.kubernetes.io/name: nativesandbox
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* A third item names the object in place of the part. */}}
{{- define "nativesandbox.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "nativesandbox.selector" . | nindent 2 }}
{{- end }}

{{- define "nativesandbox.keysSecret" -}}
{{ .Values.keysSecret | default (printf "%s-keys" .Release.Name) | quote }}
{{- end }}

{{/* Takes the top, a variable, and its key in the Secret. */}}
{{- define "nativesandbox.key" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "nativesandbox.keysSecret" (first .) }}, key: {{ last . }}}
{{- end }}

{{/* What every pod has. */}}
{{- define "nativesandbox.pod" -}}
{{- $values := (first .).Values -}}
{{- $part := get $values (last .) -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson (merge (dict "kubernetes.io/os" "linux") ($part.nodeSelector | default dict)) }}
tolerations: {{ toJson $part.tolerations }}
affinity: {{ toJson $part.affinity }}
priorityClassName: {{ quote $part.priorityClassName }}
{{- end }}

{{/* Keeps a part's replicas on different machines where it can. */}}
{{- define "nativesandbox.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "nativesandbox.selector" . | nindent 8 }}
{{- end }}

{{/* What every container has. */}}
{{- define "nativesandbox.container" -}}
{{- $values := (first .).Values -}}
name: {{ last . }}
image: {{ required "set image to where you pushed what `make image` built" $values.image | quote }}
resources: {{ toJson (get $values (last .)).resources }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Takes a list of a part's own args or env. */}}
{{- define "nativesandbox.more" -}}
{{- if . }}{{ toYaml . }}{{ end -}}
{{- end }}

{{/* Every user may write to the top of some volumes, and a state folder beneath such a one is refused. */}}
{{- define "nativesandbox.closeVolume" -}}
initContainers:
  - name: close-volume
    image: {{ quote (first .).Values.image }}
    command: [chmod, go-w, /state]
    # A namespace's quota refuses a pod unless each container has these. They do not add to the main one's.
    resources: {{ toJson (get (first .).Values (last .)).resources }}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: state, mountPath: /state}
{{- end }}

{{- define "nativesandbox.root" -}}
- {name: NATIVESANDBOX_ROOT, value: /state/root}
{{- end }}

{{/* A pod goes on serving while its address is taken out of the Service. */}}
{{- define "nativesandbox.linger" -}}
lifecycle:
  preStop:
    sleep: {seconds: 5}
{{- end }}

{{- define "nativesandbox.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nativesandbox.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nativesandbox.selector" . | nindent 6 }}
{{- end }}
