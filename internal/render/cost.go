package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan/action"
)

// effect is the gravest thing that a host's steps do to it. The gravest comes first.
type effect int

const (
	losesAll effect = iota
	losesAny
	losesNamed
	losesRoot
	losesSystem
	// losesIdle is losesSystem for a machine that is off, and so has no running system.
	losesIdle
	// Each of these is the one above that waits for its grant.
	wouldLoseAll
	wouldLoseAny
	wouldLoseNamed
	wouldLoseRoot
	wouldLoseSystem
	wouldLoseIdle
	rescued
	reboots
	powersOff
	enrolled
	deployed
	adopted
	takenOver
	poweredOn
	prepared
	leaves
	updated
	noEffect
)

// wording completes "1 host" and "2 hosts".
type wording struct{ one, many string }

// willBe is in the future, since "1 host is powered on" would read as a fact.
func willBe(what string) wording { return wording{"will be " + what, "will be " + what} }

var effectWords = [noEffect]wording{
	losesAll:        {"loses its disks", "lose their disks"},
	losesRoot:       {"loses its root disk (data disks kept)", "lose their root disks (data disks kept)"},
	wouldLoseAll:    {"would lose its disks once granted", "would lose their disks once granted"},
	wouldLoseRoot:   {"would lose its root disk once granted (data disks kept)", "would lose their root disks once granted (data disks kept)"},
	losesAny:        {"may lose any one disk, data included", "may each lose any one disk, data included"},
	losesNamed:      {"loses the disk that its hints name, which may hold data", "lose the disks that their hints name, which may hold data"},
	losesSystem:     {"loses its running system (no disk written)", "lose their running systems (no disk written)"},
	wouldLoseAny:    {"might lose any one disk once granted, data included", "might each lose any one disk once granted, data included"},
	wouldLoseNamed:  {"would lose the disk that its hints name once granted, which may hold data", "would lose the disks that their hints name once granted, which may hold data"},
	wouldLoseSystem: {"would lose its running system once granted (no disk written)", "would lose their running systems once granted (no disk written)"},
	losesIdle:       willBe("put to new use (off now; no disk written)"),
	wouldLoseIdle:   {"would be put to new use once granted (off now; no disk written)", "would be put to new use once granted (off now; no disk written)"},
	rescued:         {"boots the rescue ramdisk (disks kept)", "boot the rescue ramdisk (disks kept)"},
	reboots:         {"reboots", "reboot"},
	powersOff:       willBe("powered off"),
	enrolled:        willBe("enrolled"),
	deployed:        willBe("deployed"),
	adopted:         willBe("adopted"),
	takenOver:       willBe("taken over"),
	poweredOn:       willBe("powered on"),
	prepared:        willBe("prepared"),
	leaves:          {"leaves management", "leave management"},
	updated:         willBe("updated in Ironic"),
}

func (e effect) words(n int) string { return phrase.Agree(n, effectWords[e].one, effectWords[e].many) }

func (e effect) destroys() bool { return e <= wouldLoseIdle }

// lossOf reads a report of release 1 too, which has only Loses.
func lossOf(h *drift.HostReport) effect {
	switch {
	case h.Loss == drift.LosesAnyDisk:
		return losesAny
	case h.Loss == drift.LosesNamedDisk:
		return losesNamed
	case h.Loss == drift.LosesSystem && bmcPower(h) == "off" && !deployedNow(h):
		return losesIdle
	case h.Loss == drift.LosesSystem:
		return losesSystem
	case h.Loses == drift.RootDisk:
		return losesRoot
	}
	return losesAll
}

// lossWords has a short form for a table, and a longer one.
var lossWords = [wouldLoseAll][2]string{
	losesAll:    {"all disks", "all disks"},
	losesAny:    {"**any disk**", "any one disk, data included"},
	losesNamed:  {"the disk in the hints", "the disk that the hints name, which may hold data"},
	losesRoot:   {"root disk", "the root disk (data disks kept)"},
	losesSystem: {"running system", "the running system (no disk written)"},
	losesIdle:   {"no disk", "the system that it would boot (off now; no disk written)"},
}

func takes(h *drift.HostReport, a drift.Action) bool {
	return slices.ContainsFunc(h.Steps, func(s drift.Step) bool { return s.Action == a })
}

func takesAny(h *drift.HostReport, summary action.Summary) bool {
	return slices.ContainsFunc(h.Steps, func(s drift.Step) bool { return action.Of(s.Action).Summary == summary })
}

func effectOf(h *drift.HostReport) effect {
	switch {
	case h.Verdict == drift.Stuck: // its steps are only what would be legal
		return noEffect
	case h.Loses != "" && needsGrant(h):
		return lossOf(h) + wouldLoseAll
	case h.Loses != "":
		return lossOf(h)
	case len(h.Steps) == 0:
		return noEffect
	}
	return effectOfSteps(h)
}

func effectOfSteps(h *drift.HostReport) effect {
	// Power steps cost nothing on an empty machine that is being brought up.
	comingUp := takes(h, drift.Deploy) || takes(h, drift.Enrol) && !takes(h, drift.Adopt)
	switch {
	case takes(h, drift.Rescue):
		return rescued
	case !comingUp && takesAny(h, action.Restarts):
		return reboots
	case !comingUp && takes(h, drift.PowerOff):
		return powersOff
	case takes(h, drift.Enrol):
		return enrolled
	case takes(h, drift.Deploy):
		return deployed
	case takes(h, drift.Adopt):
		return adopted
	case takingOver(h):
		return takenOver
	case takes(h, drift.PowerOn):
		return poweredOn
	case takesAny(h, action.Leaves):
		return leaves
	case takesAny(h, action.Prepares):
		return prepared
	}
	return updated
}

func (l hostList) byEffect() [noEffect + 1]hostList {
	var lists [noEffect + 1]hostList
	for _, h := range l {
		e := effectOf(h)
		lists[e] = append(lists[e], h)
	}
	return lists
}

// cost says what a plan does, without a full stop: "3 hosts lose their disks, 1 reboots, 40 will
// be enrolled". Each host counts once, under the gravest thing that happens to it.
func (l hostList) cost() string {
	var clauses []string
	lists := l.byEffect()
	for e := range noEffect {
		n := len(lists[e])
		if n == 0 {
			continue
		}
		subject := number(n)
		if clauses == nil {
			subject = count(n, "host")
		}
		clauses = append(clauses, subject+" "+e.words(n))
	}
	if clauses == nil {
		return "No host is changed"
	}
	return strings.Join(clauses, ", ")
}

// wave is the hosts at one place in a rollout.
type wave struct {
	label string
	hosts hostList
}

func (l hostList) waves() []wave {
	byNumber := map[int]hostList{}
	for _, h := range l {
		if h.Wave > 0 {
			byNumber[h.Wave] = append(byNumber[h.Wave], h)
		}
	}
	var waves []wave
	for _, n := range slices.Sorted(maps.Keys(byNumber)) {
		label := number(n)
		if slices.ContainsFunc(byNumber[n], func(h *drift.HostReport) bool { return h.Canary }) {
			label += " (canary)"
		}
		waves = append(waves, wave{label, byNumber[n]})
	}
	return waves
}
