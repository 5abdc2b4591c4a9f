---
# Merging this lets metalsync destroy what these machines hold.
# Each token works once, and only for the change that is described beside it.
apiVersion: metalsync/v1
kind: Grant
metadata:
  name: "grants"
spec:
  hosts:
    - host: "halted"
      machine: "serial SIM0000008, UUID 51a00000-0000-4000-8000-000000000008"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "the root disk; data disks are kept"
      becomes: "active with http://images.sim.invalid/v3.qcow2 (562fa7beb826)"
      token: "gocgh23whx4kpthtbmridhvlsx"
    - host: "retired"
      machine: "serial SIM0000004, UUID 51a00000-0000-4000-8000-000000000004"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "every disk, data included"
      becomes: "retired"
      token: "gnrmupxc6ufh3cs2iawxhsnaqi"
    - host: "granted"
      machine: "serial SIM0000002, UUID 51a00000-0000-4000-8000-000000000002"
      contents: "http://images.sim.invalid/v1.qcow2 (07c7a79c2ddb)"
      loses: "the root disk; data disks are kept"
      becomes: "active with http://images.sim.invalid/v2.qcow2 (1885303eab08)"
      token: "g3mr4kl6yj5w6c343frw6kqfkj"
