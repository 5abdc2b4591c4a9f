package render

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/phrase"
)

// needsPerson is true of a host that the agent will not correct. One that waits behind a failed host needs nobody.
func needsPerson(h *drift.HostReport) bool {
	return h.Verdict == drift.Stuck || shown(h) == drift.Blocked || h.Verdict == drift.Orphan ||
		h.Verdict == drift.Drifted && !correcting(h)
}

// inNeed returns the hosts that need a person. A canary that has halted its rollout does even when it
// has recovered, and is then listed as stuck, since it takes a retry to go on.
func inNeed(r *drift.Report) hostList {
	lapsed := map[string]bool{}
	for _, rollout := range r.Rollouts {
		for _, name := range rollout.FailedCanaries() {
			lapsed[name] = true
		}
	}
	hosts := hostsOf(r).where(func(h *drift.HostReport) bool { return needsPerson(h) || lapsed[h.Name] })
	for i, h := range hosts {
		if !needsPerson(h) {
			hosts[i] = &drift.HostReport{
				Name: h.Name, Verdict: drift.Stuck, File: h.File, Line: h.Line, URL: h.URL, Command: h.Command, Wanted: h.Wanted, Node: h.Node, Machine: h.Machine,
				Message: "it failed as a canary, after it was back", Remedy: drift.ReasonRolloutHalted.Remedy(),
			}
		}
	}
	return hosts
}

// Proposal is what the branch of the drift pull request holds besides the report.
type Proposal struct {
	// Edited are hosts whose documents it changes, and Declared are orphans that it gives one.
	Edited, Declared []string
	// Foreign means that the branch has a person's commits, and so is not kept up to date.
	Foreign bool
}

func (p Proposal) sections() document {
	switch {
	case p.Foreign:
		return document{paragraph("**The branch has a person's commits, so metalsync leaves it alone.** " +
			"This description is up to date, but the files may not be. Delete the branch to have them written afresh.")}
	case len(p.Edited)+len(p.Declared) == 0:
		return document{paragraph("It proposes no edit, so there is no need to merge it.")}
	}
	var d document
	if len(p.Edited) > 0 {
		d = append(d, section{
			head:  "### Proposed edits\n\nMerging accepts the edits for these hosts. Check each against the machine first.\n\n",
			items: nameItems(slices.Sorted(slices.Values(p.Edited))),
		})
	}
	if len(p.Declared) > 0 {
		d = append(d, section{
			head:  "### Proposed declarations\n\nMerging declares these orphans as they are now. Check that each `credentialsName` names a secret of yours.\n\n",
			items: nameItems(slices.Sorted(slices.Values(p.Declared))),
		})
	}
	return d
}

// DriftInDoubt reports whether a host that the body of a drift pull request names cannot be read
// now, so that its trouble may well remain.
func DriftInDoubt(r *drift.Report, body string) bool {
	return slices.ContainsFunc(hostsOf(r).with(drift.Unknown), func(h *drift.HostReport) bool { return strings.Contains(body, code(h.Name)) })
}

// DriftPullRequest gives the pull request that carries the drift report, with a body of at most
// limit bytes, or whole if limit is 0. It is needed while hosts are stuck, blocked, orphaned, or
// drifted with no step to correct them.
func DriftPullRequest(r *drift.Report, p Proposal, reportURL string, limit int) (title, body string, needed bool) {
	hosts := inNeed(r)
	if len(hosts) == 0 {
		return "", "", false
	}
	about := "metalsync keeps this pull request up to date, and closes it when all is well."
	if page := link("status of the fleet", reportURL); page != "" {
		about += " See also the " + page + "."
	}
	d := slices.Concat(document{haltSection(r), attention(hosts), freeSection("###", hosts), paragraph(about)}, p.sections(), driftSections(r, hosts))
	body, _ = d.fit(limit, "**Shortened to fit:** the report among this pull request's files has the rest.")
	return "Drift at " + subjectText(r.Site) + ": " + hosts.tally(), body, true
}

// DriftReport is the Markdown file that the drift pull request carries. Hosts that are well, or
// that the agent is correcting, have no effect on it.
func DriftReport(r *drift.Report) []byte {
	hosts := inNeed(r)
	d := document{paragraph("# Drift at site " + code(r.Site)), haltSection(r), attention(hosts)}
	return []byte(append(d, driftSections(r, hosts)...).whole())
}

func haltSection(r *drift.Report) section {
	return rolloutSection(slices.DeleteFunc(slices.Clone(r.Rollouts), func(r drift.Rollout) bool { return !halted(r) }), "")
}

func attention(hosts hostList) section {
	n := len(hosts)
	if n == 0 {
		return paragraph("No host needs a person.")
	}
	return paragraph("**" + count(n, "host") + phrase.Agree(n, " needs", " need") + " a person: " + hosts.tally() + ".**")
}

func driftSections(r *drift.Report, hosts hostList) document {
	// A token here would let the agent's own pull request pass for a reviewed grant.
	var tokens []string
	for _, h := range hostsOf(r).where(needsGrant) {
		if h.Grant.Token != "" {
			tokens = append(tokens, h.Grant.Token, "(token)")
		}
	}
	withoutTokens := strings.NewReplacer(tokens...)

	index := hosts.byName()
	incidents := slices.DeleteFunc(slices.Clone(r.Incidents), func(i drift.Incident) bool {
		return !slices.ContainsFunc(i.Hosts, func(name string) bool { return index[name] != nil })
	})
	d := document{noticeSection(r.Notices), failedPartSection("###", hosts), incidentSection("### Incidents", incidents)}
	for _, verdict := range verdictOrder {
		d = append(d, groupSection("### "+capital(verdictWord(verdict)), hosts.shownAs(verdict).groups()))
	}
	for _, s := range d {
		for i, item := range s.items {
			s.items[i] = withoutTokens.Replace(item)
		}
	}
	return d
}
