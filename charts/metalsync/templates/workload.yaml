{{- range (include "metalsync.sites" . | fromJson).list }}
{{- $_ := set . "root" $ }}
{{- if .daemon }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  # A configuration that does not load leaves the old pods running.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  template: {{- include "metalsync.pod" . | nindent 4 }}
{{- if gt (int .replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
{{- end }}
{{- else }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
spec:
  schedule: {{ quote .cronJob.schedule }}
  timeZone: {{ quote .cronJob.timeZone }}
  suspend: {{ .cronJob.suspend }}
  concurrencyPolicy: Forbid
  # Without a deadline, Kubernetes gives up on a schedule after 100 missed runs.
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      backoffLimit: 0
      # The margin is for starting the pod and for committing the status.
      activeDeadlineSeconds: {{ add (int .cronJob.timeoutSeconds) 300 }}
      template: {{- include "metalsync.pod" . | nindent 8 }}
{{- end }}
{{- end }}
