// Package annotation names the annotations through which a BareMetalHost sets fields of ours and
// stays valid for Kubernetes. Reading and editing share its one table.
package annotation

import (
	"maps"
	"slices"
)

// Prefix begins each annotation.
const Prefix = "metalsync.io/"

// fields holds dotted paths below spec, by the name that follows Prefix.
var fields = map[string]string{
	"take-over": "takeOver", "state": "state", "retry": "retry", "reason": "reason", "reboot": "reboot",
	"reinspect": "reinspect", "reimage": "reimage", "expect-serial": "expect.serial", "expect-uuid": "expect.uuid",
	"erase": "erase", "burn-in-cpu": "burnIn.cpu", "burn-in-memory": "burnIn.memory",
	"deploy-interface":   "ironic.interfaces.deploy",
	"expect-service-tag": "expect.serviceTag",
	"rescue-credentials": "rescue.credentialsName",
}

// Names lists the names that may follow Prefix, sorted.
func Names() []string { return slices.Sorted(maps.Keys(fields)) }

// Field returns the dotted path that a name sets, or "".
func Field(name string) string { return fields[name] }

// For returns the whole annotation that sets a dotted path, if there is one.
func For(field string) (string, bool) {
	for name, sets := range fields {
		if sets == field {
			return Prefix + name, true
		}
	}
	return "", false
}
