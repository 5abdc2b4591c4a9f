package nodespec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// RamdiskImages are the keys of driver_info that name the ramdisk. Each is built for one architecture.
func RamdiskImages() []string { return []string{"deploy_iso", "deploy_kernel", "deploy_ramdisk"} }

// WithRamdisk returns the site's driver_info for one architecture. The images that it does not name must
// be absent, since Ironic prefers an ISO, even another architecture's, to a kernel.
func WithRamdisk(site map[string]any, ramdisk map[string]string) map[string]any {
	info := cloneOrMake(site)
	for _, key := range RamdiskImages() {
		info[key] = nil
	}
	for key, value := range ramdisk {
		info[key] = value
	}
	return info
}

// SharedRamdisk warns that the site's driver_info gives one ramdisk to several architectures, or returns "".
func SharedRamdisk(site map[string]any, architectures map[string]bool) string {
	keys := slices.DeleteFunc(RamdiskImages(), func(key string) bool { return site[key] == nil })
	if len(keys) == 0 || len(architectures) < 2 {
		return ""
	}
	return fmt.Sprintf("one ramdisk (%s in ironic.driverInfo) serves both %s, and can boot only one of them; give each its own in ironic.ramdisks",
		strings.Join(keys, ", "), strings.Join(slices.Sorted(maps.Keys(architectures)), " and "))
}

// ReplacedRamdisk words the images of a node's own that some changes replace or remove, or returns "".
func ReplacedRamdisk(node *drift.Node, changes []Change) string {
	var replaced []string
	for _, change := range changes {
		key, inInfo := strings.CutPrefix(change.Path, "/driver_info/")
		if old := node.DriverInfo[key]; inInfo && old != nil && slices.Contains(RamdiskImages(), key) {
			replaced = append(replaced, key+" "+Show(change.Path, old))
		}
	}
	return strings.Join(replaced, ", ")
}
