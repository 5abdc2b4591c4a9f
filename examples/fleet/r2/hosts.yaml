# yaml-language-server: $schema=../../../schemas/inventory.json
# Boots an ISO, and leaves its disks alone.
apiVersion: metalsync/v1
kind: Host
metadata:
  name: r2-01
  labels: {rack: r2}
spec:
  profile: server
  bmc:
    address: redfish-virtualmedia://10.20.2.1/redfish/v1/Systems/1
  bootMACAddress: "00:00:5e:00:53:21"
  automatedCleaningMode: disabled
  image:
    url: https://images.example.com/burn-in.iso
    format: live-iso
---
# Already in service: adopted as it is, with no inspection, cleaning or deploy.
apiVersion: metalsync/v1
kind: Host
metadata:
  name: r2-02
  labels: {rack: r2, role: database}
spec:
  profile: server
  bmc:
    address: redfish://10.20.2.2/redfish/v1/Systems/1
  bootMACAddress: "00:00:5e:00:53:22"
  externallyProvisioned: true
---
# Paused while someone works on it.
apiVersion: metalsync/v1
kind: Host
metadata:
  name: r2-03
  labels: {rack: r2}
spec:
  profile: worker
  bmc:
    address: redfish-virtualmedia://10.20.2.3/redfish/v1/Systems/1
  bootMACAddress: "00:00:5e:00:53:23"
  hold:
    reason: waiting for a replacement DIMM
    owner: hardware team
