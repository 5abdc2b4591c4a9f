{{- range (include "metalsync.sites" . | fromJson).list }}
{{- $_ := set . "root" $ }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
  {{- with .serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- if .daemon }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .object }}]
    verbs: [get, update]
  # Kubernetes cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .object }}}
subjects:
  - {kind: ServiceAccount, name: {{ .object }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
