// Package facts holds what Git, Ironic, the BMC and the journal say of one host. The match stage
// gathers it, and each later stage is handed a copy, so none can change what another sees.
package facts

import (
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// Facts is everything that is known of one host, or of a node or record that no host declares.
type Facts struct {
	*Site
	// Key is the record's place in the journal.
	Key string
	// Host and Node may each be nil.
	Host *inventory.Host
	Node *drift.Node
	// Tag is the node's, or nil. TagErr says why it could not be read.
	Tag    *journal.Tag
	TagErr error
	Record journal.Record
	Inputs
	Neighbours

	// Leaving marks a host that another shard now selects.
	Leaving bool
	// Sending is set while this process has a step out, and until the node has been read again.
	Sending bool
	// CanaryOf names the changes whose other hosts wait for this one to soak or be promoted.
	CanaryOf []string
	// Supposed are the grants that a forecast goes on as if it had.
	Supposed []string
	// Named saves working out WantedImage, which takes a digest. It may be nil.
	Named *journal.Image
	Asked Asked
	// written is the host as Git has it, while Host is taken as pooled.
	written *inventory.Host
	digests *digests
}

// Inputs is what was read for a host from outside Git and Ironic.
type Inputs struct {
	// Machine is nil for a BMC that is no Redfish one, or that could not be read.
	Machine *drift.Machine
	// Unreadable says why the BMC or its credentials could not be read.
	Unreadable *reason.Status
	// OldTLS says that the cause is a handshake which only Ironic may be able to make.
	OldTLS bool
	// Awaited is set while a reading is under way and Machine is missing or outdated.
	Awaited bool
	// LoginsSpent is set while the account that Ironic uses must not be tried.
	LoginsSpent bool

	// Parts sums up this agent's last reading of the machine's parts. It is nil if it has made none.
	Parts *journal.Parts

	Secrets Secrets
	Image   ImageCheck
	Answers map[Topic]Answer
	// Earlier holds the commits since the last one that was journaled, that one first, if some were skipped.
	Earlier []Version
	// Forgotten holds the requests that the host had in commits from before the journal was rebuilt.
	Forgotten []Requests
}

// Requests are the tokens by which a host asks for something once.
type Requests struct{ Reboot, Reinspect string }

// Secrets describes a host's secrets without holding any.
type Secrets struct {
	// Username and Version are those of the BMC credentials. Both are empty when unknown.
	Username, Version string
	// Versions is keyed by field, such as "userData". One that is missing is not compared.
	Versions map[string]string
	// RamdiskNetwork is the content of preprovisioningNetworkDataName.
	RamdiskNetwork map[string]any
	// Missing says which secret of a deployment could not be read.
	Missing string
	// RescueMissing says why the password of a rescue could not be read.
	RescueMissing string
	// RamdiskLacks is set when that is the ramdisk's network, which cleaning and inspection need too.
	RamdiskLacks bool
	// RamdiskUnused and NetworkUnused say that the ramdisk's or the config drive's network secret has
	// only keys that are not read.
	RamdiskUnused, NetworkUnused string
}

// ImageCheck is what is known of the host's image.
type ImageCheck struct {
	// Due is set while it has not been looked for lately. Otherwise DueAt is when it will be.
	Due   bool
	DueAt time.Time
	// Forbidden and Unreachable hold the cause, if there is one.
	Forbidden, Unreachable string
}

// Version is a host and the grants as an earlier commit declared them. Host is nil if it had none.
type Version struct {
	Host   *inventory.Host
	Offers Offers
}

// Neighbours is what the rest of the fleet means for one host.
type Neighbours struct {
	// Conflict is what stands between this host and another node or host.
	Conflict *reason.Status
	// Rival is a digest of someone else's node that may drive the machine.
	Rival string
	// SeenBefore marks a machine that another record or node may be for.
	SeenBefore bool
	// NameHeld marks a rename that waits for another of our nodes to give the name up, and
	// NameWanted a node that must do so.
	NameHeld, NameWanted bool
	// MachineOf names the other host whose machine answers at this one's address.
	MachineOf string
	// Children names the nodes that Ironic powers off along with this one.
	Children []string
}

// Refresh begins a decision: it reads the node's tag, and drops the questions of the last one.
func (f *Facts) Refresh() {
	f.Tag, f.TagErr, f.Asked.Questions = nil, nil, nil
	if f.Node != nil {
		f.Tag, f.TagErr = journal.ReadTag(f.Node)
	}
	assumeTenants(f)
}

// Spec is the host's.
func (f *Facts) Spec() *inventory.Spec { return &f.Host.Spec }

// Declared reports whether there is a host of this site whose spec can be relied on.
func (f *Facts) Declared() bool { return f.Host != nil && len(f.Host.Errors) == 0 && !f.Leaving }

// Uncontested returns the facts as they would be if no other host claimed the machine. Nothing is
// done for such a host, but what it asks for still counts.
func (f Facts) Uncontested() *Facts {
	if f.Host != nil && f.Host.Contested {
		f.Host, f.Unreadable = new(*f.Host), &reason.Status{Reason: drift.ReasonInvalidHost}
		f.Host.Errors = nil
	}
	return &f
}

// Removed reports whether no host is declared, and not just because its file cannot be parsed.
func (f *Facts) Removed() bool { return f.Host == nil && !f.Unparsed[f.Record.File] }

// Deployable reports whether the host asks for a deployment of ours.
func (f *Facts) Deployable() bool { return hostfield.Deployable(f.Spec()) }

// OnHold reports whether a person has paused the host.
func (f *Facts) OnHold() bool {
	return f.Host != nil && f.Spec().Hold != nil && (f.Spec().Hold.Until.IsZero() || f.Now.Before(f.Spec().Hold.Until))
}

// Ours reports whether the node has this site's tag.
func (f *Facts) Ours() bool { return f.Tag != nil && f.Tag.Site == f.Policy.Site }

// State is the row of the node's provision state.
func (f *Facts) State() provision.State { return provision.Of(f.Node) }

// HoldsSystem reports whether the node has a finished deployment.
func (f *Facts) HoldsSystem() bool { return f.State().Phase.HoldsSystem() }

// Contents is what the disks are known to hold.
func (f *Facts) Contents() disks.Contents { return f.Record.Disks.Contents() }

// InService reports whether someone may depend on what the machine runs.
func (f *Facts) InService() bool { return f.HoldsSystem() || f.Contents().InUse }

// Unread reports whether a reading of the machine has failed or is still to come.
func (f *Facts) Unread() bool { return f.Awaited || f.Unreadable != nil }

// Witnessed reports whether the host has a BMC that is to confirm what Ironic says.
func (f *Facts) Witnessed() bool {
	return f.Host.Address.Redfish() && (!f.OldTLS || f.Unreadable != nil)
}

// FreshPower is what the BMC says: "on", "off", or empty if the reading is missing or outdated.
func (f *Facts) FreshPower() string {
	if f.Awaited {
		return ""
	}
	return f.Machine.Power()
}

// Power is "on", "off" or empty. The BMC knows better than Ironic.
func (f *Facts) Power() string {
	if f.Machine != nil {
		return f.Machine.Power()
	}
	return f.Node.Power()
}

// WantsStop reports whether a running host of ours is to be switched off, rescued or abandoned.
func (f *Facts) WantsStop() bool {
	if !f.Declared() || !f.Record.Node.Owned || !f.HoldsSystem() && f.Record.Node.Presence != journal.LostRunning || f.Power() == "off" {
		return false
	}
	spec := f.Spec()
	return spec.State == inventory.Abandoned || spec.State == inventory.Active && drift.WantedPower(spec) == "off" || f.WantsRescue() && !f.InRescue()
}

// WantedImage is the declared image, as the journal keeps it.
func (f *Facts) WantedImage() journal.Image {
	if f.Named != nil {
		return *f.Named
	}
	return journal.ImageOf(f.Spec().Image, f.Spec().CustomDeploy)
}

// RunsWantedImage reports whether the deployment is known to be of the declared image.
func (f *Facts) RunsWantedImage() bool {
	deployment := f.Contents().Deployment
	return deployment != nil && deployment.Image.Same(f.WantedImage())
}

// Rendering is what the host's node fields are worked out from.
func (f *Facts) Rendering() nodespec.Input {
	in := nodespec.Input{
		Host: f.Host, Node: f.Node, Capabilities: f.Capabilities, DriverInfo: f.SiteDriverInfo(),
		Username: f.Secrets.Username, NetworkData: f.Secrets.RamdiskNetwork,
	}
	if f.Tag != nil && f.Node != nil {
		in.Leased = f.Tag.Lessee
	}
	return in
}

// May reports whether this Ironic has a request, and lets our login make it of the node.
func (f *Facts) May(rule nodespec.Rule, sinceMicroversion int) bool {
	return f.Node != nil && f.Capabilities.Microversion >= sinceMicroversion && f.Capabilities.Access.May(rule, f.Node)
}

// AttemptsSpent reports whether a stage has failed as often as the policy allows.
func (f *Facts) AttemptsSpent(stage drift.Reason) bool {
	return f.Record.Trouble.Failures[stage] >= f.Attempts
}
