apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: mirror
  namespace: $NAMESPACE
spec:
  bmc: {address: "redfish-virtualmedia+$BMC/redfish/v1/Systems/1", credentialsName: mirror-bmc}
  bootMACAddress: "$MAC"
  online: true
  image: {url: "$IMAGES/v1.qcow2", checksum: "07c7a79c2ddbc9566e42809953474a0d6b37ad8ce908a6d833f741afe50740c9", format: qcow2}
  preprovisioningNetworkDataName: mirror-net
  rootDeviceHints: {minSizeGigabytes: 100}
  raid: {softwareRAIDVolumes: [{level: "1", physicalDisks: [{deviceName: /dev/sda}, {deviceName: /dev/sdb}]}]}
---
apiVersion: v1
kind: Secret
metadata: {name: mirror-net, namespace: $NAMESPACE}
stringData:
  networkData: |
    links: [{id: p0, type: phy, ethernet_mac_address: "$MAC"}]
    networks: [{id: n0, network_id: n0, type: ipv4, link: p0, ip_address: 192.0.2.11, netmask: 255.255.255.0, routes: []}]
    services: []
---
apiVersion: v1
kind: Secret
metadata: {name: mirror-bmc, namespace: $NAMESPACE}
stringData:
  username: admin
  password: sim-bmc-secret
