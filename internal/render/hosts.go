package render

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// hostList points into a report, whose hosts are too large to copy about.
type hostList []*drift.HostReport

func hostsOf(r *drift.Report) hostList {
	hosts := make(hostList, len(r.Hosts))
	for i := range r.Hosts {
		hosts[i] = &r.Hosts[i]
	}
	return hosts
}

func (l hostList) where(keep func(*drift.HostReport) bool) hostList {
	var kept hostList
	for _, h := range l {
		if keep(h) {
			kept = append(kept, h)
		}
	}
	return kept
}

func (l hostList) with(verdicts ...drift.Verdict) hostList {
	return l.where(func(h *drift.HostReport) bool { return slices.Contains(verdicts, h.Verdict) })
}

func (l hostList) names() []string {
	names := make([]string, len(l))
	for i, h := range l {
		names[i] = h.Name
	}
	return names
}

// byName prefers a host to an orphan that holds its name.
func (l hostList) byName() map[string]*drift.HostReport {
	index := make(map[string]*drift.HostReport, len(l))
	for _, h := range l {
		if index[h.Name] == nil || h.Verdict != drift.Orphan {
			index[h.Name] = h
		}
	}
	return index
}

func differs(h *drift.HostReport) bool    { return h.Verdict != drift.InSync }
func needsGrant(h *drift.HostReport) bool { return h.Grant != nil }

// verdictOrder has the verdicts as they are shown, the most urgent first.
var verdictOrder = slices.Insert(drift.Verdicts(), slices.Index(drift.Verdicts(), drift.Held), waiting)

// deployedNow reports whether the host's node has a finished deployment.
func deployedNow(h *drift.HostReport) bool {
	return h.Node != nil && provision.Of(&drift.Node{ProvisionState: h.Node.ProvisionState}).Phase.HoldsSystem()
}

// urgency is a verdict's place in verdictOrder. A verdict that we do not know is never green.
func urgency(v drift.Verdict) int {
	if i := slices.Index(verdictOrder, v); i >= 0 {
		return i
	}
	return slices.Index(verdictOrder, drift.Unknown)
}

func inMotion(h *drift.HostReport) bool {
	return h.Verdict == drift.Working || shown(h) == waiting || h.Verdict == drift.Unknown || h.Verdict == drift.Drifted && correcting(h)
}

func correcting(h *drift.HostReport) bool { return len(h.Steps) > 0 && !h.Watched || takingOver(h) }

// takingOver is true of a node that is not ours yet, and whose first step claims it. Any other
// watched node has at most the step that its owner could take.
func takingOver(h *drift.HostReport) bool {
	onItsWay := h.Verdict == drift.Working || stepsPlanned(h)
	return h.Watched && onItsWay && len(h.Steps) > 0 && h.Steps[0].Action == drift.Update
}

func stepsPlanned(h *drift.HostReport) bool { return h.ReasonCode() == drift.ReasonStepsPlanned }

func notStuck(h *drift.HostReport) bool { return h.Verdict != drift.Stuck }

// counts is indexed by urgency.
func (l hostList) counts() []int {
	counts := make([]int, len(verdictOrder))
	for _, h := range l {
		counts[urgency(shown(h))]++
	}
	return counts
}

// tally is "1 stuck, 39 in sync".
func (l hostList) tally() string {
	var parts []string
	for i, n := range l.counts() {
		if n > 0 {
			parts = append(parts, number(n)+" "+verdictWord(verdictOrder[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// summary is "40 hosts: 1 stuck, 39 in sync".
func (l hostList) summary() string {
	switch {
	case len(l) == 0:
		return "No hosts"
	case len(l) == 2 && !slices.ContainsFunc(l, differs):
		return "Both hosts are in sync"
	case len(l) > 2 && !slices.ContainsFunc(l, differs):
		return "All " + count(len(l), "host") + " are in sync"
	}
	return count(len(l), "host") + ": " + l.tally()
}
