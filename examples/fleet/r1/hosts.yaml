# yaml-language-server: $schema=../../../schemas/inventory.json
apiVersion: metalsync/v1
kind: Host
metadata:
  name: r1-01
  labels: {rack: r1}
spec:
  profile: worker
  bmc:
    address: redfish-virtualmedia://10.20.1.1/redfish/v1/Systems/1
  bootMACAddress: "00:00:5e:00:53:11"
---
apiVersion: metalsync/v1
kind: Host
metadata:
  name: r1-02
  labels: {rack: r1}
spec:
  profile: worker
  bmc:
    address: redfish-virtualmedia://10.20.1.2/redfish/v1/Systems/1
  bootMACAddress: "00:00:5e:00:53:12"
  # Merged with the profile's expect, and wins over it.
  expect:
    serial: EX0102
    memoryGiB: 512
---
# A spare: with no image, it is inspected, cleaned and left off.
apiVersion: metalsync/v1
kind: Host
metadata:
  name: r1-03
  labels: {rack: r1}
spec:
  profile: server
  bmc:
    address: redfish-virtualmedia://10.20.1.3/redfish/v1/Systems/1
  bootMACAddress: "00:00:5e:00:53:13"
  online: false
