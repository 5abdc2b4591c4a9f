package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

const (
	// StepLife is how long after Begin a step may still be sent.
	StepLife = 15 * time.Second
	// stepGrace allows for a request on its way, and for another agent's clock.
	stepGrace = 5 * time.Second
	// spentKept bounds the tokens that are listed as spent. Older ones are listed as void.
	spentKept = 4
)

// Begin returns the record as it must be stored before the step is sent.
func Begin(s *Situation, step *Step, now time.Time) journal.Record {
	r := s.Record
	r.Pending = &journal.Pending{
		Action: step.Action, Risk: step.Risk, Stage: string(step.stage), Signature: step.signature(),
		At: now.UTC(), Expires: now.UTC().Add(StepLife), Effect: step.effect,
	}
	if node := s.Node; node != nil {
		r.Pending.State, r.Pending.Stamp, r.Pending.UpdatedAt = node.ProvisionState, node.ProvisionUpdatedAt, node.UpdatedAt
	}
	if step.spends != nil {
		r.Operation = step.spends
		r.Spent = append(slices.Clone(r.Spent[max(0, len(r.Spent)-spentKept+1):]), step.spends.Token)
		// If the intent is withdrawn and declared again, this token must not fit.
		r.Contents.Generation++
	}
	if step.opens {
		r.Outage, r.Labels = &journal.Outage{Since: instant(now), Drained: s.power() == "off"}, s.Host.Labels
	}
	if r.Outage != nil && step.Change != "" {
		outage := *r.Outage
		outage.Acted = outage.Acted && outage.Change == step.Change || step.Touches() || step.Action == drift.Delete
		outage.Failed = outage.Failed && outage.Change == step.Change
		outage.Change, outage.Healthy = step.Change, false
		r.Outage = &outage
	}
	return r
}

// Spends reports whether beginning the step starts a granted operation.
func (st *Step) Spends() bool { return st.spends != nil }

// Result is what came of sending a step.
type Result int

// The results.
const (
	Accepted Result = iota
	// NotSent is for a step that expired or found the node changed. It costs no attempt.
	NotSent
	// TurnedAway is a lock, a lack of workers or an outage. It costs no attempt either.
	TurnedAway
	// Unsure is a request that may or may not have been applied.
	Unsure
	Refused
)

// Outcome is a Result with Ironic's or the hook's words.
type Outcome struct {
	Result  Result
	Message string
	At      time.Time
}

// Finish returns the record once the sender has an outcome, and whether that was a refused login.
func Finish(policy Policy, r journal.Record, outcome Outcome) (journal.Record, bool) {
	s := Situation{Site: &Site{Policy: policy, Now: outcome.At}, Record: r}
	p := *r.Pending
	s.Record.Pending = nil
	switch outcome.Result {
	case Accepted:
		s.Record.Busy = nil
		if p.Accepted = true; lasts(p.Action) || p.Ending != nil {
			s.Record.Pending = &p
		} else {
			s.succeed(&p)
		}
	case Unsure:
		p.Expires = outcome.At.UTC()
		s.Record.Pending = &p
		s.turnAway(outcome.Message)
	case TurnedAway:
		s.turnAway(outcome.Message)
	case Refused:
		s.Record.Busy = nil
		s.failStep(&p, outcome.Message)
	}
	return s.Record, s.loginRefused
}

// expired reports whether a step can no longer arrive.
func (s *Situation) expired(p *journal.Pending) bool { return !s.Now.Before(p.Expires.Add(stepGrace)) }

// observePending follows the step that may be under way, and reports whether it explains the
// node's state.
func (s *Situation) observePending() bool {
	r, node := &s.Record, s.Node
	p := r.Pending
	switch {
	case p == nil:
		return false
	case verbs[p.Action] != "":
		return s.observeVerb(*p)
	case powers(p.Action) && (p.Accepted || node.TargetPowerState != "" || !node.UpdatedAt.Equal(p.UpdatedAt)):
		// Any trace counts as sent, so that no reboot happens twice.
		if node.TargetPowerState != "" || node.Reservation != "" {
			break
		}
		if r.Pending = nil; node.LastError != "" {
			s.failStep(p, node.LastError)
		} else {
			s.succeed(p)
		}
	case p.Action == drift.Enrol, p.Ending == nil && !p.Accepted && s.shows(p):
		r.Pending = nil
		s.succeed(p)
	case s.expired(p):
		r.Pending = nil
	}
	return false
}

// shows reports whether a step that lost its answer is seen to have been made.
func (s *Situation) shows(p *journal.Pending) bool {
	return p.Action == drift.AddPort && p.BootMAC != "" && portOf(s.Node, p.BootMAC) != nil
}

// reach says, for each verb, where it ends when all goes well and which phases it passes through.
var reach = map[drift.Action]struct {
	goals  []string
	phases []phase
}{
	drift.Manage:   {[]string{manageable}, []phase{verifying}},
	drift.Inspect:  {[]string{manageable}, []phase{inspecting}},
	drift.Provide:  {[]string{available}, []phase{cleaning}},
	drift.Clean:    {[]string{manageable}, []phase{cleaning}},
	drift.Deploy:   {[]string{active}, []phase{deploying}},
	drift.Undeploy: {[]string{available}, []phase{deleting, cleaning}},
	drift.Adopt:    {[]string{active}, []phase{adopting}},
	drift.Service:  {[]string{active}, []phase{servicing}},
	drift.Abort:    {[]string{cleanFailed, inspectFailed, active}, []phase{cleaning, inspecting}},
}

func (s *Situation) observeVerb(p journal.Pending) bool {
	r, node, now := &s.Record, s.Node, stateOf(s.Node)
	done := slices.Contains(reach[p.Action].goals, node.ProvisionState)
	moved := movedFrom(node, p.State, p.Stamp)
	if !moved && !p.Arrived && (!p.Accepted || now.inTransition()) {
		if s.expired(&p) {
			r.Pending = nil
		}
		return false
	}
	if !done && !slices.Contains(reach[p.Action].phases, now.phase) || done && !s.deployedAs(p.Deployment) {
		// Someone else has been at work, before our step or after it.
		r.WipeOwed = r.WipeOwed || p.Erases && !now.phase.holdsSystem() && now.phase != deploying
		if r.Pending = nil; p.Action == drift.Deploy && !now.phase.holdsSystem() && !p.Arrived {
			s.forgetContents()
		}
		return false
	}
	if !p.Arrived {
		p.Arrived = true
		s.arrive(&p)
	}
	if now.phase == cleaning && node.Step != "" && !slices.Contains(p.Ran, node.Step) {
		p.Ran = append(slices.Clone(p.Ran), node.Step)
	}
	r.Pending = &p
	// Ironic writes last_error just before it lets the lock go.
	if now.pace != stable && now.pace != failed || node.Reservation != "" {
		return true
	}
	r.Pending = nil
	// A Redfish BIOS step that fails leaves its node manageable, with a fault.
	if done && (p.Action != drift.Clean || node.Fault == "") {
		s.succeed(&p)
	} else {
		if p.Stage == string(UndeployFailed) && now.phase == cleaning {
			// The undeploy itself is done, and its cleaning is the first of the attempts at that.
			p.Stage = string(CleanFailed)
		}
		s.failStep(&p, cmp.Or(node.LastError, "the node went to "+node.ProvisionState))
	}
	r.Counted = failureKey(node)
	return true
}

// deployedAs reports whether the node names the image that a deploy was to write.
func (s *Situation) deployedAs(deployment *journal.Deployment) bool {
	if deployment == nil {
		return true
	}
	image := imageOf(s.nodeImage(), nil)
	image.Method = deployment.Image.Method
	return image.Same(deployment.Image)
}

// arrive notes what is true as soon as a verb has begun, however it ends.
func (s *Situation) arrive(p *journal.Pending) {
	r := &s.Record
	switch {
	case p.Erases, p.RAID != "":
		s.giveUp(drift.AllDisks)
		r.WipeOwed = r.WipeOwed || p.Erases
	case p.Action == drift.Undeploy:
		s.giveUp(drift.RootDisk)
	case p.Action == drift.Deploy:
		s.giveUp(drift.RootDisk)
		r.Contents.RootDevice = cmp.Or(p.RootDevice, r.Contents.RootDevice)
	case p.Action == drift.Adopt && !r.WasActive && r.Contents.Kind != journal.Unknown:
		s.forgetContents()
	case p.Risk != drift.Safe:
		r.Contents.InUse = false
	}
	if p.RAID != "" {
		// The old volumes are gone, whether or not the new ones come.
		r.RAID = ""
	}
}

// succeed notes what a step has achieved.
func (s *Situation) succeed(p *journal.Pending) {
	r := &s.Record
	if lasts(p.Action) {
		r.DidWork = p.Signature
	} else {
		r.Did = p.Signature
	}
	r.BootMAC, r.Busy = cmp.Or(p.BootMAC, r.BootMAC), nil
	switch p.Action {
	case drift.Deploy:
		s.newGeneration(journal.Deployed)
		r.Staged = ""
		r.Contents.Deployment = p.Deployment
	case drift.Adopt:
		r.Contents.InUse = false
	case drift.Inspect:
		r.Inspection = journal.Inspection{Token: r.Inspection.Token}
	case drift.ShutDown, drift.SoftReboot, drift.Reboot:
		s.rebooted(p)
	case drift.SetSecureBoot:
		r.Staged = p.Signature
	case drift.PowerOff:
		r.SoftFailed, r.Contents.InUse = false, false
	case drift.PowerOn:
		r.Contents.InUse = false
	case drift.Update:
		if p.Login != "" {
			r.Relogin, r.Confirmed = false, unconfirmed
		}
	case drift.Drain, drift.CheckHealth:
		r.Drained = false
		if r.Outage != nil {
			outage := *r.Outage
			outage.Drained, outage.Healthy = true, p.Action == drift.CheckHealth
			r.Outage = &outage
		}
	}
	if p.Login != "" && p.Action != drift.Update {
		r.Confirmed = p.Login
	}
	if p.Erases && s.Node.AutomatedClean != nil && *s.Node.AutomatedClean {
		r.WipeOwed, r.Contents.Erased = false, describeCleaning(p.Ran)
	}
	r.RAID = cmp.Or(p.RAID, r.RAID)
	if len(p.Flashes) > 0 {
		flashed := maps.Clone(p.Flashes)
		for component, source := range r.Flashed {
			flashed[component] = cmp.Or(flashed[component], source)
		}
		r.Flashed = flashed
	}
}

func (s *Situation) rebooted(p *journal.Pending) {
	switch r := &s.Record; {
	case p.Stage == string(SettingsFailed):
		// If the setting is needed again now, it did not take.
		r.DidWork, r.Staged = r.Staged, ""
	case p.Action == drift.ShutDown:
		r.SoftFailed = true
	default:
		r.Reboot, r.SoftFailed = p.Token, false
	}
}

func describeCleaning(steps []string) string {
	text := "every disk, by Ironic's automated cleaning"
	if len(steps) > 0 {
		text += " (" + strings.Join(steps, ", ") + ")"
	}
	if !slices.Contains(steps, fullEraseStep) {
		text += "; no full erase was seen, and erasing metadata is not sanitisation"
	}
	return text
}
