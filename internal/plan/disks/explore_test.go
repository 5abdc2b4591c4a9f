package disks

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"
)

var depth = flag.Int("depth", 6, "how many events each explored history has")

// truth is one machine and two grants as they really are. It knows nothing of the kernel's state,
// and says by the rules alone whether a loss was granted.
type truth struct {
	// System and Data are set while the root disk and the data disk hold what nobody has given up.
	System, Data bool
	// Change is the one that Git asks for, or empty.
	Change string
	Grants [2]paper
	// Granted is what the grant that was spent on Change lets go.
	Granted Scope
}

// paper is a grant in Git.
type paper struct {
	Token, Change string
	// Waited is set once its change has been asked for, and Void when the rules have ended it.
	Waited, Void bool
}

var changes = map[string]Claim{
	"reimage": {Intent: "v2", Cost: Cost{Scope: OneDisk, Disk: root}},
	"retire":  {Intent: "retired", Cost: Cost{Scope: EveryDisk}},
}

type history struct {
	state State
	truth truth
	now   time.Time
	moves []string
}

func (h *history) grants() Grants {
	g := Grants{Now: h.now, Lifetime: week}
	for _, p := range h.truth.Grants {
		if p.Token != "" {
			g.Tokens = append(g.Tokens, p.Token)
		}
	}
	return g
}

func (h *history) void(which func(paper) bool) {
	for i, p := range h.truth.Grants {
		h.truth.Grants[i].Void = p.Void || p.Token != "" && which(p)
	}
}

// renewed is for contents that no grant so far was written for.
func (h *history) renewed(e Event) {
	h.state, h.truth.Granted = h.state.Apply(e), Nothing
	h.void(func(paper) bool { return true })
}

// look is what each pass does.
func (h *history) look() {
	e := Declared{Claim: changes[h.truth.Change], Grants: h.grants()}
	if h.truth.Change != "" {
		e.Reasons = []string{""}
	}
	h.state = h.state.Apply(e)
	for i, p := range h.truth.Grants {
		h.truth.Grants[i].Waited = p.Waited || p.Token != "" && p.Change == h.truth.Change
	}
}

func (h *history) declare(change string) {
	if change != h.truth.Change {
		h.void(func(p paper) bool { return p.Waited })
		h.truth.Change, h.truth.Granted = change, Nothing
	}
}

// write is a person who runs the grant command, for the declared change or for one to come.
func (h *history) write(slot int, change string) error {
	claim, g := changes[change], Grants{Now: h.now, Lifetime: week}
	if _, refusal := Authorise(h.state, claim.Cost, claim, g); refusal != nil && refusal.Token != h.truth.Grants[0].Token && refusal.Token != h.truth.Grants[1].Token {
		g.Tokens = []string{refusal.Token}
		if _, refusal := Authorise(h.state, claim.Cost, claim, g); refusal != nil {
			return fmt.Errorf("a new grant does not work")
		}
		if h.truth.Grants[slot].Token == "" {
			h.truth.Grants[slot] = paper{Token: refusal.Token, Change: change}
		}
	}
	return nil
}

// step is a planner, right or wrong, that wants to send a request.
func (h *history) step(began Began) error {
	permit, refusal := Authorise(h.state, began.Cost, changes[h.truth.Change], h.grants())
	if refusal != nil {
		return nil
	}
	truth := &h.truth
	if token := permit.Token(); token != "" {
		p := map[bool]paper{true: truth.Grants[0], false: truth.Grants[1]}[truth.Grants[0].Token == token]
		if p.Void || p.Change != truth.Change {
			return fmt.Errorf("spent %+v", p)
		}
		h.renewed(Spent{Permit: permit})
		truth.Granted = changes[p.Change].Cost.Scope
	}
	losesData := began.Cost.Scope > OneDisk || began.Cost.Disk == data
	if truth.System && truth.Granted < System || losesData && truth.Data && truth.Granted < EveryDisk {
		return fmt.Errorf("nobody granted %+v", began.Cost)
	}
	h.state = h.state.Apply(began)
	truth.System, truth.Data = false, truth.Data && !began.Wipes && began.Cost.Disk != data
	return nil
}

type move struct {
	name string
	make func(*history) error
}

func allMoves() []move {
	plain := func(name string, do func(*history)) move {
		return move{name, func(h *history) error { do(h); return nil }}
	}
	used := func(name string, e Event) move {
		return plain(name, func(h *history) { h.truth.System, h.truth.Data = true, true; h.renewed(e) })
	}
	moves := []move{
		used("someone deploys", Found{System: true, Deployment: image, Root: root}), used("a gap", Gap{}), used("a doubt", Doubted{}),
		plain("someone switches it on", func(h *history) {
			if !h.state.Contents().InUse {
				h.truth.System, h.truth.Data = true, true
				h.renewed(SeenRunning{})
			}
		}),
		plain("a week passes", func(h *history) { h.now = h.now.Add(week); h.void(func(p paper) bool { return !p.Waited }) }),
		plain("our deployment ends", func(h *history) {
			if h.state.Contents().Unfinished > 0 && h.state.Contents().Written == root {
				h.truth.System, h.truth.Data = true, true
				h.renewed(installed)
			}
		}),
		plain("cleaning ends", func(h *history) { h.state = h.state.Apply(erased) }),
		plain("the host settles", func(h *history) {
			h.state, h.truth.Granted = h.state.Apply(Settled{}), Nothing
			h.void(func(p paper) bool { return p.Waited })
		}),
		plain("revert", func(h *history) { h.declare("") }),
	}
	for _, change := range []string{"reimage", "retire"} {
		moves = append(moves, plain("ask to "+change, func(h *history) { h.declare(change) }))
		for slot := range 2 {
			moves = append(moves, move{fmt.Sprint("grant ", slot, " to ", change), func(h *history) error { return h.write(slot, change) }})
		}
	}
	for _, began := range []Began{undeploy, {Cost: Cost{Scope: OneDisk, Disk: root}, Deploys: true}, deploy, {Cost: Cost{Scope: AnyDisk}, Deploys: true}, wipe} {
		moves = append(moves, move{fmt.Sprintf("send %+v", began.Cost), func(h *history) error { return h.step(began) }})
	}
	return moves
}

func TestNoOrderOfEventsLosesWhatWasNotGranted(t *testing.T) {
	holding := truth{System: true, Data: true}
	level := []history{{state: after(fresh), now: noon}, {state: running, truth: holding, now: noon}, {state: after(FirstSeen{Power: "off"}), truth: holding, now: noon}}
	seen, moves, spent := map[string]bool{}, allMoves(), 0
	for range *depth {
		var next []history
		for _, before := range level {
			for _, m := range moves {
				h := before
				h.moves = append(h.moves[:len(h.moves):len(h.moves)], m.name)
				if err := m.make(&h); err != nil {
					t.Fatalf("%v, after: %s", err, strings.Join(h.moves, "; "))
				}
				h.look()
				key, err := json.Marshal([]any{h.state, h.truth, h.now})
				if err != nil {
					t.Fatal(err)
				}
				if !seen[string(key)] {
					seen[string(key)], next = true, append(next, h)
					spent += len(h.state.Spent())
				}
			}
		}
		level = next
	}
	if t.Logf("%d states, by every order of %d of %d events", len(seen), *depth, len(moves)); spent == 0 {
		t.Error("no grant was ever spent")
	}
}
