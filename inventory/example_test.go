package inventory_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/metalsync/metalsync/inventory"
)

func ExampleLoad() {
	files := fstest.MapFS{"hosts.yaml": {Data: []byte(`
apiVersion: metalsync/v1
kind: Host
metadata: {name: r1-01}
spec:
  bmc: {address: "redfish://192.0.2.1", credentialsName: r1}
  bootMACAddress: 00-00-5E-00-53-11
  onlin: true
`)}}
	inv, err := inventory.Load(files)
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range inv.Hosts {
		fmt.Println(host.Name, host.Address.Origin, host.Spec.BootMACAddress, len(host.Errors))
	}
	for _, problem := range inv.Problems {
		fmt.Println(problem)
	}
	// Output:
	// r1-01 https://192.0.2.1 00:00:5e:00:53:11 1
	// hosts.yaml:8: error: Host "r1-01": spec: unknown field "onlin"; did you mean "online"?
}
