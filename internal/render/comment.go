package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// Comment is the text for a pull request, in at most limit bytes, or whole if limit is 0. When it
// is shortened, lost disks are kept first, it ends by saying where the rest is, and whole is the
// text that it was cut from.
func Comment(r Review, limit int) (body, whole string) {
	var d document
	switch {
	case len(r.Conflict) > 0:
		d = document{
			paragraph("**This change conflicts with the base branch, so it has no plan.**"),
			paragraph("Resolve the conflicts in " + some(r.Conflict, namesInView, code) + "."),
			footer(r),
		}
	case r.NoPlan != "":
		d = document{paragraph("**This change has no plan:** " + r.NoPlan + "."), problemSection("### Problems", r.change().problems), footer(r)}
	case r.Merged:
		d = rollout(r)
	default:
		d = preview(r)
	}
	rest := "run `metalsync plan -c FILE --dir PATH` on a checkout of this branch"
	if r.Merged {
		rest = "run `metalsync plan -c FILE`"
	}
	if page := link("the whole text", r.RestURL); page != "" {
		rest = "see " + page
	}
	if r.Commands {
		d.adviseCommands(r.Merged)
	}
	body, fits := d.fit(limit, "**Shortened to fit:** "+rest+".")
	if fits {
		return body, ""
	}
	return body, d.whole()
}

// adviseCommands makes the hosts' remedies agree with the advice at the top.
func (d document) adviseCommands(merged bool) {
	advice := strings.NewReplacer("meant, commit the output of `metalsync grant` for this host", "meant, comment `/metalsync grant`",
		"intended, commit the following as a new file in the inventory", "intended, the command commits the following. You can also paste it into a new file of the inventory")
	if merged {
		advice = strings.NewReplacer("commit the output of `metalsync promote`", "comment `/metalsync promote`")
	}
	for _, s := range d {
		for i, item := range s.items {
			s.items[i] = advice.Replace(item)
		}
	}
}

// Markdown is a plan in the form of a comment, for every host that differs.
func Markdown(r *drift.Report) string {
	hosts := hostsOf(r)
	c := change{caused: hosts.where(differs), ungranted: hosts.where(needsGrant), problems: r.Problems}
	d := append(document{rolloutSection(r.Rollouts, promoteByCommit)}, c.opening(withoutHalts(r), section{}, grantByCommand)...)
	d = append(d, incidentSection("### Incidents", r.Incidents),
		groupSection("### Hosts that differ", c.caused.where(notStuck).groups()),
		problemSection("### Problems", c.problems),
		groupSection("### Stuck hosts", c.caused.with(drift.Stuck).groups()),
		plannedWaves(c.caused.waves()), grantSection(c.ungranted), staleSection("###", r.StaleGrants),
		paragraph("Site "+code(r.Site)+". "+hosts.summary()+"."))
	return d.whole()
}

// opening says what is wanted of the reader, gives the cost, and names the hosts that bear it. A short
// grant follows them at once.
func (c change) opening(notices []string, shortGrant section, toGrant string) document {
	d := document{c.demand(toGrant), paragraph("**" + c.cost() + ".**")}
	lists := c.caused.byEffect()
	return append(d, imageSection(c.images), lossSection("### Disks lost", c.caused), c.doubtSection(), effectSection("### Reboots and power", lists[:], rescued, reboots, powersOff), noticeSection(notices), shortGrant)
}

// How to give a grant, as the start of a sentence.
const (
	grantByComment = "Comment `/metalsync grant`"
	grantByPasting = "Commit the grant below"
	grantByCommand = "Commit what `metalsync grant -c FILE --dir PATH --all` prints"
)

// demand is empty for a change that is ready.
func (c change) demand(toGrant string) section {
	objection, granting := c.objection(), len(c.ungranted) > 0
	switch {
	case objection == "":
		return section{}
	case !granting:
		return paragraph("**Correct the change.** Not ready: " + objection + ".")
	case objection != grantsNeeded(len(c.ungranted)):
		// A correction may change what is lost, and so void the grant.
		toGrant = "Correct the change. Then " + strings.ToLower(toGrant[:1]) + toGrant[1:]
	}
	return paragraph("**" + toGrant + " if this loss is intended.** Not ready: " + objection + ".")
}

func preview(r Review) document {
	c := r.change()
	reached := headedGroups("### Hosts that this change reaches", c.caused.where(notStuck).groups(), group.outlook)
	reached.items = slices.Concat(reached.items,
		namedItems("with no new steps", c.unmoved.where(notStuck).names()),
		namedItems("no longer declared", c.gone))
	unprobed := section{items: namedItems("not probed, which may need a grant after merge", r.Unprobed)}
	stuck := slices.Concat(c.caused, c.unmoved).with(drift.Stuck)
	var shortGrant, longGrant section
	if len(c.ungranted) > maxGrantsInView {
		longGrant = r.grantSection(c)
	} else {
		shortGrant = r.grantSection(c)
	}
	toGrant := grantByCommand
	if r.Commands {
		toGrant = grantByComment
	} else if len(shortGrant.items) > 0 {
		toGrant = grantByPasting
	}
	return append(c.opening(r.after().Notices, shortGrant, toGrant), reached, unprobed,
		problemSection("### Problems", c.problems),
		groupSection("### Stuck hosts that it touches", stuck.groups()),
		plannedWaves(c.caused.waves()), longGrant, driveSection(r),
		staleSection("###", ownStaleGrants(r)), footer(r))
}

// ownStaleGrants tell the author that a grant no longer fits the change.
func ownStaleGrants(r Review) []drift.StaleGrant {
	touched := setOf(r.Touched)
	return slices.DeleteFunc(slices.Clone(r.after().StaleGrants), func(g drift.StaleGrant) bool { return !touched[g.Host] })
}

// rollout says nothing of other hosts, so that their news does not edit a merged pull request.
func rollout(r Review) document {
	c := r.change()
	done, rollouts := c.caused.with(drift.InSync), rolloutsOf(r.after(), r.Touched)
	headline := "Merged and rolled out."
	switch {
	case r.Expired:
		headline = "Merged, and not finished. This comment is no longer updated."
	case slices.ContainsFunc(rollouts, halted):
		headline = "Merged, and halted because of " + some(haltedBy(rollouts), aFew, code) + "."
	case slices.ContainsFunc(rollouts, func(r drift.Rollout) bool { return r.Reason == drift.ReasonWaitingPromotion }):
		headline = "Merged, and waiting to be promoted."
	case slices.ContainsFunc(c.caused, inMotion):
		headline = "Merged, and rolling out."
	case len(done) < len(c.caused):
		headline = "Merged, but not every host has reached its goal. This comment is no longer updated."
	}
	headline = "**" + headline + "**"
	if len(c.caused) > 0 {
		headline += " " + c.caused.summary() + "."
	}
	remaining := c.caused.where(differs)
	promote := promoteByCommit
	if r.Commands {
		promote = promoteByComment
	}
	d := document{rolloutSection(rollouts, promote), paragraph(headline)}
	if len(remaining) > 0 {
		d = append(d, noticeSection(withoutHalts(r.after())))
	}
	return append(d, freeSection("###", c.caused), lossSection("### What the remaining hosts lose", remaining),
		groupSection("### Not done", remaining.groupsByUrgency()),
		problemSection("### Problems", c.problems), waveSection(c.caused.waves()), r.grantSection(c),
		section{head: "### Done\n\n", items: slices.Concat(namedItems("in sync", done.names()), namedItems("no longer declared", c.gone))},
		footer(r))
}

func footer(r Review) section {
	text := "From metalsync"
	if site := code(cmp.Or(r.after().Site, r.before().Site)); site != "" {
		text += " for site " + site
	}
	text += "."
	// No count, or every change in the fleet would edit every open pull request.
	if !r.Merged && len(r.Conflict) == 0 && r.NoPlan == "" {
		text += " Any drift that this change does not reach is left out."
	}
	if page := link("status of the fleet", r.ReportURL); page != "" {
		text += " See the " + page + "."
	}
	return paragraph("---\n\n" + text)
}

func namedItems(description string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	items := nameItems(names)
	items[0] = "#### " + count(len(names), "host") + " " + description + "\n\n" + items[0]
	return items
}

// effectSection never folds its names away: a reviewer must see them.
func effectSection(title string, byEffect []hostList, effects ...effect) section {
	s := section{head: title + "\n\n"}
	for _, e := range effects {
		n := len(byEffect[e])
		lead := "**" + count(n, "host") + " " + e.words(n) + ":** "
		for names := range slices.Chunk(byEffect[e].names(), namesInView) {
			s.items = append(s.items, lead+codeList(names)+"\n\n")
			lead = ""
		}
	}
	return s
}
