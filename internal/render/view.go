package render

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/action"
)

// row is one line of the side-by-side table. Its text is not yet escaped.
type row struct {
	label string
	// cells are Git, Ironic and the BMC.
	cells   [3]string
	finding bool
}

// fact is a labelled sentence about a host. Its text is not yet escaped.
type fact struct{ label, text string }

// observed gives every row that the three sources fill, whether or not they agree.
func observed(h *drift.HostReport) []row {
	wanted := cmp.Or(h.Wanted, &drift.Wanted{State: "not declared"})
	node := cmp.Or(h.Node, &drift.NodeSummary{})
	machine := cmp.Or(h.Machine, &drift.Machine{})
	var media []string
	for _, m := range machine.Media {
		if m.Inserted {
			media = append(media, m.Image)
		}
	}
	return []row{
		{label: "state", cells: [3]string{wanted.State, provisionState(h)}},
		{label: "power", cells: [3]string{wanted.Power, strings.TrimPrefix(node.PowerState, "power "), bmcPower(h)}},
		{label: "image", cells: [3]string{wanted.Image, node.Image, join(", ", media...)}},
		{label: "address", cells: [3]string{wanted.BMC, node.BMC}},
		{label: "MAC", cells: [3]string{wanted.BootMAC, strings.Join(node.MACs, ", "), strings.Join(machine.MACs, ", ")}},
		{label: "serial", cells: [3]string{wanted.Serial, "", machine.Serial}},
		{label: "UUID", cells: [3]string{2: machine.UUID}},
		{label: "model", cells: [3]string{2: join(" ", machine.Manufacturer, machine.Model)}},
		{label: "health", cells: [3]string{2: machine.Health}},
		{label: "BIOS", cells: [3]string{2: machine.BIOSVersion}},
	}
}

// provisionState does not claim that a node is absent when it may only be unread.
func provisionState(h *drift.HostReport) string {
	switch {
	case h.Node != nil:
		return h.Node.ProvisionState
	case h.Wanted == nil:
		// Ironic was not compared with at all.
		return ""
	}
	return "no node"
}

func bmcPower(h *drift.HostReport) string {
	switch {
	case h.Machine != nil:
		return strings.ToLower(h.Machine.PowerState)
	case h.BMCError != "":
		return "not read"
	}
	return ""
}

// withFindings adds a row for each finding, or marks the row that is already there.
func withFindings(rows []row, findings []drift.Finding) []row {
	known := len(rows)
	for _, f := range findings {
		found := row{join(" ", f.Code, f.Field), [3]string{f.Git, f.Ironic, f.BMC}, true}
		i := slices.IndexFunc(rows[:known], func(r row) bool { return !r.finding && strings.EqualFold(r.label, found.label) })
		if i < 0 {
			rows = append(rows, found)
			continue
		}
		for c, cell := range found.cells {
			rows[i].cells[c] = cmp.Or(cell, rows[i].cells[c])
		}
		rows[i].finding = true
	}
	return slices.DeleteFunc(rows, func(r row) bool { return !r.finding && r.cells == [3]string{} })
}

func allRows(h *drift.HostReport) []row { return withFindings(observed(h), h.Findings) }

// keyRows are state, power, the findings, and the image if one is to be deployed.
func keyRows(h *drift.HostReport) []row {
	return slices.DeleteFunc(allRows(h), func(r row) bool {
		key := r.label == "state" || r.label == "power" || r.label == "image" && takes(h, drift.Deploy)
		return !r.finding && !key
	})
}

// stepText is "deploy (destructive): detail".
func stepText(s drift.Step) string {
	return join(": ", string(s.Action)+" ("+string(s.Risk)+")", s.Detail)
}

// stepsText names the steps in order, and the risk of those that have one.
func stepsText(steps []drift.Step) string {
	var parts []string
	for _, s := range action.Outline(steps) {
		part := string(s.Action)
		if s.Risk != drift.Safe {
			part += " (" + string(s.Risk) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// losesNothing explains why a destructive step is not in the cost.
const losesNothing = "nothing that is known to be in use"

func destructive(s drift.Step) bool { return s.Risk == drift.Destructive }

func lossText(h *drift.HostReport) string {
	switch {
	case h.Loses == "" && h.Verdict != drift.Stuck && slices.ContainsFunc(h.Steps, destructive):
		return losesNothing
	case h.Loses == "":
		return ""
	case needsGrant(h):
		return lossWords[lossOf(h)][1] + "; waits for a grant"
	case h.Verdict == drift.Stuck:
		return lossWords[lossOf(h)][1] + ", if that step is taken"
	}
	return lossWords[lossOf(h)][1] + "; granted"
}

// nextStep must not read as an order to take the step by hand.
func nextStep(h *drift.HostReport) fact {
	switch {
	case len(h.Steps) == 0:
		return fact{}
	case h.Watched && !takingOver(h):
		return fact{"Its owner could", stepText(h.Steps[0])}
	case h.Verdict == drift.Stuck || h.Verdict == drift.Blocked || h.Verdict == drift.Held:
		return fact{"Once freed", "metalsync goes on with " + stepText(h.Steps[0])}
	}
	return fact{"Next step", stepText(h.Steps[0])}
}

// troubleFacts say what has gone wrong so far.
func troubleFacts(h *drift.HostReport) []fact {
	var facts []fact
	if h.Attempts > 0 {
		facts = append(facts, fact{"Attempts", strconv.Itoa(h.Attempts)})
	}
	if h.FirstError == h.LastError {
		facts = append(facts, fact{"First and latest error", h.FirstError})
	} else {
		facts = append(facts, fact{"First error", h.FirstError}, fact{"Latest error", h.LastError})
	}
	facts = append(facts, fact{"Next attempt", stamp(h.RetryAt)}, fact{"BMC error", h.BMCError})
	facts = append(facts, hardwareFacts(h)...)
	if n := h.Node; n != nil {
		facts = append(facts, fact{"Ironic's step", n.Step}, fact{"Fault", n.Fault})
		if n.Maintenance {
			facts = append(facts, fact{"Maintenance", cmp.Or(n.MaintenanceReason, "no reason given")})
		}
	}
	return facts
}

// standingFacts hold whatever the verdict is.
func standingFacts(h *drift.HostReport) []fact {
	var facts []fact
	if h.WipeOwed {
		facts = append(facts, fact{"Note", "A wipe is owed: the host is not reused or powered on until it is done."})
	}
	if takingOver(h) {
		facts = append(facts, fact{"Note", "The node is not ours yet: the first step takes it over."})
	} else if h.Watched {
		facts = append(facts, fact{"Note", "The node is not ours, so it is only watched."})
	}
	if h.Unverified {
		facts = append(facts, fact{"Note", "Unverified: no Redfish BMC confirms what Ironic says."})
	}
	for _, warning := range h.Warnings {
		facts = append(facts, fact{"Warning", warning})
	}
	return facts
}

func editFacts(h *drift.HostReport) []fact {
	if h.Edit == nil {
		return nil
	}
	var facts []fact
	for _, path := range slices.Sorted(maps.Keys(h.Edit.Set)) {
		facts = append(facts, fact{"Proposed edit", "set spec." + path + " to " + strconv.Quote(h.Edit.Set[path])})
	}
	return facts
}

// keyFacts are what a plan or a page says of a host below its table.
func keyFacts(h *drift.HostReport) []fact {
	facts := append([]fact{{"Cause", h.Message}, {"Since", stamp(h.Since)}}, troubleFacts(h)...)
	// An error that the cause quotes is not given twice.
	facts = slices.DeleteFunc(facts, func(f fact) bool { return strings.HasSuffix(f.label, " error") && strings.Contains(h.Message, f.text) })
	if stepsPlanned(h) {
		// Such a cause only repeats the steps.
		facts = facts[1:]
	}
	if h.Verdict != drift.Stuck {
		facts = append(facts, fact{"Steps", stepsText(h.Steps)})
	} else {
		if h.Node != nil {
			facts = append(facts, fact{"Locked by", h.Node.LockedBy})
		}
		facts = append(facts, nextStep(h))
	}
	return filled([]fact{{"Remedy", h.Remedy}}, editFacts(h), facts, []fact{{"Loses", lossText(h)}}, standingFacts(h))
}

func filled(lists ...[]fact) []fact {
	return slices.DeleteFunc(slices.Concat(lists...), func(f fact) bool { return f.text == "" })
}
