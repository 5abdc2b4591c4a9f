package disks

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// Scope is how much can be lost. Each includes those before it. The journal stores the numbers.
type Scope int

// The scopes.
const (
	// Nothing changes only Ironic's records, or starts a machine.
	Nothing Scope = iota
	// Restart takes a deployed system down, and leaves it able to start again. Limits govern it.
	Restart
	// Stop is a Restart for which the site asks a grant. No request costs it by itself.
	Stop
	// Interruption resets a machine on which Ironic knows of no system.
	Interruption
	// System ends the system for good, and frees the disk that it is known to be on.
	System
	// OneDisk writes the disk that Cost.Disk names.
	OneDisk
	// AnyDisk writes whichever disk the ramdisk chooses.
	AnyDisk
	EveryDisk
)

// Cost is the most that a request can lose.
type Cost struct {
	Scope Scope `json:"scope"`
	// Disk is the root disk of a deployment, as DiskOf names it.
	Disk string `json:"disk,omitempty"`
	// Spares is the node's skip_block_devices, as JSON, where the ramdisk will honour it.
	Spares string `json:"spares,omitempty"`
	// Deployed marks a request that ends a deployment which Ironic has finished.
	Deployed bool `json:"deployed,omitempty"`
	// Sanitises marks a cleaning that we ask to leave nothing to recover. Even empty disks have that to lose.
	Sanitises bool `json:"sanitises,omitempty"`
}

// Request is what will be sent to Ironic.
type Request struct {
	Action drift.Action
	// Verb is the target of a provision or power request, and Steps go with it.
	Verb  string
	Steps []nodespec.Step
}

// onRecords are the actions without a verb that leave the machine alone, and the hooks, for which the site answers.
var onRecords = []drift.Action{
	drift.Enrol, drift.Update, drift.AddPort, drift.UpdatePort, drift.RemovePort, drift.SetTraits, drift.SetRAID, drift.SetMaintenance,
	drift.ClearMaintenance, drift.CheckBMC, drift.Delete, drift.Release, drift.Drain, drift.CheckHealth, drift.Recover,
	drift.AddPortGroup, drift.UpdatePortGroup, drift.RemovePortGroup,
}

// CostOf works out what a request costs on a node. Whatever is not known to be harmless costs every
// disk. The node is nil before enrolment.
func CostOf(r Request, node *drift.Node) Cost {
	if r.Verb == "" && slices.Contains(onRecords, r.Action) {
		return Cost{}
	}
	if node == nil {
		return Cost{Scope: EveryDisk}
	}
	cost := Cost{Scope: verbScope(r, node), Spares: nodespec.Text(node.Properties["skip_block_devices"])}
	if r.Verb == "active" && cost.Scope > System {
		if cost.Disk = DiskOf(RootDevice(node)); cost.Disk != "" && cost.Scope == AnyDisk {
			cost.Scope = OneDisk
		}
	}
	for _, step := range r.Steps {
		name := step.Interface + "." + step.Step
		if !harmless(step) && (r.Verb != "active" || !slices.Contains(writesRootDisk, name)) {
			cost.Scope, cost.Sanitises = EveryDisk, cost.Sanitises || r.Verb == "clean" && name == FullErase
			if name != MetadataErase && name != FullErase {
				cost.Spares = ""
			}
		}
	}
	if cost.Scope < OneDisk || cost.Spares == "[]" {
		cost.Spares = ""
	}
	if HoldsSystem(node.ProvisionState) {
		cost.Deployed = cost.Scope >= System
		if cost.Scope == Interruption {
			cost.Scope = Restart
		}
	}
	return cost
}

func verbScope(r Request, node *drift.Node) Scope {
	cleans := node.AutomatedClean == nil || *node.AutomatedClean
	switch r.Verb {
	case "manage", "power on":
		return Nothing
	case "power off", "soft power off", "rebooting", "soft rebooting", "abort", "clean", "service", "rescue", "unrescue":
		return Interruption
	case "inspect":
		if slices.Contains([]string{"redfish", "idrac-redfish", "ilo"}, node.Interfaces["inspect"]) {
			return Nothing
		}
		return Interruption
	case "adopt":
		// Ironic resets a machine to give it the secure boot that its node asks for.
		if strings.Contains(nodespec.Text(node.InstanceInfo["capabilities"]), "secure_boot") {
			return Interruption
		}
		return Nothing
	case "provide":
		if !cleans {
			return Nothing
		}
	case "deleted":
		if !cleans {
			return System
		}
	case "active":
		return deployScope(node)
	case "":
		if r.Action == drift.SetSecureBoot || r.Action == drift.EjectMedia {
			return Interruption
		}
	}
	return EveryDisk
}

func deployScope(node *drift.Node) Scope {
	switch traits, _ := node.InstanceInfo["traits"].([]any); {
	case len(traits) > 0:
		// Each may name a deploy template, with steps that we do not see.
		return EveryDisk
	case node.Interfaces["deploy"] == "ramdisk":
		return System
	case slices.Contains([]string{"direct", "custom-agent", "bootc", "autodetect"}, node.Interfaces["deploy"]):
		return AnyDisk
	}
	return EveryDisk
}

// writesRootDisk are the deploy steps that write the disk which the hints choose, and no other.
var writesRootDisk = []string{"deploy.write_image", "deploy.prepare_instance_boot", "deploy.install_coreos"}

func harmless(step nodespec.Step) bool {
	switch step.Interface + "." + step.Step {
	case "bios.apply_configuration", "bios.factory_reset", "firmware.update", "management.update_firmware",
		"management.clear_job_queue", "management.reset_idrac", "management.known_good_state":
		return true
	case "deploy.inject_files":
		// It writes to the root disk, unless it is given a device.
		return !strings.Contains(nodespec.Text(step.Args), "/dev/")
	}
	// Ironic runs these itself, on whatever interface they are named.
	return slices.Contains([]string{"wait", "hold", "power_on", "power_off", "reboot"}, step.Step)
}

// HoldsSystem reports whether a node in a provision state has a finished deployment.
func HoldsSystem(state string) bool {
	return state == "active" || strings.HasPrefix(state, "servic") || strings.Contains(state, "rescu")
}

// RootDevice returns the hints that a deployment of the node would go by.
func RootDevice(node *drift.Node) map[string]any {
	hints, _ := node.InstanceInfo["root_device"].(map[string]any)
	if len(hints) == 0 {
		hints, _ = node.Properties["root_device"].(map[string]any)
	}
	return hints
}

// DiskOf names the one disk that hints can match, such as "serial S4EV", or returns "". A name, a
// path or a size may lead to another disk at the next boot.
func DiskOf(hints map[string]any) string {
	for _, key := range []string{"serial", "wwn_with_extension", "wwn"} {
		value, _ := hints[key].(string)
		value = strings.TrimPrefix(value, "s== ")
		operator := strings.IndexAny(value, "<>=!") == 0 || strings.IndexAny(value, "<>=!") == 1 && value[0] == 's'
		// The volumes of one RAID controller share the first half of a long WWN.
		halved := key == "wwn" && strings.HasPrefix(value, "0x6") && len(value) <= len("0x")+16
		if value != "" && !operator && !halved {
			return key + " " + value
		}
	}
	return ""
}

// covers reports whether whoever accepts one cost accepts another.
func (c Cost) covers(other Cost) bool {
	switch {
	case other.Scope > System && c.Spares != "" && c.Spares != other.Spares, other.Sanitises && !c.Sanitises:
		return false
	case c.Scope == OneDisk && other.Scope == OneDisk:
		return c.Disk == other.Disk
	}
	return c.Scope >= other.Scope
}

// And returns a cost that covers both.
func (c Cost) And(other Cost) Cost {
	both := c
	if other.covers(c) && !c.covers(other) {
		both = other
	} else if !c.covers(other) {
		both = Cost{Scope: max(c.Scope, other.Scope, AnyDisk)}
	}
	both.Deployed, both.Sanitises = c.Deployed || other.Deployed, c.Sanitises || other.Sanitises
	return both
}

// DescribeSpares words a Cost.Spares.
func DescribeSpares(spares string) string { return "what skip_block_devices names (" + spares + ")" }
