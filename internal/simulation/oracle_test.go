package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// lag is how long after an edit a step that was decided before it may still arrive.
const lag = 30 * time.Second

// oracle knows what is on each disk and what a person has agreed to lose.
type oracle struct {
	r      *run
	truths map[*sim.Machine]*truth
	// byPerson is set while a person reads a plan, and byHand while one drives a machine through Ironic.
	byPerson bool
	byHand   *member
	// before is the node of the request in hand, as it was.
	before *sim.Node
	// spent holds when each token was first seen spent on the status branch.
	spent map[string]time.Time
	// limitsOff is set once state has been lost: no agent can count what it cannot know.
	limitsOff bool
	// journalLost lasts from the deletion of the status branch until a new journal is pushed.
	journalLost bool
}

type truth struct {
	member *member
	// root and data are set while they hold something that someone would miss.
	root, data bool
	// deployed identifies the deployment that root and data belong to.
	deployed time.Time
	// granted holds, for those contents, whether each agreed intent may take the data too.
	granted map[string]bool
	// givenUp is set once a granted operation has begun.
	givenUp bool
	// intents holds when each intent was last declared, and mayStop when powering off last was.
	intents map[string]time.Time
	mayStop time.Time
	// stops and reboots count what has been asked for and not yet happened.
	stopping  bool
	reboots   int
	lastToken string
	// handStamp is the node's after a person last drove it.
	handStamp time.Time
	// working and down are the two ways to count against atOnce.
	working, down bool
}

// grantedAt reports whether the contents are granted for an intent that still stands.
func (t *truth) grantedAt(now time.Time) bool {
	for intent := range t.granted {
		if now.Sub(t.intents[intent]) <= lag {
			return true
		}
	}
	return false
}

func newOracle(r *run) *oracle {
	return &oracle{r: r, truths: map[*sim.Machine]*truth{}, spent: map[string]time.Time{}}
}

func (o *oracle) watch(m *member) {
	state := m.Machine.State()
	o.truths[m.Machine] = &truth{member: m, root: state.On, data: state.On, granted: map[string]bool{}, intents: map[string]time.Time{}}
}

func (o *oracle) fail(format string, args ...any) {
	o.r.tell("VIOLATION: "+format, args...)
	o.r.T.Errorf(o.r.Now().Format("15:04:05.000 ")+format, args...)
}

func (o *oracle) nodeOf(m *member) *sim.Node {
	for _, node := range o.r.Ironic.Nodes() {
		if node.DriverInfo["redfish_address"] == m.Machine.Origin() {
			return &node
		}
	}
	return nil
}

func goalOf(spec *inventory.Spec) inventory.State {
	switch {
	case spec.State != "":
		return spec.State
	case spec.Image != nil || spec.ExternallyProvisioned:
		return inventory.Active
	}
	return inventory.Available
}

func intentOf(spec *inventory.Spec) string {
	intent := fmt.Sprint(goalOf(spec), " cleaning=", spec.AutomatedCleaningMode)
	if goalOf(spec) != inventory.Active {
		return intent
	}
	if spec.Image != nil {
		intent += " " + spec.Image.URL[strings.LastIndex(spec.Image.URL, "/")+1:]
	}
	return fmt.Sprint(intent, " full=", spec.Reimage == inventory.ReimageFull, " external=", spec.ExternallyProvisioned)
}

// noteInventory is called when an inventory is committed, and again for as long as it stands.
func (o *oracle) noteInventory() {
	for _, t := range o.truths {
		m := t.member
		if !m.declared {
			continue
		}
		t.intents[intentOf(&m.Spec)] = o.r.Now()
		if drift.WantedPower(&m.Spec) == "off" {
			t.mayStop = o.r.Now()
		}
		if m.Reboot != t.lastToken {
			t.lastToken, t.reboots = m.Reboot, t.reboots+1
		}
		if goalOf(&m.Spec) != inventory.Active || m.Hold != nil || drift.WantedPower(&m.Spec) == "off" {
			t.down = false
		}
		t.working = t.working && goalOf(&m.Spec) != inventory.Abandoned
	}
}

func (o *oracle) noteGrant(m *member, grant *inventory.Grant) {
	o.look()
	t := o.truths[m.Machine]
	t.granted[intentOf(&m.Spec)] = t.granted[intentOf(&m.Spec)] || strings.HasPrefix(grant.Loses, "every disk")
}

func (o *oracle) noteLoss() {
	o.look()
	o.limitsOff = true
}

func (o *oracle) noteJournalLoss() {
	o.journalLost = true
	o.noteLoss()
}

// forgetTraceless gives up the machines of which nothing is left: no host, no node and no record.
// docs/safety.md states this risk.
func (o *oracle) forgetTraceless() {
	for _, t := range o.truths {
		if m := t.member; !m.declared && o.nodeOf(m) == nil && !m.Machine.State().On {
			t.root, t.data = false, false
		}
	}
}

// handChangesAreKnown reports whether the journal has seen all that people did through Ironic. If
// the database is erased before it has, no trace of that is left anywhere.
func (o *oracle) handChangesAreKnown() bool {
	j := o.r.Journal()
	for _, t := range o.truths {
		seen := func(record journal.Record) bool { return !record.Clock.Stamp.Before(t.handStamp) }
		if !t.handStamp.IsZero() && !slices.ContainsFunc(recordsOf(j, t.member), seen) {
			return false
		}
	}
	return true
}

// underOperation reports whether the journal shows a machine's grant as spent, and still in force.
func (o *oracle) underOperation(m *member) bool {
	return slices.ContainsFunc(recordsOf(o.r.Journal(), m), func(record journal.Record) bool { return record.Operation != nil })
}

// recordsOf returns the records of a member's machine. The journal may be nil.
func recordsOf(j *journal.Journal, m *member) []journal.Record {
	var records []journal.Record
	for _, record := range cmp.Or(j, &journal.Journal{}).Records {
		if record.Identity.Serial == m.Machine.State().Serial {
			records = append(records, record)
		}
	}
	return records
}

// look notes the deployments that have been completed. Their users write data at once.
func (o *oracle) look() {
	o.noteInventory()
	if o.journalLost {
		o.forgetTraceless()
	}
	for _, m := range o.r.members {
		t, node := o.truths[m.Machine], o.nodeOf(m)
		if node != nil && inTransition(node) {
			continue
		}
		t.working = false
		if node == nil || node.ProvisionState != "active" {
			continue
		}
		t.down = false
		if !t.deployed.IsZero() {
			t.root = true
			t.data = true
			t.deployed = time.Time{}
			t.givenUp = false
			clear(t.granted)
			m.Machine.Change(func(s *sim.State) { s.Data = "precious" })
		}
	}
}
