package drift

import (
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/inventory"
)

// Report is the result of a pass. Its lists are sorted, and it holds "since", never "ago",
// so a quiet fleet gives the same report every time.
type Report struct {
	Site string `json:"site"`
	// Commit is the inventory commit that was compared. It is empty for a local directory.
	Commit string `json:"commit,omitempty"`
	// Notices concern the whole site: it is paused, its journal was lost, a rollout has halted.
	Notices   []string            `json:"notices,omitempty"`
	Incidents []Incident          `json:"incidents,omitempty"`
	Problems  []inventory.Problem `json:"problems,omitempty"`
	// StaleGrants are in the inventory but authorise nothing, and can be removed.
	StaleGrants []StaleGrant `json:"staleGrants,omitempty"`
	// Ended keeps every host that was retired, abandoned or released, declared or not.
	Ended []Ending `json:"ended,omitempty"`
	// Rollouts are those that have halted, soak, or wait to be promoted.
	Rollouts []Rollout `json:"rollouts,omitempty"`
	// Pools counts the pooled hosts by resource class.
	Pools []Pool       `json:"pools,omitempty"`
	Hosts []HostReport `json:"hosts"`
}

// Host returns the first entry of that name, or nil. See Named.
func (r *Report) Host(name string) *HostReport {
	i, found := slices.BinarySearchFunc(r.Hosts, name, byName)
	if !found {
		return nil
	}
	return &r.Hosts[i]
}

// Named returns every entry of that name. An orphaned node may have the name of a host.
func (r *Report) Named(name string) []*HostReport {
	var entries []*HostReport
	first, _ := slices.BinarySearchFunc(r.Hosts, name, byName)
	for i := first; i < len(r.Hosts) && r.Hosts[i].Name == name; i++ {
		entries = append(entries, &r.Hosts[i])
	}
	return entries
}

func byName(h HostReport, name string) int { return strings.Compare(h.Name, name) }

// Settled reports whether every host is in sync or held, and every file could be read.
func (r *Report) Settled() bool {
	return !slices.ContainsFunc(r.Hosts, func(h HostReport) bool { return !h.Verdict.Settled() }) &&
		!slices.ContainsFunc(r.Problems, func(p inventory.Problem) bool { return p.Severity == inventory.Error })
}

// Verdict sums up one host.
type Verdict string

// The verdicts.
const (
	InSync  Verdict = "in-sync"
	Drifted Verdict = "drifted"
	Working Verdict = "working"
	Blocked Verdict = "blocked"
	Stuck   Verdict = "stuck"
	Unknown Verdict = "unknown"
	Held    Verdict = "held"
	Orphan  Verdict = "orphan"
)

// Verdicts lists every verdict, the most urgent first.
func Verdicts() []Verdict {
	return []Verdict{Stuck, Blocked, Unknown, Drifted, Orphan, Working, Held, InSync}
}

// Settled reports whether nothing remains to be done or decided.
func (v Verdict) Settled() bool { return v == InSync || v == Held }

// HostReport is one host, or one node that no host declares.
type HostReport struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Reason is a stable code with an entry in the runbook. It is empty for a host in sync.
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	Remedy   string    `json:"remedy,omitempty"`
	Findings []Finding `json:"findings"`
	// Steps lead to the goal, in order. For a host that waits for a grant they include the
	// steps that the grant would allow. For a stuck host the first is the next legal step.
	Steps   []Step       `json:"steps"`
	Node    *NodeSummary `json:"node,omitempty"`
	Machine *Machine     `json:"machine,omitempty"`

	File   string            `json:"file,omitempty"`
	Line   int               `json:"line,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// URL is the forge's page of that line, and Command a comment that would free the host. They are
	// set only for a host that can raise an alert.
	URL     string `json:"url,omitempty"`
	Command string `json:"command,omitempty"`
	// Wanted is what Git declares. It is nil for an orphan.
	Wanted *Wanted `json:"wanted,omitempty"`
	// Pool is set for a host that is pooled, or has yet to leave its pool.
	Pool *PoolMember `json:"pool,omitempty"`
	// Contents says in words what the disks are known to hold.
	Contents string `json:"contents,omitempty"`
	// Watched marks a node that we do not own, and Unverified a host with no Redfish witness.
	Watched    bool `json:"watched,omitempty"`
	Unverified bool `json:"unverified,omitempty"`
	WipeOwed   bool `json:"wipeOwed,omitempty"`
	// BMCError says why Machine is missing.
	BMCError string   `json:"bmcError,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// LastKnown stands in for a missing Machine, if the BMC has ever been read.
	LastKnown *LastKnown `json:"lastKnown,omitempty"`
	// FailedParts stay while the BMC cannot be read. BMCLog is what it logged of the trouble, the oldest first.
	FailedParts []HardwarePart `json:"failedParts,omitempty"`
	BMCLog      []LogEntry     `json:"bmcLog,omitempty"`
	// BMCVersion is the BMC's firmware at the last reading of the parts. Machine.Firmware has only what the host declares.
	BMCVersion string `json:"bmcVersion,omitempty"`
	// HoldCommand is a comment that would hold a host with a failed part.
	HoldCommand string `json:"holdCommand,omitempty"`
	// PartChanges come with Machine.Parts, the oldest first.
	PartChanges []PartChange `json:"partChanges,omitempty"`

	// Since is when the trouble or the wait began, by the agent's own clock.
	Since      time.Time `json:"since,omitzero"`
	Attempts   int       `json:"attempts,omitempty"`
	FirstError string    `json:"firstError,omitempty"`
	LastError  string    `json:"lastError,omitempty"`
	// Timeline is set only in the explanation of one host, if that is stuck or has failed.
	Timeline *Timeline `json:"timeline,omitempty"`
	// RetryAt is when a backoff ends.
	RetryAt time.Time `json:"retryAt,omitzero"`

	// Loses is set when Steps destroy contents, granted or not. It is AllDisks wherever a data disk
	// may go, and Loss then tells the cases apart.
	Loses Scope `json:"loses,omitempty"`
	Loss  Loss  `json:"loss,omitempty"`
	// Grant is the entry to commit, when the host waits for one.
	Grant *inventory.Grant `json:"grant,omitempty"`
	// Approval is that of the last grant that was spent on the machine, where a forge is configured.
	Approval *Approval `json:"approval,omitempty"`
	// Wave is the host's place in a rollout, from 1. Canary marks a host that others wait for.
	Wave   int  `json:"wave,omitempty"`
	Canary bool `json:"canary,omitempty"`
	// Edit would settle a finding, if a person agrees.
	Edit *Edit `json:"edit,omitempty"`
}

// Wanted is the Git column of a side-by-side view.
type Wanted struct {
	State string `json:"state"`
	// Power is "on", "off" or empty.
	Power   string `json:"power,omitempty"`
	Image   string `json:"image,omitempty"`
	BMC     string `json:"bmc,omitempty"`
	BootMAC string `json:"bootMAC,omitempty"`
	Serial  string `json:"serial,omitempty"`
}

// NodeSummary is the Ironic column of a side-by-side view.
type NodeSummary struct {
	UUID              string   `json:"uuid"`
	Name              string   `json:"name,omitempty"`
	ProvisionState    string   `json:"provisionState"`
	PowerState        string   `json:"powerState,omitempty"`
	Step              string   `json:"step,omitempty"`
	Image             string   `json:"image,omitempty"`
	BMC               string   `json:"bmc,omitempty"`
	MACs              []string `json:"macs,omitempty"`
	LockedBy          string   `json:"lockedBy,omitempty"`
	Maintenance       bool     `json:"maintenance,omitempty"`
	MaintenanceReason string   `json:"maintenanceReason,omitempty"`
	Fault             string   `json:"fault,omitempty"`
	Protected         bool     `json:"protected,omitempty"`
}

// Finding is one difference. A source that has no say in it is left empty.
type Finding struct {
	Code string `json:"code"`
	// Field tells findings of one code apart: a node field, a BIOS attribute, a component.
	Field  string `json:"field,omitempty"`
	Git    string `json:"git,omitempty"`
	Ironic string `json:"ironic,omitempty"`
	BMC    string `json:"bmc,omitempty"`
}

// Risk is what a step can cost.
type Risk string

// The risks.
const (
	Safe        Risk = "safe"
	Disruptive  Risk = "disruptive"
	Destructive Risk = "destructive"
)

// Scope says which disks lose their contents.
type Scope string

// The scopes.
const (
	RootDisk Scope = "root-disk"
	AllDisks Scope = "all-disks"
)

// Loss says which disks can be written, more exactly than a Scope.
type Loss string

// The losses. Each ends the running system.
const (
	// LosesSystem writes no disk.
	LosesSystem Loss = "running-system"
	// LosesRootDisk is the disk that holds the system, known by its serial or WWN.
	LosesRootDisk Loss = "root-disk"
	// LosesNamedDisk is the disk that the hints name by serial or WWN, whatever it holds.
	LosesNamedDisk Loss = "named-disk"
	// LosesAnyDisk is whichever disk the ramdisk chooses.
	LosesAnyDisk   Loss = "any-disk"
	LosesEveryDisk Loss = "every-disk"
)

// Action names a kind of step.
type Action string

// The actions.
const (
	Enrol            Action = "enrol"
	Update           Action = "update"
	AddPort          Action = "add-port"
	UpdatePort       Action = "update-port"
	RemovePort       Action = "remove-port"
	AddPortGroup     Action = "add-port-group"
	UpdatePortGroup  Action = "update-port-group"
	RemovePortGroup  Action = "remove-port-group"
	SetTraits        Action = "set-traits"
	SetRAID          Action = "set-raid"
	SetMaintenance   Action = "set-maintenance"
	ClearMaintenance Action = "clear-maintenance"
	CheckBMC         Action = "check-bmc"
	Manage           Action = "manage"
	Inspect          Action = "inspect"
	Provide          Action = "provide"
	Clean            Action = "clean"
	Deploy           Action = "deploy"
	Undeploy         Action = "undeploy"
	Adopt            Action = "adopt"
	Abort            Action = "abort"
	Service          Action = "service"
	Rescue           Action = "rescue"
	Unrescue         Action = "unrescue"
	PowerOn          Action = "power-on"
	PowerOff         Action = "power-off"
	ShutDown         Action = "shut-down"
	SoftReboot       Action = "soft-reboot"
	Reboot           Action = "reboot"
	SetSecureBoot    Action = "set-secure-boot"
	EjectMedia       Action = "eject-media"
	Delete           Action = "delete"
	Release          Action = "release"
	Drain            Action = "drain"
	CheckHealth      Action = "check-health"
	Recover          Action = "recover"
)

// Step is one write.
type Step struct {
	Action Action `json:"action"`
	Risk   Risk   `json:"risk"`
	Detail string `json:"detail,omitempty"`
}

// Incident is one cause shared by several hosts.
type Incident struct {
	// ID stays the same while the cause does.
	ID      string    `json:"id"`
	Verdict Verdict   `json:"verdict"`
	Reason  string    `json:"reason"`
	Cause   string    `json:"cause"`
	Remedy  string    `json:"remedy,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Hosts   []string  `json:"hosts"`
}

// StaleGrant is a grant that can be removed.
type StaleGrant struct {
	Host string `json:"host"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Status is "spent" or "void".
	Status string `json:"status"`
}

// Ending is the lasting record of a host that left management.
type Ending struct {
	Host   string          `json:"host"`
	State  inventory.State `json:"state"`
	Serial string          `json:"serial,omitempty"`
	UUID   string          `json:"uuid,omitempty"`
	// Erased says in words what was erased, or that nothing was.
	Erased string `json:"erased"`
	// Power is what the BMC last showed: "on", "off" or "unconfirmed".
	Power  string    `json:"power"`
	Reason string    `json:"reason,omitempty"`
	Commit string    `json:"commit,omitempty"`
	At     time.Time `json:"at"`
	// Approval is that of the grant for this ending, if it needed one and a forge is configured.
	Approval *Approval `json:"approval,omitempty"`
}

// Edit is a change to a host's document.
type Edit struct {
	// Set maps dotted paths below spec, such as "expect.serial", to their new values.
	Set map[string]string `json:"set"`
}
