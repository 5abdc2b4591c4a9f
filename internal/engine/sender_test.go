package engine

import (
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/action"
)

func TestAnActionWithoutARowIsNeverSent(t *testing.T) {
	// It looks like a provision request that costs nothing. This sender has no client to make one with.
	step := &action.Step{Step: drift.Step{Action: "polish", Risk: drift.Safe}, Verb: "manage"}
	result := newSender(&Options{}, nil).send(&stepJob{step: step, node: &drift.Node{UUID: "n"}, reading: &reading{}})
	if result.Result != action.Refused {
		t.Errorf("the result is %+v", result.Outcome)
	}
}
