apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: external
  namespace: $NAMESPACE
spec:
  bmc: {address: "redfish-virtualmedia+$BMC/redfish/v1/Systems/1", credentialsName: external-bmc}
  bootMACAddress: "$MAC"
  online: true
  externallyProvisioned: true
  preprovisioningNetworkDataName: external-net
---
apiVersion: v1
kind: Secret
metadata: {name: external-net, namespace: $NAMESPACE}
stringData:
  nmstate: |
    interfaces: [{name: eth0, type: ethernet, state: up}]
---
apiVersion: v1
kind: Secret
metadata: {name: external-bmc, namespace: $NAMESPACE}
stringData:
  username: admin
  password: sim-bmc-secret
