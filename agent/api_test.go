package agent

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestAComparisonHoldsWhatItWasMadeFrom(t *testing.T) {
	r := newRig(t)
	machine := r.add("a", sim.Faults{})
	r.commit()
	a := r.open(Options{})
	_, err := a.ApplyWith(t.Context(), ApplyOptions{Timeout: time.Minute})
	r.must(err)
	machine.Change(func(s *sim.State) { s.On = false })
	r.ironic.Change("a", func(n *sim.Node) { n.LastError = "the BMC refuses sim-bmc-secret" })

	comparison, err := a.PlanWith(t.Context(), PlanOptions{})
	r.must(err)
	host, err := comparison.Find("a")
	r.must(err)
	node := comparison.Node(host)
	findings := drift.CompareMachine(&comparison.Inventory.Hosts[0], node, host.Machine)
	if want := (drift.Finding{Code: drift.FindingPower, Git: "on", Ironic: "on", BMC: "off"}); !slices.Contains(findings, want) {
		t.Errorf("the findings are %+v", findings)
	}
	if node.LastError == "" || strings.Contains(node.LastError, "sim-bmc-secret") {
		t.Errorf("the node's error is %q", node.LastError)
	}
}

func TestErrorsHaveKinds(t *testing.T) {
	r := newRig(t)
	r.add("a", sim.Faults{})
	r.commit()
	a := r.open(Options{})
	expect := func(kind error) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			for _, other := range []error{ErrConfig, ErrGit, ErrIronic, ErrNoSuchHost, ErrAmbiguousName, ErrNoGrantNeeded} {
				if errors.Is(err, other) != errors.Is(kind, other) {
					t.Errorf("%q should be %q alone, and is it %q? %t", err, kind, other, errors.Is(err, other))
				}
			}
		}
	}
	expect(ErrConfig)(Open(r.path("absent.yaml"), Options{}))
	expect(ErrNoSuchHost)(a.Explain(t.Context(), "b"))
	expect(ErrAmbiguousName)(find(&drift.Report{Hosts: []drift.HostReport{{Name: "blue~a"}, {Name: "red~a"}}}, "a"))
	expect(ErrNoGrantNeeded)(a.Grants(t.Context(), "", "a"))
	r.stopIronic()
	expect(ErrIronic)(a.Plan(t.Context(), ""))
	expect(ErrIronic)(a.Import(t.Context(), t.TempDir()))
	r.must(os.Rename(r.path("fleet.git"), r.path("gone.git")))
	expect(ErrGit)(a.Plan(t.Context(), ""))
	expect(ErrGit)(a.History(t.Context(), "a"))
}
