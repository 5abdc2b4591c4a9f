image:
  # Required. Build the image from the Dockerfile, and push it to your registry.
  repository: ""
  # The default is the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required. One agent for each entry, whose key is the site's name. An entry takes any key of
# "defaults": maps are merged, and lists are replaced.
sites: {}

defaults:
  # The agent's configuration file. The chart sets site, listen, cacheDir and lease.name.
  config:
    log: {format: json}
    secrets: {dir: secrets}

  # Existing Secrets that hosts may name, as credentialsName does. Mounted as secrets/NAME/KEY.
  hostSecrets: []
  # Existing Secrets for the agent alone, such as tokens and keys. Mounted as agent/NAME/KEY.
  agentSecrets: []
  # Existing ConfigMaps, such as CA certificates. Mounted as files/NAME/KEY.
  configMaps: []

  # A Deployment runs "metalsync run". A CronJob runs "metalsync apply".
  workload: Deployment
  # One leads, and the others stand by.
  replicas: 2
  cronJob:
    schedule: "*/15 * * * *"
    timeZone: Etc/UTC
    timeoutSeconds: 600
    suspend: false

  # Only /webhook is exposed. Each site needs a host of its own.
  ingress:
    enabled: false
    className: ""
    host: ""
    tlsSecretName: ""
    annotations: {}

  networkPolicy:
    enabled: true
    # Peers that may reach the agent's port. Empty means any.
    from: []
    # Egress rules, to which DNS is added. Empty means no restriction.
    egress: []

  alerts:
    # Keep this above the time between full passes.
    quietAfterSeconds: 900

  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # Set runAsUser, runAsGroup and fsGroup to null where the cluster assigns them.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

monitoring:
  # These two need the Prometheus Operator's resource types.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  rules: {enabled: false, labels: {}}
  # A ConfigMap, with the label that Grafana's dashboard sidecar looks for.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
