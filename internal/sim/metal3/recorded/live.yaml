apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: live
  namespace: $NAMESPACE
spec:
  bmc: {address: "redfish-virtualmedia+$BMC/redfish/v1/Systems/1", credentialsName: live-bmc}
  bootMACAddress: "$MAC"
  online: true
  image: {url: "$IMAGES/live.iso", format: live-iso}
---
apiVersion: v1
kind: Secret
metadata: {name: live-bmc, namespace: $NAMESPACE}
stringData:
  username: admin
  password: sim-bmc-secret
