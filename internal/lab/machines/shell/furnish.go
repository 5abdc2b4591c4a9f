//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/metalsync/metalsync/internal/lab/machines"
)

const profile = `---
apiVersion: metalsync/v1
kind: Profile
metadata: {name: image-%s}
spec:
  image: {url: %q, format: %s, checksum: %q}
`

const template = `apiVersion: metalsync/v1
kind: Template
metadata: {name: hello}
spec:
  text: |
    #cloud-config
    fqdn: {{ .Name }}.example.com
`

// The guest gets the address that its machine's ramdisk takes, so no two clash.
const host = `apiVersion: metalsync/v1
kind: Host
metadata: {name: %[1]s}
spec:
  profile: image-a
  bmc: {address: %[2]q, credentialsName: %[3]s}
  bootMACAddress: %[4]q
  online: true
  userData: {template: hello}
  network:
    ethernets: {eth0: {macAddress: %[4]q, addresses: [%[5]s/24], gateway: 192.0.2.1}}
  # The first cleaning would erase the data disk too.
  automatedCleaningMode: disabled
`

// furnish makes the machines, and a site that declares them.
func furnish(lab *machines.Lab, dir, binary string, count int) (machines.Site, error) {
	site, err := lab.NewSite("lab", dir)
	if err != nil {
		return site, err
	}
	var profiles string
	for _, name := range []string{"a", "b", "c"} {
		image := lab.Guests[name]
		profiles += fmt.Sprintf(profile, name, image.URL, image.Format, image.Checksum)
	}
	for range count {
		m, err := lab.Add(machines.Spec{})
		if err == nil {
			err = site.Write(machines.Checkout+"/hosts/"+m.Name+".yaml", fmt.Sprintf(host, m.Name, m.Address, machines.Credentials, m.MAC, m.IP))
		}
		if err != nil {
			return site, err
		}
	}
	return site, errors.Join(
		site.Write(machines.Checkout+"/hosts/profiles.yaml", profiles),
		site.Write(machines.Checkout+"/hosts/user-data.yaml", template),
		site.Commit("Declare the lab's machines"),
		linkCommands(site.Path("bin"), binary),
		os.Symlink(lab.Ironic.LogPath(), site.Path("ironic.log")),
	)
}

func linkCommands(dir, binary string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	err = errors.Join(os.Mkdir(dir, 0o700), os.Symlink(binary, filepath.Join(dir, "metalsync")))
	for name := range commands {
		err = errors.Join(err, os.Symlink(self, filepath.Join(dir, name)))
	}
	return err
}
