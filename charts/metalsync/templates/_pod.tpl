{{- define "metalsync.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/* The pod of a Deployment or a CronJob. Takes a site, with the chart's context as "root". */}}
{{- define "metalsync.pod" -}}
{{- $file := "/etc/metalsync/metalsync.yaml" -}}
{{- $secrets := dict "secrets" .hostSecrets "agent" .agentSecrets -}}
metadata:
  labels: {{- merge (dict) .labels (.podLabels | default dict) | toYaml | nindent 4 }}
  annotations:
    checksum/config: {{ toYaml .config | sha256sum | quote }}
    {{- with .podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  serviceAccountName: {{ .object }}
  automountServiceAccountToken: {{ .daemon }}
  # Kubernetes' variables for Services could collide with secrets.envPrefix.
  enableServiceLinks: false
  # A write that has begun is left to end, and then the journal is pushed.
  terminationGracePeriodSeconds: 120
  securityContext: {{- toYaml .podSecurityContext | nindent 4 }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $ $key }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- with .root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- if .daemon }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- toYaml .selector | nindent 10 }}
  {{- else }}
  restartPolicy: Never
  {{- end }}
  containers:
    - name: metalsync
      image: {{ include "metalsync.image" .root | quote }}
      imagePullPolicy: {{ .root.Values.image.pullPolicy }}
      {{- if .daemon }}
      args: [run, -c, {{ $file }}]
      ports:
        - {name: http, containerPort: 8080}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 5
      {{- else }}
      # Work that remains is for the next run, and is not a failed job.
      args: [apply, -c, {{ $file }}, --exit-zero, --timeout, {{ int .cronJob.timeoutSeconds }}s]
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      {{- range $key := list "resources" "env" "envFrom" }}
      {{- with get $ $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      volumeMounts:
        # The file is mounted alone, so that its relative paths reach the directories below.
        - {name: config, mountPath: {{ $file }}, subPath: metalsync.yaml, readOnly: true}
        - {name: cache, mountPath: {{ .config.cacheDir }}}
        - {name: tmp, mountPath: /tmp}
        {{- range $dir, $names := $secrets }}
        {{- range $i, $name := $names }}
        - {name: {{ $dir }}-{{ $i }}, mountPath: /etc/metalsync/{{ $dir }}/{{ $name }}, readOnly: true}
        {{- end }}
        {{- end }}
        {{- range $i, $name := .configMaps }}
        - {name: files-{{ $i }}, mountPath: /etc/metalsync/files/{{ $name }}, readOnly: true}
        {{- end }}
        {{- with .volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - {name: config, configMap: {name: {{ .object }}}}
    - {name: cache, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    {{- range $dir, $names := $secrets }}
    {{- range $i, $name := $names }}
    - {name: {{ $dir }}-{{ $i }}, secret: {secretName: {{ quote $name }}, defaultMode: 0440}}
    {{- end }}
    {{- end }}
    {{- range $i, $name := .configMaps }}
    - {name: files-{{ $i }}, configMap: {name: {{ quote $name }}, defaultMode: 0555}}
    {{- end }}
    {{- with .volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
