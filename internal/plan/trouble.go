package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/redact"
)

const (
	longestBackoff = time.Hour
	longestMessage = 600
	// unconfirmed stands in Record.Confirmed while Ironic's login is in doubt.
	unconfirmed = "none"
)

// renewAttempts starts the count afresh when something that could cure the failure has changed.
func (s *Situation) renewAttempts() {
	r := &s.Record
	if r.Trouble.For == "" && len(r.Trouble.Failures) == 0 {
		return
	}
	if s.Secrets.Version == "" && s.Host.Spec.BMC.CredentialsName != "" {
		// A secret that cannot be read for a moment has not changed.
		return
	}
	if trying := s.trying(); r.Trouble.For == "" {
		r.Trouble.For = trying
	} else if r.Trouble.For != trying {
		r.Trouble, r.Did, r.DidWork = journal.Trouble{}, "", ""
	}
}

func (s *Situation) trying() string {
	spec := *s.spec()
	spec.Online = nil
	spec.Description = ""
	spec.Hold = nil
	spec.Profile = ""
	spec.BIOS = s.openSettings()
	return digest(spec, s.Host.Name, shortVersion(s.Secrets.Version), s.DriverInfo["deploy_iso"], s.DriverInfo["deploy_ramdisk"])
}

// fail counts one failed attempt.
func (s *Situation) fail(stage Reason, message string) {
	t := &s.Record.Trouble
	message = clip(message)
	if len(t.Failures) == 0 {
		t.Since, t.First = instant(s.Now), message
	}
	if s.declared() {
		t.For = s.trying()
	}
	failures := map[string]int{}
	maps.Copy(failures, t.Failures)
	failures[string(stage)]++
	wait := s.Backoff
	for i := 1; i < failures[string(stage)] && wait < longestBackoff; i++ {
		wait = min(2*wait, longestBackoff)
	}
	t.Failures = failures
	t.Stage = string(stage)
	t.Last = message
	t.RetryAt = s.Now.UTC().Add(wait)
	if outage := s.Record.Outage; outage != nil {
		failed := *outage
		failed.Failed, s.Record.Outage = true, &failed
	}
	if refusedLogin.MatchString(message) && stage != DrainFailed && stage != HealthFailed {
		s.loginRefused, s.Record.Relogin = true, true
	}
}

// refusedLogin matches what sushy and ipmitool say of a wrong password.
var refusedLogin = regexp.MustCompile(`returned code 401|AccessError|Unable to establish IPMI v2 / RMCP\+ session`)

// failStep counts the failure of a step of ours.
func (s *Situation) failStep(p *journal.Pending, message string) {
	if p.Soft {
		// A system may ignore the request. That is no failure until a hard one fails too.
		s.Record.SoftFailed = true
		return
	}
	if s.declared() && s.Secrets.Version != "" && p.Trying != "" && p.Trying != s.trying() {
		// The host has been changed since, perhaps to cure just this.
		return
	}
	s.fail(Reason(p.Stage), message)
	s.Record.Trouble.For = cmp.Or(s.Record.Trouble.For, p.Trying)
}

func (s *Situation) attemptsSpent(stage Reason) bool {
	return s.Record.Trouble.Failures[string(stage)] >= s.Attempts
}

func failureKey(node *drift.Node) string {
	if stateOf(node).pace != failed && !failedVerification(node) {
		return ""
	}
	return node.ProvisionState + " " + node.ProvisionUpdatedAt.UTC().Format(time.RFC3339Nano)
}

// failedVerification is the one failure that has no state of its own.
func failedVerification(node *drift.Node) bool {
	return node.ProvisionState == enroll && node.LastError != "" && !node.ProvisionUpdatedAt.IsZero()
}

// observeFailure counts a failure that no pending step accounts for, once.
func (s *Situation) observeFailure() {
	r, node := &s.Record, s.Node
	if faulted := node.Fault == powerFault; faulted != r.Faulted {
		r.Faulted = faulted
		if faulted {
			r.Confirmed = unconfirmed
			r.Relogin = r.Relogin || refusedLogin.MatchString(node.MaintenanceReason)
		}
	}
	if r.Pending != nil || node.Reservation != "" || stateOf(node).inTransition() {
		return
	}
	key := failureKey(node)
	if key != "" && key != r.Counted {
		first := len(r.Trouble.Failures) == 0
		s.fail(stateOf(node).stage, cmp.Or(node.LastError, "the node is in "+node.ProvisionState))
		if first {
			r.Trouble.Since = r.Clock.Since
		}
		// Someone's cleaning has failed half way, so the disks are in no known state.
		s.oweWipeIf(node.ProvisionState == cleanFailed)
	}
	r.Counted = key
}

// turnAway waits a tenth as long again as Ironic has been turning the step away.
func (s *Situation) turnAway(message string) {
	since := s.Now.UTC()
	if busy := s.Record.Busy; busy != nil {
		since = busy.Since
	}
	wait := min(time.Second+s.Now.Sub(since)/10, 5*time.Minute)
	s.Record.Busy = &journal.Busy{Since: since, Until: s.Now.UTC().Add(wait), Message: clip(message)}
}

// clip makes outside text one line of bounded length.
func clip(text string) string {
	text = redact.Text(strings.Join(strings.Fields(text), " "))
	if len(text) > longestMessage {
		text = strings.ToValidUTF8(text[:longestMessage], "") + "..."
	}
	return text
}

func (s *Situation) describeFailure(stage Reason) string {
	t := s.Record.Trouble
	return fmt.Sprintf("attempt %d of %d failed: %s", min(t.Failures[string(stage)], s.Attempts), s.Attempts, t.Last)
}

func (s *Situation) lastError() string {
	return cmp.Or(clip(s.Node.LastError), s.Record.Trouble.Last, "Ironic gives no error")
}
