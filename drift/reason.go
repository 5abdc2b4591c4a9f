package drift

import (
	"maps"
	"slices"

	"github.com/metalsync/metalsync/internal/phrase"
)

// Reason says why a host is not in sync. Each has an entry in the runbook, and keeps its code from
// release to release. A newer release may report one that this one does not know.
type Reason string

// The stages of work. Each has its own budget of attempts, and is the reason once that is spent.
const (
	ReasonUpdateFailed   Reason = "update-failed"
	ReasonVerifyFailed   Reason = "verify-failed"
	ReasonInspectFailed  Reason = "inspect-failed"
	ReasonCleanFailed    Reason = "clean-failed"
	ReasonDeployFailed   Reason = "deploy-failed"
	ReasonUndeployFailed Reason = "undeploy-failed"
	ReasonAdoptFailed    Reason = "adopt-failed"
	ReasonPowerFailed    Reason = "power-failed"
	ReasonSettingsFailed Reason = "settings-failed"
	ReasonRescueFailed   Reason = "rescue-failed"
	ReasonCheckFailed    Reason = "bmc-check-failed"
	ReasonDrainFailed    Reason = "drain-failed"
	ReasonHealthFailed   Reason = "health-failed"
)

// The other reasons.
const (
	ReasonOverdue       Reason = "overdue"
	ReasonIronicBusy    Reason = "ironic-busy"
	ReasonRepairRepeats Reason = "repair-repeats"

	ReasonBurnInFailed     Reason = "burn-in-failed"
	ReasonEraseUnconfirmed Reason = "erase-unconfirmed"

	ReasonWipeNotGranted   Reason = "wipe-not-granted"
	ReasonWipeOwed         Reason = "wipe-owed"
	ReasonStopNotGranted   Reason = "stop-not-granted"
	ReasonDeployOwed       Reason = "deploy-owed"
	ReasonDeployWouldFail  Reason = "deploy-would-fail"
	ReasonInUse            Reason = "in-use"
	ReasonTooManyDown      Reason = "too-many-down"
	ReasonNotDeployed      Reason = "not-deployed"
	ReasonNodeRetired      Reason = "node-retired"
	ReasonSelfParent       Reason = "node-self-parent"
	ReasonSiteClaimed      Reason = "site-claimed"
	ReasonGrantsFrozen     Reason = "grants-frozen"
	ReasonGrantNotApproved Reason = "grant-not-approved"
	ReasonApprovalUnknown  Reason = "approval-unknown"
	ReasonInvalidHost      Reason = "invalid-host"
	ReasonFileUnreadable   Reason = "file-unreadable"
	ReasonIdentityMismatch Reason = "identity-mismatch"
	ReasonMACMismatch      Reason = "mac-mismatch"
	ReasonNameTaken        Reason = "name-taken"
	ReasonMACTaken         Reason = "mac-taken"
	ReasonNodeConflict     Reason = "node-conflict"
	ReasonDuplicateMachine Reason = "duplicate-machine"
	ReasonClaimedElsewhere Reason = "claimed-elsewhere"
	ReasonNotOwned         Reason = "not-owned"
	ReasonNodeVanished     Reason = "node-vanished"
	ReasonTagUnreadable    Reason = "tag-unreadable"
	ReasonMaintenance      Reason = "maintenance"
	ReasonHandsOff         Reason = "hands-off"
	ReasonUnsupported      Reason = "unsupported"
	ReasonForbidden        Reason = "not-permitted"
	ReasonBMCNotAllowed    Reason = "bmc-not-allowed"
	ReasonBMCSystem        Reason = "bmc-system"
	ReasonImageForbidden   Reason = "image-forbidden"
	ReasonImageUnreachable Reason = "image-unreachable"
	ReasonRolloutHalted    Reason = "rollout-halted"
	ReasonIronicMoved      Reason = "ironic-moved"

	ReasonBMCUnreachable    Reason = "bmc-unreachable"
	ReasonBMCLoginRefused   Reason = "bmc-login-refused"
	ReasonBMCPartial        Reason = "bmc-partial"
	ReasonSecretUnreadable  Reason = "secret-unreadable"
	ReasonIronicUnreachable Reason = "ironic-unreachable"

	ReasonStepsPlanned Reason = "steps-planned"
	ReasonWatched      Reason = "watched"
	ReasonNeedsReimage Reason = "needs-reimage"
	ReasonDesynced     Reason = "desynced"
	ReasonCameBack     Reason = "came-back"

	ReasonInProgress    Reason = "in-progress"
	ReasonRetrying      Reason = "retrying"
	ReasonWaitingTurn   Reason = "waiting-turn"
	ReasonWaitingWindow Reason = "waiting-window"
	ReasonWaitingTenant Reason = "waiting-tenant"
	ReasonWipeLimit     Reason = "wipe-limit"

	ReasonSoaking          Reason = "soaking"
	ReasonWaitingPromotion Reason = "waiting-promotion"

	ReasonOnHold  Reason = "on-hold"
	ReasonOffline Reason = "offline"

	ReasonUndeclared Reason = "undeclared"
)

type meaning struct {
	verdict Verdict
	remedy  string
}

var meanings = map[Reason]meaning{
	ReasonUpdateFailed:   {Stuck, "Correct what Ironic refused, or stop whatever undoes the change." + phrase.ThenRetry},
	ReasonVerifyFailed:   {Stuck, "Check that Ironic's conductor can reach the BMC, trusts its certificate and has the right password." + phrase.ThenRetry},
	ReasonInspectFailed:  {Stuck, "Fix the cause, or set inspectionMode: disabled." + phrase.ThenRetry},
	ReasonCleanFailed:    {Stuck, "Find out why the ramdisk does not boot or finish." + phrase.ThenRetry + phrase.OrAbandon},
	ReasonDeployFailed:   {Stuck, "Check the image, the root device hints and the BMC's virtual media." + phrase.ThenRetry + phrase.OrAbandon},
	ReasonUndeployFailed: {Stuck, "Check that the BMC can power the machine off." + phrase.ThenRetry + phrase.OrAbandon},
	ReasonAdoptFailed:    {Stuck, "The machine is untouched. Fix what Ironic names, often an image that it cannot reach." + phrase.ThenRetry},
	ReasonPowerFailed:    {Stuck, "Check the machine's power supply, and that Ironic can reach the BMC." + phrase.ThenRetry},
	ReasonSettingsFailed: {Stuck, "Check the declared values against what this BMC accepts, and its job queue." + phrase.ThenRetry},
	ReasonRescueFailed:   {Stuck, "The disks are kept. Check the rescue ramdisk, and how the machine boots." + phrase.ThenRetry + " Or change its state."},
	ReasonCheckFailed:    {Stuck, "Ironic cannot log in to the BMC, or cannot reach it. Check the secret and the conductor's network." + phrase.ThenRetry},
	ReasonDrainFailed:    {Stuck, "The host is still running. Fix what the drain hook reports." + phrase.ThenRetry},
	ReasonHealthFailed:   {Stuck, "Repair the host or revert the change." + phrase.ThenRetry + " A hold takes the host out of the rollout's count."},
	ReasonOverdue:        {Stuck, "Look at the machine's console: the ramdisk has not booted, or cannot reach Ironic." + phrase.OrAbandon},
	ReasonIronicBusy:     {Stuck, "Look at the conductor that holds the lock, or at its free workers. The step is tried again unaided."},
	ReasonRepairRepeats:  {Stuck, "Find what keeps undoing it: failing hardware, the system itself, or another tool." + phrase.ThenRetry},

	ReasonBurnInFailed:     {Stuck, "Repair the machine, or the ramdisk if that lacks stress-ng." + phrase.ThenRetry + " To use it as it is, remove burnIn."},
	ReasonEraseUnconfirmed: {Stuck, "Correct the cause." + phrase.ThenRetry + " Or ask for a lesser erasure."},

	ReasonWipeNotGranted:   {Blocked, "If the loss is meant, commit the output of `metalsync grant` for this host. Otherwise revert the change, or set externallyProvisioned to keep what runs there."},
	ReasonWipeOwed:         {Blocked, "Let the wipe finish: declare state: available. Or declare state: abandoned."},
	ReasonStopNotGranted:   {Blocked, "If so many stops are meant, commit the output of `metalsync grant` for these hosts. Otherwise revert the change."},
	ReasonDeployOwed:       {Blocked, "Remove externallyProvisioned and let a deployment finish. To keep what is on the disk all the same, declare the host abandoned, and then declare it again."},
	ReasonDeployWouldFail:  {Blocked, "Fix what Ironic names. For a missing ramdisk, set ironic.driverInfo in the agent's configuration, or the conductor's own default."},
	ReasonInUse:            {Blocked, "Switch the machine off, or keep what runs there with state: active and externallyProvisioned: true."},
	ReasonTooManyDown:      {Blocked, "Switch another of these hosts on, hold or retire one that is to stay off, or raise the limit in rollout.perLabel."},
	ReasonNotDeployed:      {Blocked, "Declare its former state again. If the machine runs a system that Ironic does not know of, add externallyProvisioned: true."},
	ReasonNodeRetired:      {Blocked, "Declare the host retired too, or clear the mark in Ironic with `baremetal node unset --retired`."},
	ReasonSelfParent:       {Blocked, "Run an Ironic without that fault, and then clear the node's parent with `baremetal node unset --parent-node`."},
	ReasonSiteClaimed:      {Blocked, "Stop the agent of one of the two repositories, or give it another site. If the repository has moved, set git.movedFrom to its old URL."},
	ReasonGrantsFrozen:     {Blocked, "Correct the file. `metalsync validate` shows the line."},
	ReasonInvalidHost:      {Blocked, "Correct the host's document. `metalsync validate` lists every problem."},
	ReasonFileUnreadable:   {Blocked, "Correct the file. `metalsync validate` shows the line."},
	ReasonGrantNotApproved: {Blocked, "Take the grant off the branch, alone or by reverting the whole change. Then bring one by a pull request, and have others with write access approve that after its last push."},
	ReasonApprovalUnknown:  {Blocked, "Restore the forge, or the agent's access to it. `metalsync check` tests that. The agent asks again by itself."},
	ReasonIdentityMismatch: {Blocked, "If the board was replaced, make the proposed edit: the disks are kept. Otherwise correct bmc.address."},
	ReasonMACMismatch:      {Blocked, "Correct bootMACAddress or bmc.address. If the BMC hides that NIC, set expect.serial to vouch for the machine."},
	ReasonNameTaken:        {Blocked, "Choose another name, or remove the other node: declare it with takeOver and state: abandoned."},
	ReasonMACTaken:         {Blocked, "Correct bootMACAddress, or remove the other node: declare it with takeOver and state: abandoned. If it is this machine's node, set takeOver here."},
	ReasonNodeConflict:     {Blocked, "Two nodes drive one machine. Remove the stale one from Ironic, in maintenance so that it is not cleaned."},
	ReasonDuplicateMachine: {Blocked, "Remove one of the hosts, or correct its bmc.address."},
	ReasonClaimedElsewhere: {Blocked, "Make the shards' selectors disjoint, or declare the host released at the other site and set takeOver here."},
	ReasonNotOwned:         {Blocked, "Stop the node's other owner from managing it, then set takeOver: true."},
	ReasonNodeVanished:     {Blocked, "Let its owner enrol it again, or set takeOver: true."},
	ReasonTagUnreadable:    {Blocked, "Upgrade metalsync, or remove extra.metalsync from the node and set takeOver."},
	ReasonMaintenance:      {Blocked, "Whoever set maintenance must clear it in Ironic. To pause a host on purpose, declare a hold."},
	ReasonHandsOff:         {Blocked, "Bring the node to a stable state in Ironic, for example with unhold or unrescue."},
	ReasonUnsupported:      {Blocked, "Enable it in Ironic, or change the host so that it does not need it."},
	ReasonForbidden:        {Blocked, "Give the agent's login the role that is named, or change the host so that it does not need it. `metalsync check` lists what the login lacks."},
	ReasonBMCNotAllowed:    {Blocked, "Correct bmc.address, or add its network to bmc.allow in the agent's configuration."},
	ReasonBMCSystem:        {Blocked, "Give the path of exactly one system in bmc.address."},
	ReasonImageForbidden:   {Blocked, "Serve the image from an origin in images.allow, or add its origin there."},
	ReasonImageUnreachable: {Blocked, "Publish the image or correct its URL. If this agent cannot reach the image server, set images.check: false."},
	ReasonRolloutHalted:    {Blocked, "Repair the failed hosts and change their spec.retry, hold or abandon them, or correct the change."},
	ReasonIronicMoved:      {Blocked, "Correct ironic.url, or confirm the move by setting ironic.movedFrom to the old address."},

	ReasonBMCUnreachable:    {Unknown, "Check the BMC's network, address and certificate." + phrase.OrAbandon},
	ReasonBMCLoginRefused:   {Unknown, "Correct the secret. A changed secret or spec.retry is tried at once; the same one only rarely, so that the account is not locked."},
	ReasonBMCPartial:        {Unknown, "Restart the BMC. If its answer stays the same, update its firmware."},
	ReasonSecretUnreadable:  {Unknown, "Supply the secret, or correct its name."},
	ReasonIronicUnreachable: {Unknown, "Check Ironic and the agent's credentials for it. Nothing is done until it answers."},

	ReasonStepsPlanned: {Drifted, ""},
	ReasonWatched:      {Drifted, "Correct it through the node's owner, update Git, or set takeOver: true."},
	ReasonNeedsReimage: {Drifted, "Revert the change, leave it for the next reimage, or commit the output of `metalsync grant` for this host to reimage it now."},
	ReasonDesynced:     {Drifted, "Repair the machine, or update Git to match it. No step of Ironic's can correct this."},
	ReasonCameBack:     {Drifted, "Power the machine off, or declare it again."},

	ReasonInProgress:    {Working, ""},
	ReasonRetrying:      {Working, ""},
	ReasonWaitingTurn:   {Working, ""},
	ReasonWaitingWindow: {Working, ""},
	ReasonWaitingTenant: {Working, ""},
	ReasonWipeLimit:     {Working, ""},

	ReasonSoaking:          {Working, ""},
	ReasonWaitingPromotion: {Working, "If the canary is well, commit the output of `metalsync promote`. Otherwise revert the change."},

	ReasonOnHold:  {Held, ""},
	ReasonOffline: {Held, "Set online: true to deploy it."},

	ReasonUndeclared: {Orphan, "Declare it again to keep it. To remove it, declare it with state: retired, abandoned or released."},
}

// Verdict returns the verdict that goes with a reason. It is empty for one that is not known.
func (r Reason) Verdict() Verdict {
	if r == "" {
		return InSync
	}
	return meanings[r].verdict
}

// Remedy returns what a person usually does about a reason.
func (r Reason) Remedy() string { return meanings[r].remedy }

// Reasons lists every reason, by code.
func Reasons() []Reason { return slices.Sorted(maps.Keys(meanings)) }

// ReasonCode returns Reason as its type. It is empty for a host in sync.
func (h *HostReport) ReasonCode() Reason { return Reason(h.Reason) }
