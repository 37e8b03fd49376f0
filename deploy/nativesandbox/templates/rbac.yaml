{{- $account := list . "routers" "router" }}
# Only routers call Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nativesandbox.metadata" $account | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nativesandbox.metadata" $account | nindent 2 }}
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nativesandbox.metadata" $account | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-router}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-router, namespace: {{ quote .Release.Namespace }}}
