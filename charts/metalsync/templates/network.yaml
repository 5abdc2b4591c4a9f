{{- range (include "metalsync.sites" . | fromJson).list }}
{{- $_ := set . "root" $ }}
{{- if .daemon }}
---
apiVersion: v1
kind: Service
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
spec:
  selector: {{- toYaml .selector | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
{{- if .ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
  {{- with .ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ quote .ingress.host }}], secretName: {{ quote .ingress.tlsSecretName }}}
  {{- end }}
  rules:
    - host: {{ quote .ingress.host }}
      http:
        paths:
          - path: /webhook
            pathType: Exact
            backend:
              service: {name: {{ .object }}, port: {name: http}}
{{- end }}
{{- if .networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "metalsync.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  policyTypes: [Ingress{{ if .networkPolicy.egress }}, Egress{{ end }}]
  {{- if .daemon }}
  ingress:
    - ports: [{protocol: TCP, port: 8080}]
      {{- with .networkPolicy.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- end }}
  {{- with .networkPolicy.egress }}
  egress:
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
