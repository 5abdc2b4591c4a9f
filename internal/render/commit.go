package render

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/oneline"
)

const (
	stepPrefix      = "Step: "
	inventoryPrefix = "Inventory: "
	// maxSubject is passed only by a subject's first clause.
	maxSubject     = 72
	maxChangeLines = 50
	// maxInSubject bounds one name or notice.
	maxInSubject = 48
)

// HostStep is a step and the host that it is for.
type HostStep struct {
	Host string
	Step drift.Step
}

// StepsMessage is the commit message of a journal push. StepsOf reads it back.
func StepsMessage(steps []HostStep, commit string) string {
	var actions []drift.Action
	hosts := map[drift.Action][]string{}
	var body strings.Builder
	for _, s := range steps {
		action := s.Step.Action
		if hosts[action] == nil {
			actions = append(actions, action)
		}
		hosts[action] = append(hosts[action], s.Host)
		fmt.Fprintln(&body, stepPrefix+quote(s.Host), quote(string(action)), quote(string(s.Step.Risk)), quote(s.Step.Detail))
	}
	var clauses []string
	for _, action := range actions {
		clauses = append(clauses, subjectText(string(action))+" on "+subjectHosts(hosts[action]))
	}
	subject := "Update the journal"
	if clauses != nil {
		subject = "Start " + fitClauses(clauses, ", ", maxSubject-len("Start "))
	}
	return message(subject, body.String(), commit)
}

// quote shows the joiners as escapes, so that the line is both inert and exact.
func quote(text string) string { return strconv.Quote(defuse(text, commitTriggers)) }

// StepsOf reads one host's steps, and the inventory commit, from a commit message of the status
// branch. A StatusMessage has the commit and no steps. Lines that it cannot read are passed over.
func StepsOf(message, host string) (steps []drift.Step, commit string) {
	found, commit := stepsWith(message, stepPrefix+quote(host)+" ")
	for _, s := range found {
		steps = append(steps, s.Step)
	}
	return steps, commit
}

// StepsIn is StepsOf for every host.
func StepsIn(message string) (steps []HostStep, commit string) { return stepsWith(message, stepPrefix) }

func stepsWith(message, prefix string) (steps []HostStep, commit string) {
	_, body, _ := strings.Cut(message, "\n")
	for line := range strings.Lines(body) {
		if rest, ok := strings.CutPrefix(line, inventoryPrefix); ok {
			commit = strings.TrimSpace(rest)
		}
		if !strings.HasPrefix(line, prefix) {
			continue
		}
		var s HostStep
		if _, err := fmt.Sscanf(line, stepPrefix+"%q %q %q %q", &s.Host, &s.Step.Action, &s.Step.Risk, &s.Step.Detail); err == nil {
			s.Host, s.Step.Detail = strings.ReplaceAll(s.Host, joiner, ""), strings.ReplaceAll(s.Step.Detail, joiner, "")
			steps = append(steps, s)
		}
	}
	return steps, commit
}

// StatusMessage is the commit message that takes the status branch from one report to the next.
// Before is nil for the first.
func StatusMessage(before, after *drift.Report) string {
	if before == nil {
		before = &drift.Report{}
	}
	was, hosts := hostsOf(before).byName(), hostsOf(after)
	now := hosts.byName()
	moved := hosts.where(func(h *drift.HostReport) bool {
		old := was[h.Name]
		return now[h.Name] == h && (old == nil || old.Verdict != h.Verdict || old.Reason != h.Reason)
	})
	gone := hostsOf(before).where(func(h *drift.HostReport) bool { return now[h.Name] == nil })

	clauses := verdictClauses(moved, len(hosts.with(drift.InSync)))
	if len(gone) > 0 {
		clauses = append(clauses, subjectHosts(gone.names())+" left the report")
	}
	clauses = append(clauses, siteClauses(before, after)...)
	if len(clauses) == 0 && len(moved) == 0 {
		if changed := hosts.where(func(h *drift.HostReport) bool { return !sameStored(was[h.Name], now[h.Name]) }); len(changed) > 0 {
			clauses = append(clauses, "New details for "+subjectHosts(changed.names()))
		}
	}
	inSync := count(len(hosts.with(drift.InSync)), "host") + " in sync"
	subject := join("; ", fitClauses(clauses, "; ", maxSubject-len("; "+inSync)), inSync)
	return message(subject, changeLines(moved, was), after.Commit)
}

func verdictClauses(moved hostList, inSync int) []string {
	var clauses []string
	for _, verdict := range verdictOrder {
		hosts := moved.shownAs(verdict)
		// The subject ends with the number in sync, which need not be said twice.
		if len(hosts) == 0 || verdict == drift.InSync && len(hosts) == inSync {
			continue
		}
		clause := subjectHosts(hosts.names()) + " " + predicate(len(hosts), verdict)
		if verdict == drift.InSync {
			clause += " now"
		}
		if !slices.ContainsFunc(hosts, func(h *drift.HostReport) bool { return h.Reason != hosts[0].Reason }) {
			clause = join(": ", clause, reasonText(hosts[0].Reason, subjectText))
		}
		clauses = append(clauses, clause)
	}
	return clauses
}

func siteClauses(before, after *drift.Report) []string {
	var clauses []string
	for _, notice := range after.Notices {
		if !slices.Contains(before.Notices, notice) {
			clauses = append(clauses, "Notice: "+subjectText(notice))
		}
	}
	if len(after.Notices) < len(before.Notices) {
		clauses = append(clauses, count(len(before.Notices)-len(after.Notices), "notice")+" lifted")
	}
	switch {
	case slices.Equal(before.Problems, after.Problems):
	case len(after.Problems) == 0:
		clauses = append(clauses, "Inventory problems corrected")
	default:
		clauses = append(clauses, problemTally(after.Problems)+" in the inventory")
	}
	if len(before.StaleGrants) != len(after.StaleGrants) {
		clauses = append(clauses, count(len(after.StaleGrants), "stale grant"))
	}
	return clauses
}

func sameStored(a, b *drift.HostReport) bool {
	return reflect.DeepEqual(a, b) || bytes.Equal(marshal(stored(a)), marshal(stored(b)))
}

func changeLines(moved hostList, was map[string]*drift.HostReport) string {
	slices.SortStableFunc(moved, func(a, b *drift.HostReport) int { return urgency(shown(a)) - urgency(shown(b)) })
	var b strings.Builder
	for _, h := range moved[:min(len(moved), maxChangeLines)] {
		previous := "new"
		if old := was[h.Name]; old != nil {
			previous = "was " + verdictWord(shown(old))
		}
		fmt.Fprintf(&b, "- %s (%s)\n", group{h}.title(commitText), previous)
	}
	if len(moved) > maxChangeLines {
		fmt.Fprintf(&b, "- and %s more\n", number(len(moved)-maxChangeLines))
	}
	return b.String()
}

func message(subject, body, commit string) string {
	if commit != "" {
		commit = inventoryPrefix + commitText(commit) + "\n"
	}
	return join("\n", subject+"\n", body, commit)
}

func subjectText(text string) string { return commitText(oneline.Fit(Line(text), maxInSubject)) }

func subjectHosts(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) == 1 {
		return subjectText(names[0])
	}
	return count(len(names), "host")
}

// fitClauses keeps the first clause, and as many of the next as there is room for.
func fitClauses(clauses []string, separator string, room int) string {
	const more = " and more"
	n := len(clauses)
	if n <= 1 || width(strings.Join(clauses, separator)) <= room {
		return strings.Join(clauses, separator)
	}
	for n > 1 && width(strings.Join(clauses[:n], separator)+more) > room {
		n--
	}
	return strings.Join(clauses[:n], separator) + "," + more
}
