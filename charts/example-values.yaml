# Values for charts/metalsync: one site with failover, and a small one that runs from cron.
image:
  repository: registry.example.com/metalsync

defaults:
  agentSecrets: [metalsync-git] # with the keys token and webhook
  config:
    git:
      url: https://git.example.com/infra/fleet.git
      tokenFile: agent/metalsync-git/token

sites:
  lab:
    hostSecrets: [r1, r2] # each with the keys username and password
    config:
      mode: observe
      git: {path: lab}
      ironic: {url: "http://ironic.ironic.svc:6385"}
      bmc: {allow: [10.20.0.0/16]}
      forge:
        kind: gitea
        url: https://git.example.com
        repo: infra/fleet
        tokenFile: agent/metalsync-git/token
        webhookSecretFile: agent/metalsync-git/webhook
    ingress: {enabled: true, host: metalsync-lab.example.com, tlsSecretName: metalsync-lab-tls}

  edge:
    workload: CronJob
    hostSecrets: [edge]
    config:
      mode: observe
      git: {path: edge}
      ironic: {url: "https://ironic.edge.example.com"}
      bmc: {allow: [10.30.0.0/24]}
