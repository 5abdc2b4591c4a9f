apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: spare
  namespace: $NAMESPACE
spec:
  bmc: {address: "redfish-virtualmedia+$BMC/redfish/v1/Systems/1", credentialsName: spare-bmc}
  bootMACAddress: "$MAC"
  online: false
---
apiVersion: v1
kind: Secret
metadata: {name: spare-bmc, namespace: $NAMESPACE}
stringData:
  username: admin
  password: sim-bmc-secret
