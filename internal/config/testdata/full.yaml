site: lab
mode: observe
cacheDir: cache
schedule: "@every 30s"
listen: "[::1]:9000"
pauseFile: /run/pause
newMachines: unknown
log: {format: json, level: debug}
git:
  movedFrom: https://git.example.com/old/fleet.git
  url: ../fleet.git
  branch: trunk
  path: ./hosts/
  statusBranch: status/lab
  username: agent
  tokenFile: git-token
  sshKeyFile: git-key
  knownHostsFile: known_hosts
  tls: {caFile: ca.pem, certFile: cert.pem, keyFile: key.pem, insecureSkipVerify: true}
  timeout: 3m
  poll: 5s
  signers: {pgpKeysFile: keys.asc, sshKeysFile: allowed_signers}
  author: {name: Fleet agent, email: bot@example.com}
  signingKeyFile: signing-key
ironic:
  url: http://127.0.0.1:6385/v1
  driverInfo:
    deploy_iso: http://images.example.com/ipa.iso
    redfish_verify_ca: false
    ipmi_terminal_port: 8023
  ramdisks:
    aarch64: {deploy_iso: "http://images.example.com/ipa-arm.iso"}
  username: agent
  passwordFile: ironic-password
  tls: {caFile: ca.pem}
  timeout: 30s
  concurrency: 4
  movedFrom: http://127.0.0.1:6386
secrets:
  dir: secrets
  envPrefix: BMC
  verbatim: [edge/kairos]
  age: {identityFile: age.key, dir: sealed}
  command: [bin/lookup, a/b]
  versionKeyFile: version.key
bmc:
  allow: [10.20.0.0/16, "*.bmc.example.com"]
  tls: {caFile: ca.pem}
  timeout: 20s
  concurrency: 64
  credentialsName: reader
  powerSweep: 2m
  partsEvery: 12h
limits:
  atOnce: 2
  wipesPerHour: 0
  grantLifetime: 24h
  stopsPerChange: 0
  attempts: 5
  backoff: 10s
  overdue: {wait call-back: 45m, service wait: 3h}
  logins: 1
rollout:
  canary: 0
  maxFailures: 2
  perLabel:
    - {label: rack, atOnce: 1}
    - {label: role, value: control-plane, atOnce: 1}
  windows:
    - {schedule: "0 22 * * MON-FRI", duration: 6h, timeZone: Europe/London}
hooks:
  drain: {command: [drain, ./argument], timeout: 20m}
  health: {url: "https://hooks.example.com/health", tokenFile: hook-token, tls: {caFile: ca.pem}}
  recover: {url: "https://hooks.example.com/recover", tokenFile: hook-token}
images: {check: false, allow: ["https://images.example.com", "oci://registry.example.com"], tls: {caFile: ca.pem}}
alerts: {urlFile: alert-url, tokenFile: alert-token, tls: {caFile: ca.pem}}
forge:
  kind: forgejo
  url: https://git.example.com
  repo: infra/fleet
  tokenFile: forge-token
  webhookSecretFile: webhook
  tls: {caFile: ca.pem}
  forks: true
  probe: true
  driftPullRequest: false
shard: {selector: "rack in (r1, r2), !spare", conductorGroup: Hall-A, ironicShard: one}
lease: {name: lab, namespace: metal, kubeconfig: kubeconfig, duration: 10s}
