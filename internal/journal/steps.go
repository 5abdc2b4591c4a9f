package journal

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// Pending is a step that may have been sent and has not been seen to end.
type Pending struct {
	Action    drift.Action `json:"action"`
	Risk      drift.Risk   `json:"risk"`
	Stage     drift.Reason `json:"stage"`
	Signature string       `json:"signature,omitempty"`
	// For is the Trouble.For of the declaration that asked for the step.
	For string    `json:"trying,omitempty"`
	At  time.Time `json:"at"`
	// Expires is the last moment at which the step may be sent.
	Expires time.Time `json:"expires"`
	// Accepted is set when Ironic has said yes, and Arrived once the node has shown the step.
	// Either can come without the other.
	Accepted bool `json:"accepted,omitempty"`
	Arrived  bool `json:"arrived,omitempty"`

	// State, Stamp and UpdatedAt are the node's as the step was decided.
	State     string    `json:"state,omitempty"`
	Stamp     time.Time `json:"stamp,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`

	// Ran lists the clean steps that were asked for, or seen.
	Ran []string `json:"ran,omitempty"`

	Effect
}

// Grace allows for a request on its way, and for another machine's clock.
const Grace = 5 * time.Second

// LastArrival is when a step that has left no trace on the node can no longer take effect.
func (p *Pending) LastArrival() time.Time { return p.Expires.Add(Grace) }

// Expired reports whether that time has come.
func (p *Pending) Expired(now time.Time) bool { return !now.Before(p.LastArrival()) }

// LeavesRescue reports whether the step takes a machine out of the rescue ramdisk. The Pending may be nil.
func (p *Pending) LeavesRescue() bool {
	return p != nil && p.Stage == drift.ReasonRescueFailed && (p.Action == drift.Unrescue || p.Action == drift.Reboot)
}

// Effect is what becomes true when a step ends well.
type Effect struct {
	// Cost is that of the request itself.
	Cost disks.Cost `json:"cost,omitzero"`
	// Pin is the disk that we, and not the hints, chose for a deployment.
	Pin string `json:"pin,omitempty"`
	// Repair names the declaration, for a step that corrects drift with no change in Git.
	Repair     string            `json:"repair,omitempty"`
	Erases     bool              `json:"erases,omitempty"`
	Soft       bool              `json:"soft,omitempty"`
	Deployment *Deployment       `json:"deployment,omitempty"`
	RootDevice string            `json:"rootDevice,omitempty"`
	BootMAC    string            `json:"bootMAC,omitempty"`
	Login      string            `json:"login,omitempty"`
	RAID       string            `json:"raid,omitempty"`
	Flashes    map[string]string `json:"flashes,omitempty"`
	Token      string            `json:"token,omitempty"`
	Ending     *drift.Ending     `json:"ending,omitempty"`
	Erasure    *Erasure          `json:"erasure,omitempty"`
	BurnsIn    bool              `json:"burnsIn,omitempty"`
}

// Succeeded holds the signatures of the steps that last ended well. If the very next step is the
// same, the first did not take effect.
type Succeeded struct {
	// Write changed Ironic's records, and Work was a provision or power request.
	Write, Work string
}

// Restart is how far a shutdown or a reboot has come.
type Restart struct {
	Shutdown Shutdown
	// SecureBoot is the signature of a change of secure boot that waits for its reboot.
	SecureBoot string
}

// Shutdown is how the next power step treats the running system.
type Shutdown uint8

// The system is asked once. Whether it complied, refused or ignored that, the next step is hard.
const (
	Soft Shutdown = iota
	Hard
)

// Trouble counts failures on the way to one goal.
type Trouble struct {
	// For is a digest of what was being tried. Another one starts the count afresh.
	For   string    `json:"for,omitempty"`
	Since time.Time `json:"since,omitzero"`
	First string    `json:"first,omitempty"`
	Last  string    `json:"last,omitempty"`
	// Failures is keyed by stage, and Stage is the one that failed last.
	Failures map[drift.Reason]int `json:"failures,omitempty"`
	Stage    drift.Reason         `json:"stage,omitempty"`
	RetryAt  time.Time            `json:"retryAt,omitzero"`
}

// Failure is one failed attempt.
type Failure struct {
	Stage   drift.Reason
	Message string
	// For is what was being tried, if that is known.
	For string
	At  time.Time
	// Backoff is the wait after a stage's first failure. Each further one doubles it.
	Backoff time.Duration
}

const longestBackoff = time.Hour

// Fail counts a failure, and reports whether it was the BMC refusing Ironic's password.
func (r *Record) Fail(failure Failure) (loginRefused bool) {
	t, stage, message := &r.Trouble, failure.Stage, reason.Clip(failure.Message)
	if len(t.Failures) == 0 {
		t.Since, t.First = Instant(failure.At), message
	}
	failures := map[drift.Reason]int{}
	maps.Copy(failures, t.Failures)
	failures[stage]++
	wait := failure.Backoff
	for i := 1; i < failures[stage] && wait < longestBackoff; i++ {
		wait = min(2*wait, longestBackoff)
	}
	t.For, t.Failures, t.Stage = cmp.Or(failure.For, t.For), failures, stage
	t.Last, t.RetryAt = message, failure.At.UTC().Add(wait)
	r.Service.amend(func(o *Outage) { o.Failed = true })

	// A hook's output is not about the BMC.
	loginRefused = refusedLogin.MatchString(message) && stage != drift.ReasonDrainFailed && stage != drift.ReasonHealthFailed
	r.Login.Refused = r.Login.Refused || loginRefused
	return loginRefused
}

// Counted names the last failure that was counted from the node's state, so that it counts once.
type Counted string

const overdue = "overdue"

// FailedState names the failure that a node shows. It is empty if there is none.
func FailedState(node *drift.Node) Counted {
	if !provision.HasFailed(node) {
		return ""
	}
	return Counted(node.ProvisionState + " " + node.ProvisionUpdatedAt.UTC().Format(time.RFC3339Nano))
}

// MissedDeadline names the failure of a transition that has taken too long.
func MissedDeadline(clock Clock) Counted {
	return Counted(overdue + " " + clock.Since.Format(time.RFC3339))
}

// Overdue reports whether the failure was a missed deadline.
func (c Counted) Overdue() bool { return strings.HasPrefix(string(c), overdue) }

// Busy is a step that Ironic keeps turning away or not answering.
type Busy struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Message string    `json:"message"`
}

// TurnAway delays the next try by a tenth of the time for which Ironic has been busy.
func (r *Record) TurnAway(message string, now time.Time) {
	since := now.UTC()
	if r.Busy != nil {
		since = r.Busy.Since
	}
	wait := min(time.Second+now.Sub(since)/10, 5*time.Minute)
	r.Busy = &Busy{Since: since, Until: now.UTC().Add(wait), Message: reason.Clip(message)}
}

// Repairs counts how often one thing has been corrected under one declaration.
type Repairs struct {
	For string `json:"for"`
	// Counts is keyed by the signature of the step.
	Counts map[string]int `json:"counts"`
	Last   time.Time      `json:"last"`
}

// repairMemory is how long a repair must last for the next one to count as the first.
const repairMemory = 24 * time.Hour

// Count adds a repair that has been made.
func (r *Repairs) Count(p *Pending, now time.Time) {
	counts := map[string]int{}
	if r.For == p.Repair && now.Sub(r.Last) < repairMemory {
		maps.Copy(counts, r.Counts)
	}
	counts[p.Signature]++
	*r = Repairs{For: p.Repair, Counts: counts, Last: Instant(now)}
}

// Forgive drops counts that have reached the limit, once the last repair has lasted.
func (r *Repairs) Forgive(most int, now time.Time) {
	if len(r.Counts) > 0 && now.Sub(r.Last) >= repairMemory && slices.Max(slices.Collect(maps.Values(r.Counts))) >= most {
		*r = Repairs{}
	}
}
