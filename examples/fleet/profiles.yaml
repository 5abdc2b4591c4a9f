# yaml-language-server: $schema=../../schemas/inventory.json
apiVersion: metalsync/v1
kind: Profile
metadata:
  name: server
spec:
  bootMode: UEFI
  online: true
  bmc:
    credentialsName: bmc
---
apiVersion: metalsync/v1
kind: Profile
metadata:
  name: worker
spec:
  profile: server
  image:
    url: https://images.example.com/worker-1.4.qcow2
    checksum: https://images.example.com/worker-1.4.qcow2.sha256
    checksumType: sha256
    format: qcow2
  rootDeviceHints:
    rotational: false
    minSizeGigabytes: 200
  expect:
    memoryGiB: 256
