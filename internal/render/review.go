package render

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/configdrive"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/inventory"
)

// Review is what is known of one pull request.
type Review struct {
	// Before and After are the reports of the base and of the merge result, made from the same
	// observations. A nil report is an empty one.
	Before, After *drift.Report
	// Touched are the hosts whose resolved spec or grants the change alters, adds or removes.
	Touched []string
	// Files are the inventory files that the change edits. Those of touched hosts may be left out.
	Files []string
	// Unprobed are new hosts whose BMCs were not read. They do not fail the status.
	Unprobed []string
	// Granted are the hosts that have a grant which is not known to be spent or void.
	Granted []string
	// Images are those that the change would deploy, and that Ironic could not fetch or that were not looked for.
	Images []Image
	// Drives is what the change does to config drives.
	Drives []configdrive.Difference
	// Conflict lists the files that do not merge.
	Conflict []string
	// NoPlan, if set, says why there is none, as a clause that holds no outside text. The reports
	// may then hold only problems.
	NoPlan string
	// WithoutGrant leaves the grant's text out, for a change that the agent proposed itself.
	WithoutGrant bool
	// Commands means that a comment on the pull request can commit a grant or, once it is merged, a promotion.
	Commands bool
	// Expired means that the rollout of a merged change is not followed any further.
	Expired bool
	// Merged means that After is the live report, and that the comment follows the rollout.
	Merged bool
	// ReportURL is the status branch's page. RestURL is where a shortened comment can be read whole.
	ReportURL, RestURL string
}

// change is what a pull request causes, set apart from what was there before.
type change struct {
	// caused have a new verdict or new steps. unmoved are touched, but have neither.
	caused, unmoved hostList
	// gone are touched, and absent from the report.
	gone []string
	// ungranted are touched and wait for a grant.
	ungranted hostList
	// unplanned are asked for something that may cost their disks, and have no steps to show it.
	unplanned hostList
	// obstructed would be blocked, unknown or orphaned, for a cause that none of the above tells.
	obstructed hostList
	problems   []inventory.Problem
	gate
}

// cost does not claim that nothing changes while that is unknown, nor hide the hosts that get nowhere.
func (c change) cost() string {
	var caveats []string
	if n := len(c.atRisk); n > 0 {
		caveats = append(caveats, count(n, "host")+" cannot be planned yet, and may lose disks under a grant")
	}
	if n := len(c.unplanned); n > 0 {
		caveats = append(caveats, count(n, "host")+" cannot be planned yet, and may need a grant")
	}
	if n := len(c.obstructed.with(drift.Blocked)); n > 0 {
		caveats = append(caveats, count(n, "host")+" would be blocked")
	}
	if n := len(c.obstructed.with(drift.Unknown)); n > 0 {
		caveats = append(caveats, count(n, "host")+" cannot be checked")
	}
	if n := len(c.obstructed.with(drift.Orphan)); n > 0 {
		caveats = append(caveats, count(n, "node")+" would be orphaned")
	}
	hasEffect := slices.ContainsFunc(c.caused, func(h *drift.HostReport) bool { return effectOf(h) != noEffect })
	if hasEffect || len(caveats) == 0 {
		caveats = slices.Insert(caveats, 0, c.caused.cost())
	}
	return strings.Join(caveats, "; ")
}

func unplanned(h *drift.HostReport) bool {
	stopped := h.Verdict == drift.Unknown || h.Verdict == drift.Blocked || h.Verdict == drift.Held
	ours := h.Node != nil && !h.Watched
	return stopped && ours && len(h.Steps) == 0 && slices.ContainsFunc(h.Findings, compare.TakesDown)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (r Review) before() *drift.Report { return cmp.Or(r.Before, &drift.Report{}) }
func (r Review) after() *drift.Report  { return cmp.Or(r.After, &drift.Report{}) }

func (r Review) change() change {
	var c change
	touched, unprobed, files := setOf(r.Touched), setOf(r.Unprobed), setOf(r.Files)
	was, hosts := hostsOf(r.before()).byName(), hostsOf(r.after())
	for _, h := range hosts {
		old := was[h.Name]
		switch {
		case touched[h.Name] && r.Merged:
			c.caused = append(c.caused, h)
		case touched[h.Name] && (sameOutlook(old, h) || old != nil && !differs(h) && !differs(old)):
			c.unmoved = append(c.unmoved, h)
		case touched[h.Name]:
			c.caused = append(c.caused, withoutOldFindings(old, h))
		// Correcting one file can free, or breaking it block, hosts whose own spec is the same.
		case !r.Merged && old != nil && !sameOutlook(old, h):
			c.caused = append(c.caused, withoutOldFindings(old, h))
		}
		if touched[h.Name] {
			files[h.File] = true
			if needsGrant(h) && !unprobed[h.Name] {
				c.ungranted = append(c.ungranted, h)
			}
		}
	}
	c.gate = r.gate(c, was)
	atRisk, blocked := c.atRisk.byName(), c.blocked.byName()
	c.unplanned = c.caused.where(func(h *drift.HostReport) bool { return unplanned(h) && atRisk[h.Name] == nil && blocked[h.Name] == nil })
	c.obstructed = c.caused.with(drift.Blocked, drift.Unknown, drift.Orphan).where(func(h *drift.HostReport) bool {
		return blocked[h.Name] != nil || !needsGrant(h) && !unplanned(h) && !unprobed[h.Name] && atRisk[h.Name] == nil
	})
	now := hosts.byName()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Touched))) {
		if now[name] == nil {
			c.gone = append(c.gone, name)
		}
		if old := was[name]; old != nil {
			files[old.File] = true
		}
	}
	delete(files, "")
	c.problems = r.ownProblems(files)
	return c
}

// ownProblems are those that the change brings, or keeps in its files. Lines are not compared,
// because an edit moves them.
func (r Review) ownProblems(files map[string]bool) []inventory.Problem {
	old := map[inventory.Problem]int{}
	for _, p := range r.before().Problems {
		p.Line = 0
		old[p]++
	}
	var own []inventory.Problem
	for _, p := range r.after().Problems {
		key := p
		key.Line = 0
		old[key]--
		brought := old[key] < 0 && !r.Merged
		if brought || files[p.File] {
			own = append(own, p)
		}
	}
	return own
}

func sameOutlook(old, h *drift.HostReport) bool {
	return old != nil && old.Verdict == h.Verdict && old.Reason == h.Reason && old.Loses == h.Loses && old.Loss == h.Loss &&
		slices.Equal(old.Steps, h.Steps) && slices.Equal(old.Findings, h.Findings) &&
		reflect.DeepEqual(old.Wanted, h.Wanted) && reflect.DeepEqual(old.Grant, h.Grant)
}

func withoutOldFindings(old, h *drift.HostReport) *drift.HostReport {
	if old == nil {
		return h
	}
	fresh := *h
	fresh.Findings = slices.DeleteFunc(slices.Clone(h.Findings), func(f drift.Finding) bool { return slices.Contains(old.Findings, f) })
	return &fresh
}

// objection says why the change should not be merged, or is empty.
func (c change) objection() string {
	var errors, grants string
	if n := errorCount(c.problems); n > 0 {
		errors = count(n, "error") + " in the inventory"
	}
	if n := len(c.ungranted); n > 0 {
		grants = grantsNeeded(n)
	}
	return join("; ", errors, c.gate.objection(), grants)
}

// maxDescription is GitHub's limit for a commit status.
const maxDescription = 140

// ReviewStatus gives the commit status. It fails for a conflict, for errors that the change brings
// or keeps in its files, for a host that it newly blocks, for an image that cannot be fetched, and
// for a touched host that lacks a grant. The description holds no outside text.
func ReviewStatus(r Review) (ok bool, description string) {
	if n := len(r.Conflict); n > 0 {
		return false, "Conflicts with the base branch in " + count(n, "file")
	}
	c := r.change()
	if objection := c.objection(); objection != "" {
		return false, objection
	}
	description = c.cost()
	if n := len(r.Unprobed); n > 0 {
		description += "; " + number(n) + " may need a grant after merge"
	}
	if n := len(r.Images); n > 0 {
		description += "; " + count(n, "image") + " not looked for"
	}
	return true, oneline.Fit(description, maxDescription)
}

// Followed reports whether the change is merged and every touched host is at rest. A host is not
// at rest while it is working, waiting, unknown, or drifted with a step that will correct it.
func Followed(r Review) bool {
	return r.Merged && r.After != nil && !slices.ContainsFunc(r.change().caused, inMotion)
}
