package render

import (
	"cmp"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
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
	body, fits := d.fit(limit, "**Shortened to fit:** "+rest+".")
	if fits {
		return body, ""
	}
	return body, d.whole()
}

// Markdown is a plan in the form of a comment, for every host that differs.
func Markdown(r *drift.Report) string {
	hosts := hostsOf(r)
	c := change{caused: hosts.where(differs), ungranted: hosts.where(needsGrant), problems: r.Problems}
	d := c.opening(r.Notices, section{})
	d = append(d, incidentSection("### Incidents", r.Incidents),
		groupSection("### Hosts that differ", c.caused.where(notStuck).groups()),
		problemSection("### Problems", c.problems),
		groupSection("### Stuck hosts", c.caused.with(drift.Stuck).groups()),
		waveSection(c.caused.waves()), grantSection(c.ungranted), staleSection("###", r.StaleGrants),
		paragraph("Site "+code(r.Site)+". "+hosts.summary()+"."))
	return d.whole()
}

// opening gives the cost, and names the hosts that bear it. A short grant follows them at once.
func (c change) opening(notices []string, shortGrant section) document {
	d := document{paragraph("**" + c.cost() + ".**")}
	if objection := c.objection(); objection != "" {
		advice := ""
		if len(shortGrant.items) > 0 {
			advice = " The grant to commit is below."
		} else if len(c.ungranted) > 0 {
			advice = " `metalsync grant -c FILE --dir PATH --all` prints the document to commit."
		}
		d = append(d, paragraph("**Not ready:** "+objection+"."+advice))
	}
	lists := c.caused.byEffect()
	return append(d, imageSection(c.images), lossSection(c.caused), c.doubtSection(), effectSection("### Reboots and power", lists[:], reboots, powersOff), noticeSection(notices), shortGrant)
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
	return append(c.opening(r.after().Notices, shortGrant), reached, unprobed,
		problemSection("### Problems", c.problems),
		groupSection("### Stuck hosts that it touches", stuck.groups()),
		waveSection(c.caused.waves()), longGrant,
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
	done := c.caused.with(drift.InSync)
	headline := "Merged and rolled out."
	switch {
	case r.Expired:
		headline = "Merged, and not finished. This comment is no longer updated."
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
	d := document{paragraph(headline)}
	if len(remaining) > 0 {
		d = append(d, noticeSection(r.after().Notices))
	}
	return append(d, lossSection(remaining),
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

// lossSection has a row for each host while they are few, and otherwise lists their names.
func lossSection(hosts hostList) section {
	const title, maxRows = "### Disks lost", 20
	losing := hosts.where(func(h *drift.HostReport) bool { return effectOf(h).destroys() })
	if len(losing) > maxRows {
		lists := losing.byEffect()
		return effectSection(title, lists[:], losesAll, losesAny, losesNamed, losesRoot, losesSystem,
			wouldLoseAll, wouldLoseAny, wouldLoseNamed, wouldLoseRoot, wouldLoseSystem)
	}
	s := tableSection(title, "Host", "Loses", "Holds now", "Becomes", "Grant")
	for _, h := range losing {
		grant, becomes := "granted", ""
		if needsGrant(h) {
			grant = "**missing**"
		}
		if w := h.Wanted; w != nil {
			becomes = w.State
			if w.State == string(inventory.Active) {
				becomes = cmp.Or(w.Image, w.State)
			}
		}
		images := withoutSharedDirectory(h.Contents, becomes)
		s.items = append(s.items, tableRow(code(h.Name), lossWords[lossOf(h)][0], prose(images[0]), code(images[1]), grant))
	}
	return s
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
