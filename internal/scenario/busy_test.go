package scenario

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
)

// beforeEachRead calls push before each listing and each fetch of an agent's. Each takes a while.
func beforeEachRead(w *World, push func(operation string)) {
	w.Remote.SetHook(func(e gitrepo.Event) error {
		if e.Repo != w.Person && !e.Done && e.Operation != "push" {
			w.Sleep(300 * time.Millisecond)
			push(e.Operation)
		}
		return nil
	})
}

func pushUnrelated(w *World) {
	w.Files["app/build.txt"] = w.Now().String() + w.Ref(MainRef)
	w.Commit()
}

func TestUnrelatedPushesStopNoStep(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	w.Options.Policy.Approvals, a.Image = 1, w.Image("v2.qcow2")
	forgeSays(w, &drift.Approval{PullRequest: 7, Approvers: []string{"bob"}})
	w.Grant()
	beforeEachRead(w, func(string) { pushUnrelated(w) })
	w.Expect(w.ApplyFor(10*time.Minute), verdicts{"a": "in-sync"})
	if got := timesAsked(w, "a deleted"); got != 1 {
		t.Errorf("undeployed %d times: %q", got, w.Writes(0))
	}
}

// atTheLastLook runs rounds until one has decided on a step, and calls change as that round looks at Git
// once more.
func atTheLastLook(w *World, change func(), adjust ...func(*engine.Options)) {
	agent := w.Engine(adjust...)
	defer agent.Close()
	changed := false
	_, err := agent.Round(w.T.Context())
	w.Must(err)
	beforeEachRead(w, func(operation string) {
		if operation == "refs" && !changed {
			changed = true
			change()
		}
	})
	for range 20 {
		if _, err := agent.Round(w.T.Context()); err != nil || changed {
			w.Must(err)
			return
		}
	}
	w.T.Fatal("no step was decided on")
}

func TestOnlyACommitThatBearsOnTheInventoryStopsAStep(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: other}\nstringData: {password: %s}\n"
	var refused bool
	for name, c := range map[string]struct {
		change func(*World)
		goes   bool
	}{
		"another file":    {pushUnrelated, true},
		"two other files": {func(w *World) { pushUnrelated(w); pushUnrelated(w) }, true},
		"another kind":    {func(w *World) { w.Files["app.yaml"] = "kind: Deployment\n" }, true},
		"the grant":       {change: func(w *World) { w.Grants = nil }},
		"the host":        {change: func(w *World) { w.Hosts["a"].Labels = map[string]string{"rack": "2"} }},
		"a secret":        {change: func(w *World) { w.Files["secret.yaml"] = fmt.Sprintf(secret, "second-one") }},
		"an age file":     {change: func(w *World) { w.Files["secrets/other.age"] = "x" }},
		"a broken file":   {change: func(w *World) { w.Files["b.yaml"] = "kind: Host\n\t[" }},
		"no signature":    {change: func(w *World) { refused = true; pushUnrelated(w) }},
		"the grant, and back": {change: func(w *World) {
			grants := w.Grants
			w.Grants = nil
			w.Commit()
			w.Grants = grants
		}},
		"the host, and back": {change: func(w *World) {
			w.Hosts["a"].Image = w.Image("v1.qcow2")
			w.Commit()
			w.Hosts["a"].Image = w.Image("v2.qcow2")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := running(t, sim.IronicOptions{})
			refused, a.Image, w.Files["secret.yaml"] = false, w.Image("v2.qcow2"), fmt.Sprintf(secret, "first-one")
			w.Grant()
			writes := len(w.Ironic.Writes())
			atTheLastLook(w, func() { writes = len(w.Ironic.Writes()); c.change(w); w.Commit() }, func(o *engine.Options) {
				o.AgeDir = "secrets"
				o.Verify = func(string) error {
					if refused {
						return errors.New("it is not signed")
					}
					return nil
				}
			})
			if sent := w.Writes(writes); len(sent) > 0 != c.goes {
				t.Errorf("Ironic was sent %q", sent)
			}
		})
	}
}

func TestInABusyRepositoryAChangeCostsTwoLooksAtGit(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	agent := w.Engine()
	defer agent.Close()
	for range 2 {
		pushUnrelated(w)
		agent.Wake(engine.Changes)
		_, err := agent.Apply(t.Context(), w.Now().Add(time.Minute))
		w.Must(err)
	}
	a.Online = new(false)
	w.Commit()
	looks, writes := 0, len(w.Ironic.Writes())
	beforeEachRead(w, func(operation string) {
		if pushUnrelated(w); operation == "refs" {
			looks++
		}
	})
	for len(w.Writes(writes)) == 0 && looks < 10 {
		agent.Wake(engine.Changes)
		_, err := agent.Round(t.Context())
		w.Must(err)
	}
	if looks != 2 {
		t.Errorf("%d looks at Git, and then %q", looks, w.Writes(writes))
	}
}
