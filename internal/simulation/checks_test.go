package simulation

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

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
		// No agent can tell this from the granted undeploy that it had journaled.
		t.givenUp = t.givenUp || target == "deleted" && t.grantedAt(now) && o.underOperation(t.member)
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
		if !t.grantedAt(now) {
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
	o.journalLost = false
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
