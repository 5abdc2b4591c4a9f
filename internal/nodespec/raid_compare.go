package nodespec

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
)

const rootVolume = "is_root_volume"

// IsTargetOf reports whether a node's target_raid_config asks for just these volumes.
func (r *RAID) IsTargetOf(node *drift.Node) bool {
	return Text(volumesIn(r.Target)) == Text(volumesIn(node.TargetRAIDConfig))
}

// WasBuiltOn reports whether Ironic has built these volumes on a node. Which one is the root is left
// aside, since that follows the hints of the day and makes no other volumes.
func (r *RAID) WasBuiltOn(node *drift.Node) bool {
	want, have := volumesIn(r.Target), volumesIn(node.TargetRAIDConfig)
	for _, volume := range slices.Concat(want, have) {
		delete(volume, rootVolume)
	}
	return Text(want) == Text(have) && (len(want) == 0 || len(node.RAIDConfig) > 0)
}

// HasSoftwareRAID reports whether Ironic has built software volumes on a node, which may be nil.
func HasSoftwareRAID(node *drift.Node) bool {
	return node != nil && slices.ContainsFunc(volumesIn(node.RAIDConfig), func(volume map[string]any) bool { return volume["controller"] == "software" })
}

// volumesIn copies the logical disks of a configuration, without the values that only say "not set".
func volumesIn(config map[string]any) (volumes []map[string]any) {
	if json.Unmarshal([]byte(Text(config["logical_disks"])), &volumes) != nil || len(volumes) == 0 {
		return nil
	}
	for _, volume := range volumes {
		if Text(volume["size_gb"]) == "0" {
			volume["size_gb"] = "MAX"
		}
		maps.DeleteFunc(volume, func(_ string, value any) bool {
			return slices.Contains([]string{"", "false", "0", "[]"}, Text(value)) && value != "0"
		})
	}
	return volumes
}
