# Every option of the chart, over example-values.yaml.
image:
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: [pull]
defaults:
  configMaps: [ca.bundle]
  serviceAccountAnnotations: {example.com/role: agent}
  podAnnotations: {example.com/note: "1"}
  podLabels: {team: metal}
  podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
  resources: {limits: {memory: 2Gi}}
  env: [{name: NO_PROXY, value: 10.0.0.0/8}]
  envFrom: [{secretRef: {name: openstack}}]
  volumes: [{name: scratch, emptyDir: {}}]
  volumeMounts: [{name: scratch, mountPath: /scratch}]
  nodeSelector: {network: bmc}
  tolerations: [{key: infra, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
  priorityClassName: system-cluster-critical
  ingress: {className: public, annotations: {example.com/size: 25m}}
  networkPolicy:
    from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
    egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8}}]}]
  config:
    ironic: {url: "http://ironic.example.com"}
    bmc: {allow: [10.20.0.0/16]}
sites:
  "007": {replicas: 1, hostSecrets: ["123"]}
  a-site-with-a-name-that-is-much-too-long-for-the-name-of-a-job: {workload: CronJob}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  rules: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true}
