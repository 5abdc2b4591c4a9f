apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: static
  namespace: $NAMESPACE
spec:
  bmc: {address: "redfish-virtualmedia+$BMC/redfish/v1/Systems/1", credentialsName: static-bmc}
  bootMACAddress: "$MAC"
  online: true
  image: {url: "$IMAGES/v1.qcow2", checksum: "07c7a79c2ddbc9566e42809953474a0d6b37ad8ce908a6d833f741afe50740c9", format: qcow2}
  userData: {name: user}
  metaData: {name: meta}
  preprovisioningNetworkDataName: static-net
---
apiVersion: v1
kind: Secret
metadata: {name: user, namespace: $NAMESPACE}
stringData:
  userData: |
    #cloud-config
---
apiVersion: v1
kind: Secret
metadata: {name: meta, namespace: $NAMESPACE}
stringData:
  metaData: |
    local-hostname: static.example
    rack: r1
---
apiVersion: v1
kind: Secret
metadata: {name: static-net, namespace: $NAMESPACE}
stringData:
  networkData: |
    links: [{id: p0, type: phy, ethernet_mac_address: "$MAC"}]
    networks: [{id: n0, network_id: n0, type: ipv4, link: p0, ip_address: 192.0.2.10, netmask: 255.255.255.0, routes: []}]
    services: []
---
apiVersion: v1
kind: Secret
metadata: {name: static-bmc, namespace: $NAMESPACE}
stringData:
  username: admin
  password: sim-bmc-secret
