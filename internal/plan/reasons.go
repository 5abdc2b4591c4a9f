package plan

import "github.com/metalsync/metalsync/drift"

// Reason is a stable code. Each has an entry in the runbook.
type Reason string

// Stages. Each has its own budget of attempts, and is the reason once that is spent.
const (
	UpdateFailed   Reason = "update-failed"
	VerifyFailed   Reason = "verify-failed"
	InspectFailed  Reason = "inspect-failed"
	CleanFailed    Reason = "clean-failed"
	DeployFailed   Reason = "deploy-failed"
	UndeployFailed Reason = "undeploy-failed"
	AdoptFailed    Reason = "adopt-failed"
	PowerFailed    Reason = "power-failed"
	SettingsFailed Reason = "settings-failed"
	RescueFailed   Reason = "rescue-failed"
	CheckFailed    Reason = "bmc-check-failed"
	DrainFailed    Reason = "drain-failed"
	HealthFailed   Reason = "health-failed"
)

// The other reasons.
const (
	Overdue       Reason = "overdue"
	IronicBusy    Reason = "ironic-busy"
	RepairRepeats Reason = "repair-repeats"

	WipeNotGranted   Reason = "wipe-not-granted"
	WipeOwed         Reason = "wipe-owed"
	StopNotGranted   Reason = "stop-not-granted"
	DeployOwed       Reason = "deploy-owed"
	DeployWouldFail  Reason = "deploy-would-fail"
	InUse            Reason = "in-use"
	TooManyDown      Reason = "too-many-down"
	NodeRetired      Reason = "node-retired"
	SelfParent       Reason = "node-self-parent"
	SiteClaimed      Reason = "site-claimed"
	GrantsFrozen     Reason = "grants-frozen"
	InvalidHost      Reason = "invalid-host"
	FileUnreadable   Reason = "file-unreadable"
	IdentityMismatch Reason = "identity-mismatch"
	MACMismatch      Reason = "mac-mismatch"
	NameTaken        Reason = "name-taken"
	MACTaken         Reason = "mac-taken"
	NodeConflict     Reason = "node-conflict"
	DuplicateMachine Reason = "duplicate-machine"
	ClaimedElsewhere Reason = "claimed-elsewhere"
	NotOwned         Reason = "not-owned"
	NodeVanished     Reason = "node-vanished"
	TagUnreadable    Reason = "tag-unreadable"
	Maintenance      Reason = "maintenance"
	HandsOff         Reason = "hands-off"
	Unsupported      Reason = "unsupported"
	Forbidden        Reason = "not-permitted"
	BMCNotAllowed    Reason = "bmc-not-allowed"
	BMCSystem        Reason = "bmc-system"
	ImageForbidden   Reason = "image-forbidden"
	ImageUnreachable Reason = "image-unreachable"
	RolloutHalted    Reason = "rollout-halted"
	IronicMoved      Reason = "ironic-moved"

	BMCUnreachable    Reason = "bmc-unreachable"
	BMCLoginRefused   Reason = "bmc-login-refused"
	BMCPartial        Reason = "bmc-partial"
	SecretUnreadable  Reason = "secret-unreadable"
	IronicUnreachable Reason = "ironic-unreachable"

	StepsPlanned Reason = "steps-planned"
	Watched      Reason = "watched"
	NeedsReimage Reason = "needs-reimage"
	Desynced     Reason = "desynced"
	CameBack     Reason = "came-back"

	InProgress    Reason = "in-progress"
	Retrying      Reason = "retrying"
	WaitingTurn   Reason = "waiting-turn"
	WaitingWindow Reason = "waiting-window"
	WipeLimit     Reason = "wipe-limit"

	OnHold  Reason = "on-hold"
	Offline Reason = "offline"

	Undeclared Reason = "undeclared"
)

type meaning struct {
	verdict drift.Verdict
	remedy  string
}

const (
	thenRetry = " Then change spec.retry to start the attempts afresh."
	orAbandon = " If the machine is dead, declare state: abandoned with a reason."
)

var meanings = map[Reason]meaning{
	UpdateFailed:   {drift.Stuck, "Mend what Ironic refused, or stop whatever undoes the change." + thenRetry},
	VerifyFailed:   {drift.Stuck, "Check that Ironic's conductor can reach the BMC, trusts its certificate and has the right password." + thenRetry},
	InspectFailed:  {drift.Stuck, "Mend the cause, or set inspectionMode: disabled." + thenRetry},
	CleanFailed:    {drift.Stuck, "Find out why the ramdisk does not boot or finish." + thenRetry + orAbandon},
	DeployFailed:   {drift.Stuck, "Check the image, the root device hints and the BMC's virtual media." + thenRetry + orAbandon},
	UndeployFailed: {drift.Stuck, "Check that the BMC can power the machine off." + thenRetry + orAbandon},
	AdoptFailed:    {drift.Stuck, "The machine is untouched. Mend what Ironic names, often an image that it cannot reach." + thenRetry},
	PowerFailed:    {drift.Stuck, "Check the machine's power supply, and that Ironic can reach the BMC." + thenRetry},
	SettingsFailed: {drift.Stuck, "Check the declared values against what this BMC accepts, and its job queue." + thenRetry},
	RescueFailed:   {drift.Stuck, "Someone began a rescue in Ironic. End it there with unrescue."},
	CheckFailed:    {drift.Stuck, "Ironic cannot log in to the BMC, or cannot reach it. Check the secret and the conductor's network." + thenRetry},
	DrainFailed:    {drift.Stuck, "The host is still running. Mend what the drain hook reports." + thenRetry},
	HealthFailed:   {drift.Stuck, "Mend the host or revert the change." + thenRetry + " A hold takes the host out of the rollout's count."},
	Overdue:        {drift.Stuck, "Look at the machine's console: the ramdisk has not booted, or cannot reach Ironic." + orAbandon},
	IronicBusy:     {drift.Stuck, "Look at the conductor that holds the lock, or at its free workers. The step is tried again unaided."},
	RepairRepeats:  {drift.Stuck, "Find what keeps undoing it: failing hardware, the system itself, or another tool." + thenRetry},

	WipeNotGranted:   {drift.Blocked, "If the loss is meant, commit the output of `metalsync grant` for this host. Otherwise revert the change, or set externallyProvisioned to keep what runs there."},
	WipeOwed:         {drift.Blocked, "Let the wipe finish: declare state: available. Or declare state: abandoned."},
	StopNotGranted:   {drift.Blocked, "If so many stops are meant, commit the output of `metalsync grant` for these hosts. Otherwise revert the change."},
	DeployOwed:       {drift.Blocked, "Remove externallyProvisioned and let a deployment finish. To keep what is on the disk all the same, declare the host abandoned, and then declare it again."},
	DeployWouldFail:  {drift.Blocked, "Mend what Ironic names. For a missing ramdisk, set ironic.driverInfo in the agent's configuration, or the conductor's own default."},
	InUse:            {drift.Blocked, "Switch the machine off, or keep what runs there with state: active and externallyProvisioned: true."},
	TooManyDown:      {drift.Blocked, "Switch another of these hosts on, hold or retire one that is to stay off, or raise the limit in rollout.perLabel."},
	NodeRetired:      {drift.Blocked, "Declare the host retired too, or clear the mark in Ironic with `baremetal node unset --retired`."},
	SelfParent:       {drift.Blocked, "Run an Ironic without that fault, and then clear the node's parent with `baremetal node unset --parent-node`."},
	SiteClaimed:      {drift.Blocked, "Stop the agent of one of the two repositories, or give it another site. If the repository has moved, set git.movedFrom to its old URL."},
	GrantsFrozen:     {drift.Blocked, "Mend the file. `metalsync validate` shows the line."},
	InvalidHost:      {drift.Blocked, "Mend the host's document. `metalsync validate` lists every problem."},
	FileUnreadable:   {drift.Blocked, "Mend the file. `metalsync validate` shows the line."},
	IdentityMismatch: {drift.Blocked, "If the board was replaced, make the proposed edit: the disks are kept. Otherwise correct bmc.address."},
	MACMismatch:      {drift.Blocked, "Correct bootMACAddress or bmc.address. If the BMC hides that NIC, set expect.serial to vouch for the machine."},
	NameTaken:        {drift.Blocked, "Choose another name, or remove the other node: declare it with takeOver and state: abandoned."},
	MACTaken:         {drift.Blocked, "Correct bootMACAddress, or remove the other node: declare it with takeOver and state: abandoned. If it is this machine's node, set takeOver here."},
	NodeConflict:     {drift.Blocked, "Two nodes drive one machine. Remove the stale one from Ironic, in maintenance so that it is not cleaned."},
	DuplicateMachine: {drift.Blocked, "Remove one of the hosts, or correct its bmc.address."},
	ClaimedElsewhere: {drift.Blocked, "Make the shards' selectors disjoint, or declare the host released at the other site and set takeOver here."},
	NotOwned:         {drift.Blocked, "Stop the node's other owner from managing it, then set takeOver: true."},
	NodeVanished:     {drift.Blocked, "Let its owner enrol it again, or set takeOver: true."},
	TagUnreadable:    {drift.Blocked, "Upgrade metalsync, or remove extra.metalsync from the node and set takeOver."},
	Maintenance:      {drift.Blocked, "Whoever set maintenance must clear it in Ironic. To pause a host on purpose, declare a hold."},
	HandsOff:         {drift.Blocked, "Bring the node to a stable state in Ironic, for example with unhold or unrescue."},
	Unsupported:      {drift.Blocked, "Enable it in Ironic, or change the host so that it does not need it."},
	Forbidden:        {drift.Blocked, "Give the agent's login the role that is named, or change the host so that it does not need it. `metalsync check` lists what the login lacks."},
	BMCNotAllowed:    {drift.Blocked, "Correct bmc.address, or add its network to bmc.allow in the agent's configuration."},
	BMCSystem:        {drift.Blocked, "Give the path of exactly one system in bmc.address."},
	ImageForbidden:   {drift.Blocked, "Serve the image from an origin in images.allow, or add its origin there."},
	ImageUnreachable: {drift.Blocked, "Publish the image or correct its URL. If this agent cannot reach the image server, set images.check: false."},
	RolloutHalted:    {drift.Blocked, "Mend the failed hosts and change their spec.retry, hold or abandon them, or correct the change."},
	IronicMoved:      {drift.Blocked, "Correct ironic.url, or confirm the move by setting ironic.movedFrom to the old address."},

	BMCUnreachable:    {drift.Unknown, "Check the BMC's network, address and certificate." + orAbandon},
	BMCLoginRefused:   {drift.Unknown, "Correct the secret. A changed secret or spec.retry is tried at once; the same one only rarely, so that the account is not locked."},
	BMCPartial:        {drift.Unknown, "Give the BMC account the right to read that resource, or restart the BMC."},
	SecretUnreadable:  {drift.Unknown, "Supply the secret, or correct its name."},
	IronicUnreachable: {drift.Unknown, "Check Ironic and the agent's credentials for it. Nothing is done until it answers."},

	StepsPlanned: {drift.Drifted, ""},
	Watched:      {drift.Drifted, "Mend it through the node's owner, update Git, or set takeOver: true."},
	NeedsReimage: {drift.Drifted, "Revert the change, leave it for the next reimage, or commit the output of `metalsync grant` for this host to reimage it now."},
	Desynced:     {drift.Drifted, "No step can mend this. Mend the machine, or update Git to match it."},
	CameBack:     {drift.Drifted, "Power the machine off, or declare it again."},

	InProgress:    {drift.Working, ""},
	Retrying:      {drift.Working, ""},
	WaitingTurn:   {drift.Working, ""},
	WaitingWindow: {drift.Working, ""},
	WipeLimit:     {drift.Working, ""},

	OnHold:  {drift.Held, ""},
	Offline: {drift.Held, "Set online: true to deploy it."},

	Undeclared: {drift.Orphan, "Declare it again to keep it. To remove it, declare it with state: retired, abandoned or released."},
}

// Verdict returns the verdict that usually goes with a reason.
func (r Reason) Verdict() drift.Verdict {
	if r == "" {
		return drift.InSync
	}
	return meanings[r].verdict
}

// Remedy returns what a person usually does about a reason.
func (r Reason) Remedy() string { return meanings[r].remedy }
