package scenario

import (
	"net/http"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var tenancies = map[string]func(tenant) bool{
	"allocated": tenant.reserve,
	"in use":    func(t tenant) bool { return t.reserve() && t.deploy() },
}

func TestARenameAndAHoldLeaveATenantAlone(t *testing.T) {
	t.Parallel()
	for name, arrives := range tenancies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pool(t, "a")
			h, nova := w.Hosts["a"], tenant{w, "a"}
			nova.must(arrives(nova))
			before := nodeOf(w, "a")
			untouched(w)
			w.Hosts = map[string]*Host{"b": h}
			for _, h.Hold = range []*inventory.Hold{nil, {Reason: "audit"}, {Reason: "audit", Maintenance: true}, nil} {
				w.Expect(w.Apply(), verdicts{"b": map[bool]string{true: "in-sync", false: "held on-hold"}[h.Hold == nil]})
				n := nodeOf(w, "b")
				if n.UUID != before.UUID || n.InstanceUUID != before.InstanceUUID || n.ProvisionState != before.ProvisionState || n.Protected ||
					n.Maintenance != (h.Hold != nil && h.Hold.Maintenance) {
					t.Fatalf("under the hold %+v the node is %+v", h.Hold, n)
				}
				w.Quiet()
			}
		})
	}
}

func TestAbandoningAPooledHostLeavesItsMachineAlone(t *testing.T) {
	t.Parallel()
	for name, arrives := range tenancies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pool(t, "a")
			a, nova := w.Hosts["a"], tenant{w, "a"}
			nova.must(arrives(nova))
			untouched(w)
			a.State, a.Reason = inventory.Abandoned, "sold"
			report := w.Apply()
			if w.Expect(report, verdicts{"a": "in-sync"}); len(w.Ironic.Nodes()) > 0 || report.Pools != nil {
				t.Errorf("the nodes are %+v, and the pools %+v", w.Ironic.Nodes(), report.Pools)
			}
			w.Quiet()
		})
	}
}

func TestAnAbandonedTenantIsStillOneWhenItsHostComesBack(t *testing.T) {
	t.Parallel()
	for goal, verdict := range map[inventory.State]string{inventory.Pooled: "in-sync", inventory.Active: "working waiting-tenant"} {
		t.Run(string(goal), func(t *testing.T) {
			t.Parallel()
			w := pool(t, "a")
			a := w.Hosts["a"]
			moveIn(w, "a")
			harmless(w)
			a.State, a.Reason = inventory.Abandoned, "a mistake"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			if a.State, a.Reason = goal, ""; goal == inventory.Active {
				wantTenantsImage(w, a)
			}
			report := w.Apply()
			w.Expect(report, verdicts{"a": verdict})
			if expectPools(t, report, drift.Pool{ResourceClass: "small", Used: 1}); nodeOf(w, "a").Protected {
				t.Error("a tenant's system is protected")
			}
			w.Quiet()
		})
	}
}

func TestAnAgentThatIsOvertakenByAnotherLeavesTheNextTenantAlone(t *testing.T) {
	t.Parallel()
	var overtaken int
	for n := 1; n == overtaken+1; n++ {
		w := pool(t, "a")
		a := w.Hosts["a"]
		a.BIOS = turboOn()
		var writes int
		left, last := n, ""
		w.Ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) sim.Interference {
			// Polls are all alike, and a write is not held up for longer than a step lives.
			repeated := r.Path == last
			if last = r.Path; repeated || r.Method != http.MethodGet {
				return sim.Interference{}
			}
			if left--; left == 0 {
				w.Ironic.SetHooks(sim.Hooks{})
				w.Expect(w.Apply(), verdicts{"a": "in-sync"})
				moveIn(w, "a")
				overtaken, writes = n, a.Machine.State().Writes
			}
			return sim.Interference{}
		}})
		w.Apply()
		if overtaken != n {
			break
		}
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		node := nodeOf(w, "a")
		if node.ProvisionState != "active" || node.InstanceUUID != (tenant{w, "a"}).instance() || !*node.AutomatedClean || a.Machine.State().Writes != writes {
			t.Fatalf("overtaken at read %d, the node is %+v: %q", n, node, w.Writes(0))
		}
	}
	if overtaken < 3 {
		t.Errorf("the agent was overtaken %d times", overtaken)
	}
}
