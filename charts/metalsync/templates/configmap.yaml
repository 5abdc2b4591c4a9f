{{- range (include "metalsync.sites" . | fromJson).list }}
{{- $_ := set . "root" $ }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
data:
  metalsync.yaml: | {{- toYaml .config | nindent 4 }}
{{- end }}
