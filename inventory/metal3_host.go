package inventory

import (
	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// Metal3 is what it means for a host that a BareMetalHost declares it, beyond its Spec.
type Metal3 struct {
	// UID is metadata.uid, which only a manifest that was saved from a cluster has.
	UID string
	// Spare is set when the host asks neither for contents nor for a state.
	Spare bool
	// DefaultRoot is the disk that Metal3 writes to for want of rootDeviceHints, or empty.
	DefaultRoot string
	// BIOS and Firmware say when those of a running host may be changed.
	BIOS, Firmware UpdatePolicy
}

// UpdatePolicy says when a running host's settings may be changed. Empty is at once.
type UpdatePolicy string

// The policies of a HostUpdatePolicy.
const (
	OnPreparing UpdatePolicy = "onPreparing"
	OnReboot    UpdatePolicy = "onReboot"
)

const kindUpdatePolicy = "HostUpdatePolicy"

// metal3Layer is what a document of Metal3's says that no field of Spec holds.
type metal3Layer struct {
	uid string
	// noDefaultRoot is set by the hardware profile "empty".
	noDefaultRoot  bool
	bios, firmware UpdatePolicy
}

func (r *reader) bareMetalHost(root, spec *yaml.Node) {
	r.spec(spec)
	r.annotations(root)
	r.current.metal3.uid, _ = parseUUID(yamldoc.Scalar(root, "metadata", "uid"))
	r.current.metal3.noDefaultRoot = yamldoc.Scalar(root, "spec", "hardwareProfile") == "empty"
}

func (r *reader) updatePolicy(node *yaml.Node) {
	var spec struct {
		FirmwareSettings UpdatePolicy `json:"firmwareSettings" enum:"onPreparing,onReboot"`
		FirmwareUpdates  UpdatePolicy `json:"firmwareUpdates" enum:"onPreparing,onReboot"`
	}
	r.decode(node, &spec, "spec")
	r.current.metal3.bios, r.current.metal3.firmware = spec.FirmwareSettings, spec.FirmwareUpdates
}

// describeMetal3 sets Host.Metal3, once the spec has its defaults.
func describeMetal3(c *checker) {
	own, s := c.own(), &c.Spec
	if own.kind != kindMetal3Host {
		return
	}
	c.Metal3 = &Metal3{UID: own.metal3.uid, Spare: s.State == Available && givenBy(c, "state") == nil}
	if s.RootDeviceHints == nil && !s.RAID.NamesRoot() && !own.metal3.noDefaultRoot {
		profile := "unknown"
		if c.Address.Scheme == "libvirt" {
			profile = "libvirt"
		}
		c.Metal3.DefaultRoot = hardwareProfiles[profile].value
	}
	var policy metal3Layer
	for _, l := range c.layers {
		if l.kind == kindUpdatePolicy {
			policy = l.metal3
		}
	}
	c.Metal3.BIOS = policyFor(c, "bios", kindSettings, policy.bios)
	c.Metal3.Firmware = policyFor(c, "firmwareVersions", kindComponents, policy.firmware)
}

// policyFor holds to a policy only what a companion of Metal3's gives. Our own fields mean what they do in a Host.
func policyFor(c *checker, field, companion string, declared UpdatePolicy) UpdatePolicy {
	switch l := givenBy(c, field); {
	case l == nil || l.kind != companion:
		return ""
	case declared == OnReboot:
		return OnReboot
	}
	return OnPreparing
}

// givenBy returns the last document that gives a field, or nil.
func givenBy(c *checker, field string) (last *layer) {
	for _, l := range c.layers {
		if _, found := l.find(field); found {
			last = l
		}
	}
	return last
}

// NamesRoot reports whether a software volume is marked as the root. The RAID may be nil.
func (r *RAID) NamesRoot() bool {
	if r == nil {
		return false
	}
	for _, volume := range r.SoftwareRAIDVolumes {
		if volume.RootVolume {
			return true
		}
	}
	return false
}
