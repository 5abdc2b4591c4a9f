package plan

import (
	"slices"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

func TestALoginThatCannotTurnCleaningOffTakesNoNodeOutWithoutAGrant(t *testing.T) {
	f := deployed()
	f.Attempts, f.Host.Spec = 3, f.Spec().AsPooled()
	f.Capabilities.Access = nodespec.Access{Keystone: true, Project: "ops", Roles: []string{"admin", "manager", "member", "reader"}}
	f.Node = &drift.Node{
		UUID: "n", Name: "a", Owner: "ops", ProvisionState: "available", PowerState: "power off", AutomatedClean: new(true), ProvisionUpdatedAt: noon,
		Interfaces: map[string]string{"deploy": "direct"}, Extra: map[string]any{"metalsync": journal.Tag{Version: 1, Site: "lab", Pooled: true}},
	}
	f.Record.Node, f.Record.Clock = journal.Node{UUID: "n", Owned: true}, journal.Clock{State: "available", Stamp: noon}
	f.Record.Requests.Seeded, f.Spec().Reinspect, f.Spec().InspectionMode = true, "1", inventory.InspectFast
	f.Node.Interfaces["inspect"] = "redfish"
	d := decide(f)
	if d.Reason != drift.ReasonWipeNotGranted || d.Step != nil {
		t.Fatalf("it is decided as %+v", d)
	}
	var actions []drift.Action
	for _, step := range lookahead(*f) {
		actions = append(actions, step.Action)
		if slices.ContainsFunc(step.Changes, func(c nodespec.Change) bool { return !f.Capabilities.Access.May(c.Rule(), f.Node) }) {
			t.Errorf("the login may not send %+v", step.Changes)
		}
	}
	if want := []drift.Action{drift.Update, drift.Manage, drift.Inspect, drift.Clean, drift.Provide, drift.Update}; !slices.Equal(actions, want) {
		t.Errorf("the steps are %q, want %q", actions, want)
	}
}
