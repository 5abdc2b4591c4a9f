package simulation

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// grant is what a person agreed to: the loss that its text names, of the contents that the machine
// had then, for the change that the plan showed.
type grant struct {
	token      string
	covers     holdings
	generation int
	change     string
	// grounds are the differences that a reimage was offered for, when no new image demanded one.
	grounds []ground

	// waiting is set once its change has been declared beside it.
	waiting bool
	// spendable is the first push of an agent since the commit. No operation can have begun before.
	spendable   time.Time
	begun, dead bool
}

// ground is one difference, which stands while a part of the host is as it was granted.
type ground struct {
	part  func(*declaration) any
	value string
}

func encode(values ...any) string {
	// Specs always encode.
	text, _ := json.Marshal(values)
	return string(text)
}

// changeOf is what a host is to become.
func changeOf(host *declaration) string {
	switch goal := host.goal(); {
	case goal.Ends():
		return encode(goal)
	case goal != inventory.Active:
		return encode(goal, host.RAID)
	case host.ExternallyProvisioned:
		return encode(goal, true)
	}
	return encode(inventory.Active, host.Image, host.RAID)
}

// groundsOf returns what a plan's findings hold against a running host.
func groundsOf(host *declaration, findings []drift.Finding) []ground {
	var grounds []ground
	for _, finding := range findings {
		part := func(*declaration) any { return nil }
		switch {
		case finding.Code == drift.FindingBootMode, finding.Field == "bootMode":
			part = func(d *declaration) any { return d.BootMode }
		case finding.Code == drift.FindingBIOS, finding.Code == drift.FindingBIOSPending:
			part = func(d *declaration) any { return d.BIOS }
		case finding.Field == "deploySteps":
			part = func(d *declaration) any { return d.DeploySteps }
		case finding.Field == "rootDeviceHints":
			part = func(d *declaration) any { return []any{d.RootDeviceHints, d.Ironic.Properties} }
		}
		grounds = append(grounds, ground{part, encode(part(host))})
	}
	return grounds
}

func (g *grant) isFor(host *declaration) bool {
	stands := func(reason ground) bool { return encode(reason.part(host)) == reason.value }
	return changeOf(host) == g.change && (len(g.grounds) == 0 || slices.ContainsFunc(g.grounds, stands))
}

// follow ends a grant whose change is called off, or comes too late.
func (g *grant) follow(host *declaration, now time.Time, lifetime time.Duration) {
	switch {
	case g.dead:
	case !g.isFor(host):
		g.dead = g.waiting
	case !g.waiting:
		g.waiting, g.dead = true, !g.spendable.IsZero() && now.Sub(g.spendable) > lifetime+lapseSlack
	}
}

// lapseSlack is the longest that the injector lets a grant stand before an agent has seen it.
const lapseSlack = time.Minute

// covered reads a grant's "loses" as a person would.
func (t *truth) covered(loses string) (h holdings, understood bool) {
	switch {
	case strings.HasPrefix(loses, "every disk"), strings.HasPrefix(loses, "any disk"):
		return everything, true
	case strings.HasPrefix(loses, "no data"):
		return holdings{}, true
	case strings.HasPrefix(loses, "the running system"), strings.HasPrefix(loses, "the system that it would boot"):
		return holdings{system: true}, true
	case !strings.HasPrefix(loses, "the root disk"):
		return holdings{}, false
	}
	h.system, loses = true, strings.ToLower(loses)
	for disk, serial := range t.machine.State().DiskSerials {
		h.disks[disk] = strings.Contains(loses, strings.ToLower(serial)) || strings.Contains(loses, sim.WWN(serial))
	}
	// A RAID volume takes the place of the first disk.
	h.disks[firstDisk] = h.disks[firstDisk] || strings.Contains(loses, "serial volume")
	if !strings.Contains(loses, "serial") && !strings.Contains(loses, "wwn") {
		h.disks[t.root] = true
	}
	return h, true
}

// noteGrant hears of a grant that is about to be committed, with the host that it was planned for.
func (o *oracle) noteGrant(t *truth, host *declaration, entry inventory.Grant, findings []drift.Finding) {
	covers, understood := t.covered(entry.Loses)
	if !understood {
		o.fail(ruleReport, t.machine, "a grant does not say what is lost: %q", entry.Loses)
	}
	g := &grant{token: entry.Token, covers: covers, generation: t.generation, change: changeOf(host), grounds: groundsOf(host, findings)}
	if covers == (holdings{}) && host.goal() == inventory.Active {
		g.grounds = []ground{{func(d *declaration) any { return d.power() }, encode("off")}}
	}
	t.grants = append(t.grants, g)
}

// noteWithdrawal hears of a grant that is deleted from Git. That stops no operation that may have begun.
func (o *oracle) noteWithdrawal(token string) {
	for _, t := range o.truths {
		for _, g := range t.grants {
			g.dead = g.dead || g.token == token && (g.spendable.IsZero() || !g.waiting)
		}
	}
}

// notePush hears that an agent has pushed, but not what.
func (o *oracle) notePush(site string) {
	for _, t := range o.truths {
		for _, g := range t.grants {
			if g.spendable.IsZero() && t.last.site == site {
				g.spendable = o.now()
			}
		}
	}
}

func (t *truth) grantsInForce() []*grant {
	return slices.DeleteFunc(slices.Clone(t.grants), func(g *grant) bool {
		return g.dead || !g.waiting || g.generation != t.generation || t.host == nil
	})
}

func (t *truth) agreed() (h holdings) {
	for _, g := range t.grantsInForce() {
		h = h.with(g.covers)
	}
	return h
}

// giveUp notes that a granted operation has begun on some holdings. They are nobody's from then
// on, even if the change is called off.
func (o *oracle) giveUp(t *truth, taken holdings) {
	left := t.holds.without(taken)
	if left == t.holds {
		return
	}
	t.holds = left
	grants := t.grantsInForce()
	if !slices.ContainsFunc(grants, func(g *grant) bool { return g.begun }) && len(grants) > 0 {
		o.countOperation(t, grants[0])
	}
	for _, g := range grants {
		g.begun = true
	}
}
