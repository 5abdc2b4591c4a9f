package yamledit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// annotations stand in for the fields that a BareMetalHost's schema would refuse.
var annotations = map[string]string{
	"expect.serial": "metalsync.io/expect-serial",
	"expect.uuid":   "metalsync.io/expect-uuid",
	"takeOver":      "metalsync.io/take-over",
	"state":         "metalsync.io/state",
	"reason":        "metalsync.io/reason",
	"retry":         "metalsync.io/retry",
	"reboot":        "metalsync.io/reboot",
	"reinspect":     "metalsync.io/reinspect",
	"reimage":       "metalsync.io/reimage",
}

// booleans are the fields of a spec that must not be quoted.
var booleans = []string{
	"online", "takeOver", "externallyProvisioned", "disablePowerOff",
	"bmc.disableCertificateVerification", "rootDeviceHints.rotational", "hold.maintenance",
}

// SetHost is Set for a Host or a BareMetalHost, with dotted paths below spec. Fields that are
// booleans take "true" or "false". On a BareMetalHost, the fields that have an annotation of
// ours, such as expect.serial and takeOver, are set there.
func SetHost(data []byte, line int, set map[string]string) ([]byte, error) {
	return edit(data, line, func(kind string) ([]Value, error) {
		if kind != "Host" && kind != "BareMetalHost" {
			return nil, errors.New("this is not a Host or a BareMetalHost")
		}
		var values []Value
		for _, path := range slices.Sorted(maps.Keys(set)) {
			v := Value{Path: strings.Split("spec."+path, "."), Text: set[path], boolean: slices.Contains(booleans, path)}
			if v.boolean && v.Text != "true" && v.Text != "false" {
				return nil, fmt.Errorf("%s takes true or false", path)
			}
			if name, ok := annotations[path]; ok && kind == "BareMetalHost" {
				v = Value{Path: []string{"metadata", "annotations", name}, Text: v.Text}
			}
			values = append(values, v)
		}
		return values, nil
	})
}
