apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: mirror-root
  namespace: $NAMESPACE
spec:
  bmc: {address: "redfish-virtualmedia+$BMC/redfish/v1/Systems/1", credentialsName: mirror-root-bmc}
  bootMACAddress: "$MAC"
  online: true
  image: {url: "$IMAGES/v1.qcow2", checksum: "07c7a79c2ddbc9566e42809953474a0d6b37ad8ce908a6d833f741afe50740c9", format: qcow2}
  raid: {softwareRAIDVolumes: [{level: "1", sizeGibibytes: 100, rootVolume: true}, {level: "0"}]}
---
apiVersion: v1
kind: Secret
metadata: {name: mirror-root-bmc, namespace: $NAMESPACE}
stringData:
  username: admin
  password: sim-bmc-secret
