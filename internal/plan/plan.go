// Package plan decides what happens next to each host. It is pure: a decision follows from what
// Git, Ironic, the BMC and the journal say now, and holds at most one step. A step that would
// destroy contents is decided only under a grant, and a preview runs the same decisions.
//
// A round is Match, then Decide for each host, then Admit. Begin and Finish record a step
// before it is sent and after.
package plan

import (
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// Policy is the part of the agent's configuration that decisions obey.
type Policy struct {
	Site       string
	DriverInfo map[string]any

	AtOnce, WipesPerHour, Attempts, Logins int
	Backoff                                time.Duration
	// Overdue replaces the default deadlines, by provision state.
	Overdue map[string]time.Duration
	// DistrustNew gives a machine that was never seen unknown contents even when it is off.
	DistrustNew bool
	// GrantLifetime is how long a grant lasts with nothing waiting on it.
	GrantLifetime time.Duration
	// StopsPerChange is how many running hosts may be switched off or abandoned without a grant.
	// Nil is no limit.
	StopsPerChange *int

	Canary, MaxFailures int
	PerLabel            []LabelLimit
	Windows             []Window
	// Drain and Health say which hooks are configured.
	Drain, Health bool
}

// LabelLimit caps the hosts that are down for each value of a label, or for one Value.
type LabelLimit struct {
	Label, Value string
	AtOnce       int
}

// Window is a recurring time in which hosts may be taken out of service.
type Window interface {
	Open(now time.Time) bool
	Next(now time.Time) time.Time
}

// Site is what the decisions of one round share.
type Site struct {
	Policy
	// Now is no later than the reading of Ironic.
	Now          time.Time
	Capabilities nodespec.Capabilities
	Commit       string
	Epoch        int
	// Repository tells this site's tags from those of a copy of its repository.
	Repository string
	Offers     Offers
	// Lapsed holds the grants that outlasted their lifetime while no host was declared for them.
	Lapsed map[string]bool
	// Idle is set where no step will be sent, so that no check may write either.
	Idle bool
	// Unasked is set where no question will be answered, so that decisions do without.
	Unasked bool
	// Unparsed holds the files that could not be parsed, and Frozen names one of them that may
	// declare hosts.
	Unparsed map[string]bool
	Frozen   string

	// Unresolved is set by Match to the names of BMCs that some host waits to have looked up.
	Unresolved   []string
	tooManyStops bool
	// unclaimed is set while no node names the site's repository, as after release 1.
	unclaimed bool
	// selfParent names a node that shows Ironic to spoil each node that is patched.
	selfParent string
}

// Situation is everything that is known of one host, or of a node or record that none declares.
type Situation struct {
	*Site
	// Key is the record's place in the journal.
	Key    string
	Host   *inventory.Host
	Node   *drift.Node
	Record journal.Record
	Inputs
	// Conflict is what stands between this host and another node or host.
	Conflict *Cause
	// Leaving marks a host that another shard now selects.
	Leaving bool
	// Sending is set while this process has a step out, and until the node has been read again.
	Sending bool

	// seenBefore marks a machine that has a record under another key.
	seenBefore bool
	// nameHeld marks a rename that waits for another of our nodes to give the name up, and
	// nameWanted a node that must do so.
	nameHeld, nameWanted bool
	// machineOf names the other host whose machine answers at this one's address.
	machineOf string
	// children names the nodes that Ironic powers off along with this one.
	children []string
	// supposed are the grants that a preview goes on as if it had.
	supposed  []string
	questions []Question
	consulted [topics]bool

	// image is the host's, once worked out.
	image  *journal.Image
	tag    *journal.Tag
	tagErr error
	// loginRefused is set when Ironic has just been seen to fail a login.
	loginRefused bool
}

// Inputs is what was read for a host from outside Git and Ironic.
type Inputs struct {
	// Machine is nil for a BMC that is no Redfish one, or that could not be read.
	Machine *drift.Machine
	// Unreadable says why the BMC or its credentials could not be read.
	Unreadable *Cause
	// Awaited is set while a reading is under way and Machine is missing or outdated.
	Awaited bool
	// LoginsSpent is set while the account that Ironic uses must not be tried.
	LoginsSpent bool

	Secrets Secrets
	Image   ImageCheck
	Answers map[Topic]Answer
	// Earlier holds the commits since the last one that was journaled, that one first, if some were skipped.
	Earlier []Version
}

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
	// RamdiskLacks is set when that is the ramdisk's network, which cleaning and inspection need too.
	RamdiskLacks bool
}

// ImageCheck is what is known of the host's image.
type ImageCheck struct {
	// Due is set while it has not been looked for lately. Otherwise DueAt is when it will be.
	Due   bool
	DueAt time.Time
	// Forbidden and Unreachable hold the cause, if there is one.
	Forbidden, Unreachable string
}

// Cause is a reason with its particulars.
type Cause struct {
	Reason  Reason
	Message string
}

// Decision is what follows from a Situation.
type Decision struct {
	// Record replaces the host's record, whether or not the step is taken.
	Record journal.Record

	// Reason is empty for a host in sync.
	Reason  Reason
	Message string
	// Remedy and Verdict are the reason's own, unless the decision has better ones.
	Remedy  string
	Verdict drift.Verdict
	Since   time.Time

	// Step may be sent now. Withheld is the step that comes once the reason has gone.
	Step, Withheld *Step
	// Wake is when time alone changes the decision.
	Wake time.Time
	// Moving is set while Ironic is at work on the node.
	Moving bool
	// Keen asks for the node to be read often, since what is to be seen does not last.
	Keen bool
	// CheckImage asks for the image to be looked for.
	CheckImage bool
	Questions  []Question
	// LoginRefused counts against the account's budget.
	LoginRefused bool

	// Grant is the one that Withheld needs. Offer is one that would allow a reimage that no
	// change of image asks for.
	Grant, Offer *inventory.Grant
	Edit         *drift.Edit
}

func (s *Situation) spec() *inventory.Spec { return &s.Host.Spec }

// declared reports whether there is a host whose spec can be relied on.
func (s *Situation) declared() bool { return s.Host != nil && len(s.Host.Errors) == 0 && !s.Leaving }

func (s *Situation) ours() bool { return s.tag != nil && s.tag.Site == s.Policy.Site }

func (s *Situation) rendering() nodespec.Input {
	return nodespec.Input{
		Host: s.Host, Node: s.Node, Capabilities: s.Capabilities, DriverInfo: s.DriverInfo,
		Username: s.Secrets.Username, NetworkData: s.Secrets.RamdiskNetwork,
	}
}

// witness returns the machine, unless the reading is outdated.
func (s *Situation) witness() *drift.Machine {
	if s.Awaited {
		return nil
	}
	return s.Machine
}

// power is "on", "off" or empty. The BMC knows better than Ironic.
func (s *Situation) power() string {
	if s.Machine != nil {
		return s.Machine.Power()
	}
	return s.Node.Power()
}
