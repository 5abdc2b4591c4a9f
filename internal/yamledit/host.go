package yamledit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/annotation"
)

// booleans are the fields of a spec that must not be quoted.
var booleans = []string{
	"online", "takeOver", "externallyProvisioned", "disablePowerOff",
	"bmc.disableCertificateVerification", "rootDeviceHints.rotational", "hold.maintenance",
}

// SetHost sets dotted paths below spec in the Host or BareMetalHost that holds line. Fields that
// are booleans take "true" or "false". On a BareMetalHost, the fields that have an annotation of
// ours, such as expect.serial and takeOver, are set there.
//
// Lines count from one, and an edit may add some: edit several documents of one file from the last
// to the first. Each value costs two more readings of the file.
func SetHost(data []byte, line int, set map[string]string) ([]byte, error) {
	return edit(data, line, func(kind string) ([]setting, error) {
		if kind != "Host" && kind != "BareMetalHost" {
			return nil, errors.New("this is not a Host or a BareMetalHost")
		}
		var values []setting
		for _, path := range slices.Sorted(maps.Keys(set)) {
			v := setting{path: strings.Split("spec."+path, "."), text: set[path], boolean: slices.Contains(booleans, path)}
			if v.boolean && v.text != "true" && v.text != "false" {
				return nil, fmt.Errorf("%s takes true or false", path)
			}
			if name, ok := annotation.For(path); ok && kind == "BareMetalHost" {
				v = setting{path: []string{"metadata", "annotations", name}, text: v.text}
			}
			values = append(values, v)
		}
		return values, nil
	})
}
