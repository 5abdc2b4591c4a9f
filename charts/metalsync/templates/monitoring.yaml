{{- $monitoring := .Values.monitoring }}
{{- range (include "metalsync.sites" . | fromJson).list }}
{{- $_ := set . "root" $ }}
{{- $labels := .labels }}
{{- if and .daemon $monitoring.serviceMonitor.enabled }}
{{- $_ := set . "labels" (merge (dict) $labels ($monitoring.serviceMonitor.labels | default dict)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ quote $monitoring.serviceMonitor.interval }}
      # The operator's "service" label would displace the agent's, which the dashboard groups by.
      # Some clusters ignore honorLabels, so the label is dropped instead.
      relabelings: [{action: labeldrop, regex: service}]
{{- end }}
{{- if and .daemon $monitoring.rules.enabled }}
{{- $_ := set . "labels" (merge (dict) $labels ($monitoring.rules.labels | default dict)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace "SITE" .name | replace "QUIET_SECONDS" (toString (int .alerts.quietAfterSeconds)) | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  # The dot keeps this apart from a site called "dashboard".
  name: {{ include "metalsync.release" . }}.dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "metalsync.labels" . | fromYaml) ($monitoring.dashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  metalsync.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
