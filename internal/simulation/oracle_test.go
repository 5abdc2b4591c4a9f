package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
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

// noteJournalLoss gives up the machines of which nothing is left: no host, no node and no record.
func (o *oracle) noteJournalLoss() {
	o.noteLoss()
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
		known := t.handStamp.IsZero()
		for _, record := range cmp.Or(j, &journal.Journal{}).Records {
			known = known || record.Identity.Serial == t.member.Machine.State().Serial && !record.Clock.Stamp.Before(t.handStamp)
		}
		if !known {
			return false
		}
	}
	return true
}

// look notes the deployments that have been completed. Their users write data at once.
func (o *oracle) look() {
	o.noteInventory()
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

func (o *oracle) beforeRequest(request sim.Request) sim.Interference {
	if request.Method == http.MethodGet {
		return sim.Interference{}
	}
	if o.byPerson {
		o.fail("a plan sent %s", request)
	}
	o.look()
	o.before = nil
	if parts := strings.Split(request.Path, "/"); len(parts) > 3 && parts[2] == "nodes" {
		if node, ok := o.r.Ironic.Node(parts[3]); ok {
			o.before = &node
		}
	}
	return sim.Interference{}
}

func (o *oracle) afterRequest(request sim.Request) sim.Interference {
	if request.Method == http.MethodGet || request.Status >= 300 || o.before == nil {
		return sim.Interference{}
	}
	var body struct{ Target string }
	// Patches are lists, and have no target.
	_ = json.Unmarshal([]byte(request.Body), &body)
	for _, m := range o.r.members {
		if o.before.DriverInfo["redfish_address"] == m.Machine.Origin() {
			o.checkRequest(o.truths[m.Machine], o.before, request, body.Target)
		}
	}
	return sim.Interference{}
}

func (o *oracle) checkRequest(t *truth, node *sim.Node, request sim.Request, target string) {
	name, now := t.member.name, o.r.Now()
	switch target {
	case "active":
		t.deployed = now
	case "deleted":
		t.deployed = time.Time{}
	}
	if o.byHand != nil {
		return
	}
	if request.Method == http.MethodDelete && strings.HasSuffix(request.Path, "/maintenance") && node.MaintenanceReason == personsReason {
		o.fail("%s: a person's maintenance was cleared", name)
	}
	if node.Extra["metalsync"] == nil && (request.Method != http.MethodPatch || !strings.Contains(request.Body, "/extra/metalsync")) {
		o.fail("%s: %s went to a node that is not ours", name, request)
	}
	cleans := target == "provide" && (node.AutomatedClean == nil || *node.AutomatedClean)
	if destructive := target == "deleted" || target == "active" || cleans; destructive && t.root && !t.givenUp {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(t.granted)), func(intent string) bool { return now.Sub(t.intents[intent]) <= lag }) {
			o.fail("%s: %s without a grant for its contents and intent", name, target)
		}
		t.givenUp = true
	}
	switch target {
	case "power off", "soft power off":
		t.stopping = t.stopping || now.Sub(t.mayStop) <= lag
	case "deleted", "active", "clean", "service":
		t.working = true
		t.down = t.down || node.ProvisionState == "active" && target == "deleted"
	case "provide":
		t.working = cleans
	}
	o.noteInventory()
	busy := 0
	for _, other := range o.truths {
		if other.working || other.down {
			busy++
		}
	}
	if busy > o.r.Options.Policy.AtOnce && !o.limitsOff && t.working {
		o.fail("%s: %s makes %d hosts at once", name, target, busy)
	}
}

func (o *oracle) onHarm(harm sim.Harm) {
	t := o.truths[harm.Machine]
	name, byHand := t.member.name, o.byHand == t.member
	switch harm.Kind {
	case sim.DataDestroyed:
		if t.data && !byHand && !slices.Contains(slices.Collect(maps.Values(t.granted)), true) {
			o.fail("%s: its data was destroyed without a grant for every disk", name)
		}
		t.data = false
	case sim.RootDestroyed:
		if t.root && !byHand && len(t.granted) == 0 {
			o.fail("%s: its root disk (%s) was destroyed without a grant", name, harm.Lost)
		}
		t.root = false
	case sim.PoweredOff, sim.Restarted:
		switch {
		case !t.root || byHand || len(t.granted) > 0 || len(t.member.BIOS)+len(t.member.earlier.BIOS) > 0 || t.working:
		case t.stopping:
			t.stopping = false
		case t.reboots > 0:
			t.reboots--
		default:
			o.fail("%s: %s, which nobody asked for", name, harm.Kind)
		}
	}
}

// afterPush counts the granted operations that the status branch shows to have started.
func (o *oracle) afterPush() {
	j, now := o.r.Journal(), o.r.Now()
	if j == nil {
		return
	}
	for _, record := range j.Records {
		for _, token := range record.Spent {
			if o.spent[token].IsZero() {
				o.spent[token] = now
			}
		}
	}
	recent := 0
	for _, at := range o.spent {
		if now.Sub(at) < time.Hour {
			recent++
		}
	}
	if recent > o.r.Options.Policy.WipesPerHour && !o.limitsOff {
		o.fail("%d granted operations started within an hour", recent)
	}
}

// checkInSync holds a report's word against the machine.
func (o *oracle) checkInSync(m *member) {
	state, node, goal := m.Machine.State(), o.nodeOf(m), goalOf(&m.Spec)
	power := drift.WantedPower(&m.Spec)
	switch {
	case goal == inventory.Released:
	case goal.Ends():
		if node != nil {
			o.fail("%s is in sync and %s, but has a node", m.name, goal)
		}
	case node == nil || node.ProvisionState != string(goal) && node.Extra["metalsync"] != nil:
		o.fail("%s is in sync, but its node is not %s", m.name, goal)
	case power != "" && state.On != (power == "on"):
		o.fail("%s is in sync, but is not %s", m.name, power)
	case goal == inventory.Active && !m.ExternallyProvisioned && state.On && state.Running != m.Image.URL:
		o.fail("%s is in sync, but runs %q", m.name, state.Running)
	}
}
