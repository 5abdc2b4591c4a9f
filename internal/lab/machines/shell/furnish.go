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

const host = `apiVersion: metalsync/v1
kind: Host
metadata: {name: %s}
spec:
  profile: image-a
  bmc: {address: %q, credentialsName: %s}
  bootMACAddress: %q
  online: true
  userData: {name: hello}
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
			err = site.Write(machines.Checkout+"/hosts/"+m.Name+".yaml", fmt.Sprintf(host, m.Name, m.Address, machines.Credentials, m.MAC))
		}
		if err != nil {
			return site, err
		}
	}
	return site, errors.Join(
		site.Write(machines.Checkout+"/hosts/profiles.yaml", profiles),
		site.Write("secrets/hello/userData", "Hello from Git\n"),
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
	return errors.Join(os.Mkdir(dir, 0o700), os.Symlink(self, filepath.Join(dir, disksCommand)), os.Symlink(binary, filepath.Join(dir, "metalsync")))
}
