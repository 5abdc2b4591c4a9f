{{/* The name of what belongs to the whole release. */}}
{{- define "metalsync.release" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- ternary $name (print "metalsync-" $name) (hasPrefix "metalsync" $name) -}}
{{- end }}

{{- define "metalsync.selector" -}}
app.kubernetes.io/name: metalsync
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "metalsync.labels" -}}
{{ include "metalsync.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
Every site's values over the defaults, as {"list": [...]}. Each also gets its name, the name, selector
and labels of its objects, and its finished configuration.
*/}}
{{- define "metalsync.sites" -}}
{{- $sites := list -}}
{{- range $name, $own := .Values.sites -}}
  {{- $site := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $own) -}}

  {{- /* A CronJob's name has at most 52 characters. */ -}}
  {{- $object := printf "%s-%s" (include "metalsync.release" $) $name -}}
  {{- if gt (len $object) 52 -}}
    {{- $object = printf "%s-%s" (trunc 43 $object) (sha256sum $object | trunc 8) -}}
  {{- end -}}

  {{- $daemon := eq $site.workload "Deployment" -}}
  {{- $set := dict "site" $name "listen" ":8080" "cacheDir" "/var/cache/metalsync" -}}
  {{- /* Even one replica needs the election, since an upgrade runs two for a while. */ -}}
  {{- if $daemon -}}
    {{- $_ := set $set "lease" (dict "name" $object "namespace" $.Release.Namespace) -}}
  {{- end -}}

  {{- $which := dict "app.kubernetes.io/component" $name -}}
  {{- $sites = append $sites (mergeOverwrite $site (dict
        "name" $name "object" $object "daemon" $daemon "config" $set
        "selector" (merge (include "metalsync.selector" $ | fromYaml) $which)
        "labels" (merge (include "metalsync.labels" $ | fromYaml) $which))) -}}
{{- end -}}
{{- dict "list" $sites | toJson -}}
{{- end }}

{{/* Takes a site, with the chart's context as "root". */}}
{{- define "metalsync.metadata" -}}
name: {{ .object }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- toYaml .labels | nindent 2 }}
{{- end }}
