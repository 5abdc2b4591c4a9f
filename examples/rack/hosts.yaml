# yaml-language-server: $schema=../../schemas/inventory.json
apiVersion: metalsync/v1
kind: Host
metadata: {name: r7-01, labels: {rack: r7}}
spec:
  profile: r7
  bmc: {address: "redfish-virtualmedia://10.20.7.1/redfish/v1/Systems/1"}
  bootMACAddress: "00:00:5e:00:53:10"
  expect: {serial: EXAMPLE0701}
  network:
    ethernets:
      eth0: {macAddress: "00:00:5e:00:53:10", port: Ethernet1}
      eth1: {macAddress: "00:00:5e:00:53:11", port: Ethernet1}
    vlans: {prod: {addresses: [192.0.2.11/24, "2001:db8:7::11/64"]}}
---
apiVersion: metalsync/v1
kind: Host
metadata: {name: r7-02, labels: {rack: r7}}
spec:
  profile: r7
  bmc: {address: "redfish-virtualmedia://10.20.7.2/redfish/v1/Systems/1"}
  bootMACAddress: "00:00:5e:00:53:20"
  expect: {serial: EXAMPLE0702}
  network:
    ethernets:
      eth0: {macAddress: "00:00:5e:00:53:20", port: Ethernet2}
      eth1: {macAddress: "00:00:5e:00:53:21", port: Ethernet2}
    vlans: {prod: {addresses: [192.0.2.12/24, "2001:db8:7::12/64"]}}
---
apiVersion: metalsync/v1
kind: Host
metadata: {name: r7-03, labels: {rack: r7}}
spec:
  profile: r7
  bmc: {address: "redfish-virtualmedia://10.20.7.3/redfish/v1/Systems/1"}
  bootMACAddress: "00:00:5e:00:53:30"
  expect: {serial: EXAMPLE0703}
  network:
    ethernets:
      eth0: {macAddress: "00:00:5e:00:53:30", port: Ethernet3}
      eth1: {macAddress: "00:00:5e:00:53:31", port: Ethernet3}
    vlans: {prod: {addresses: [192.0.2.13/24, "2001:db8:7::13/64"]}}
---
apiVersion: metalsync/v1
kind: Host
metadata: {name: r7-04, labels: {rack: r7}}
spec:
  profile: r7
  bmc: {address: "redfish-virtualmedia://10.20.7.4/redfish/v1/Systems/1"}
  bootMACAddress: "00:00:5e:00:53:40"
  expect: {serial: EXAMPLE0704}
  network:
    ethernets:
      eth0: {macAddress: "00:00:5e:00:53:40", port: Ethernet4}
      eth1: {macAddress: "00:00:5e:00:53:41", port: Ethernet4}
    vlans: {prod: {addresses: [192.0.2.14/24, "2001:db8:7::14/64"]}}
---
apiVersion: metalsync/v1
kind: Host
metadata: {name: r7-05, labels: {rack: r7}}
spec:
  profile: r7
  bmc: {address: "redfish-virtualmedia://10.20.7.5/redfish/v1/Systems/1"}
  bootMACAddress: "00:00:5e:00:53:50"
  expect: {serial: EXAMPLE0705}
  network:
    ethernets:
      eth0: {macAddress: "00:00:5e:00:53:50", port: Ethernet5}
      eth1: {macAddress: "00:00:5e:00:53:51", port: Ethernet5}
    vlans: {prod: {addresses: [192.0.2.15/24, "2001:db8:7::15/64"]}}
---
apiVersion: metalsync/v1
kind: Host
metadata: {name: r7-06, labels: {rack: r7}}
spec:
  profile: r7
  bmc: {address: "redfish-virtualmedia://10.20.7.6/redfish/v1/Systems/1"}
  bootMACAddress: "00:00:5e:00:53:60"
  expect: {serial: EXAMPLE0706}
  network:
    ethernets:
      eth0: {macAddress: "00:00:5e:00:53:60", port: Ethernet6}
      eth1: {macAddress: "00:00:5e:00:53:61", port: Ethernet6}
    vlans: {prod: {addresses: [192.0.2.16/24, "2001:db8:7::16/64"]}}
