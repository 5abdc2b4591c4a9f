package render

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
)

// Image is one that some hosts would be deployed with.
type Image struct {
	Hosts []string
	// Problem says why Ironic could not fetch it. Without one, Skipped says why it was not looked for.
	Problem, Skipped string
}

// gate is what a required status weighs, besides errors and missing grants.
type gate struct {
	// blocked were not blocked before, and would be for something that no grant in the comment cures.
	blocked hostList
	// atRisk have a grant, and something that keeps their plan from showing what it would allow.
	atRisk hostList
	// remembered were planned from the journal, because their BMCs cannot be read.
	remembered hostList
	images     []Image
}

// gate is empty once the change is merged. was holds the hosts as they are without the change.
func (r Review) gate(c change, was map[string]*drift.HostReport) gate {
	if r.Merged {
		return gate{}
	}
	granted, unprobed, ungranted := setOf(r.Granted), setOf(r.Unprobed), c.ungranted.byName()
	g := gate{images: r.Images}
	g.blocked = c.caused.with(drift.Blocked).where(func(h *drift.HostReport) bool {
		if old := was[h.Name]; old != nil && old.Verdict == drift.Blocked {
			return false
		}
		// A machine that nobody has read may turn out to be empty, and an invalid host counts among the errors.
		reason := drift.Reason(h.Reason)
		forGrant := reason == drift.ReasonWipeNotGranted || reason == drift.ReasonStopNotGranted
		return (!forGrant || ungranted[h.Name] == nil && !unprobed[h.Name]) && reason != drift.ReasonInvalidHost
	})
	g.atRisk = slices.Concat(c.caused, c.unmoved).where(func(h *drift.HostReport) bool {
		stopped := h.Verdict == drift.Unknown || h.Verdict == drift.Blocked || h.Verdict == drift.Held
		// No other count has a stuck host's loss, which follows as soon as it is freed.
		return granted[h.Name] && (stopped && h.Loses == "" || h.Verdict == drift.Stuck) && !needsGrant(h)
	})
	g.remembered = c.caused.where(func(h *drift.HostReport) bool { return h.BMCError != "" && len(h.Steps) > 0 })
	return g
}

func (g gate) objection() string {
	var blocked, images string
	if n := len(g.blocked); n > 0 {
		blocked = count(n, "host") + " would be blocked"
	}
	if n := len(slices.DeleteFunc(slices.Clone(g.images), func(i Image) bool { return i.Problem == "" })); n > 0 {
		images = count(n, "image") + " cannot be fetched"
	}
	return join("; ", blocked, images)
}

// doubtSection names the hosts whose plans are less sure than the others'.
func (g gate) doubtSection() section {
	var s section
	if n := len(g.atRisk); n > 0 {
		s.items = append(s.items, "**"+count(n, "host")+" may lose disks under a grant, once nothing stops the work:** "+some(g.atRisk.names(), namesInView, code)+"\n\n")
	}
	if n := len(g.remembered); n > 0 {
		s.items = append(s.items, "**"+count(n, "host")+" planned from the journal, to go ahead when the BMC can be read:** "+some(g.remembered.names(), namesInView, code)+"\n\n")
	}
	return s
}

func imageSection(images []Image) section {
	const namesShown = 3
	s := section{head: "### Images\n\n"}
	for _, image := range images {
		lead, why := "**Cannot be fetched**", image.Problem
		if why == "" {
			lead, why = "Not looked for", image.Skipped
		}
		s.items = append(s.items, lead+", for "+some(image.Hosts, namesShown, code)+": "+prose(why)+"\n\n")
	}
	return s
}
