---
# Merging this lets metalsync destroy what these machines hold.
# Each token works once, and only for the change that is described beside it.
apiVersion: metalsync/v1
kind: Grant
metadata:
  name: "grants"
spec:
  hosts:
    - host: "half-way"
      machine: "serial SIM0000002, UUID 51a00000-0000-4000-8000-000000000002"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "the root disk; data disks are kept"
      becomes: "active with http://images.sim.invalid/v2.qcow2 (1885303eab08)"
      token: "gczs4g5iwrazsprbbvdvgotbyb"
    - host: "unhinted"
      machine: "serial SIM0000003, UUID 51a00000-0000-4000-8000-000000000003"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "the root disk; data disks are kept"
      becomes: "active with http://images.sim.invalid/v2.qcow2 (1885303eab08)"
      token: "gcyubemc3wfmt2kslmdfgtexax"
    - host: "full"
      machine: "serial SIM0000004, UUID 51a00000-0000-4000-8000-000000000004"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "every disk, data included"
      becomes: "active with http://images.sim.invalid/v2.qcow2 (1885303eab08)"
      token: "g5faghzevcu7x5ibz542fvzvpl"
    - host: "unspent"
      machine: "serial SIM0000001, UUID 51a00000-0000-4000-8000-000000000001"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "the root disk; data disks are kept"
      becomes: "active with http://images.sim.invalid/v2.qcow2 (1885303eab08)"
      token: "gttl7sljgwt2ryokbe6gekhv2u"
    - host: "settings"
      machine: "serial SIM0000005, UUID 51a00000-0000-4000-8000-000000000005"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "the root disk; data disks are kept"
      becomes: "active with http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      token: "gdk6jxgrshcqo2jzreho4txsmt"
