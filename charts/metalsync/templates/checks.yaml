{{- /* What the schema cannot see, because it is spread over the defaults and a site. */ -}}
{{- if not .Values.sites }}
  {{- fail "sites is empty: name at least one, with config.git.url, config.ironic.url and config.bmc.allow" }}
{{- end }}
{{- if not .Values.image.repository }}
  {{- fail "image.repository is required: build the Dockerfile and push it to your registry" }}
{{- end }}
{{- $hosts := dict }}
{{- range (include "metalsync.sites" . | fromJson).list }}
  {{- $ironic := .config.ironic | default dict }}
  {{- $needs := dict "git.url" (.config.git).url "bmc.allow" (.config.bmc).allow "ironic.url" (or $ironic.url $ironic.cloud $ironic.fromEnv) }}
  {{- $name := .name }}
  {{- range $key, $value := $needs }}
    {{- if not $value }}{{ fail (printf "sites.%s.config.%s is required" $name $key) }}{{ end }}
  {{- end }}
  {{- range $key, $url := dict "git.url" .config.git.url "ironic.url" $ironic.url }}
    {{- if regexMatch "(?i)^https?://[^/]*@" (toString $url) }}
      {{- fail (printf "sites.%s.config.%s holds credentials, which would go into a ConfigMap: use agentSecrets" $name $key) }}
    {{- end }}
  {{- end }}
  {{- if .ingress.enabled }}
    {{- if not .daemon }}{{ fail (printf "sites.%s.ingress: a CronJob takes no webhooks" $name) }}{{ end }}
    {{- if not .ingress.host }}{{ fail (printf "sites.%s.ingress.host is required" $name) }}{{ end }}
    {{- if not (.config.forge).webhookSecretFile }}{{ fail (printf "sites.%s.ingress needs config.forge.webhookSecretFile" $name) }}{{ end }}
    {{- with get $hosts .ingress.host }}{{ fail (printf "sites.%s.ingress.host is also that of %s" $name .) }}{{ end }}
    {{- $_ := set $hosts .ingress.host $name }}
  {{- end }}
{{- end }}
