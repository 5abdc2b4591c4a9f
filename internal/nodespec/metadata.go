package nodespec

import (
	"cmp"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// MetaData returns the keys that a config drive has unless the host's own replace them.
func MetaData(host *inventory.Host, node *drift.Node) map[string]any {
	name := strings.TrimPrefix(host.Name, host.Namespace+"~")
	meta := map[string]any{"uuid": node.UUID, "name": name, "local-hostname": name, "local_hostname": name}
	if host.Metal3 == nil {
		meta["hostname"] = name
		return meta
	}
	// Metal3 sends no hostname, which cloud-init would prefer to a local-hostname of the host's own.
	namespace := host.Namespace
	if applied, named := strings.CutSuffix(node.Name, "~"+name); named && namespace == "" {
		namespace = applied
	}
	meta["uuid"] = cmp.Or(node.InstanceUUID, host.Metal3.UID, node.UUID)
	meta["metal3-name"], meta["metal3-namespace"] = name, cmp.Or(namespace, "default")
	return meta
}
