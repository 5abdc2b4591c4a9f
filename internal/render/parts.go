package render

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strconv"

	"github.com/metalsync/metalsync/drift"
)

// HostFinder is HostOf for many hosts, which reads each file once. It finds none in a damaged file.
func HostFinder(tree fs.FS) func(name string) *drift.HostReport {
	files := map[string]map[string]*drift.HostReport{}
	return func(name string) *drift.HostReport {
		file := HostFile(name)
		if files[file] == nil {
			var shard drift.Report
			if readJSON(tree, file, &shard.Hosts) != nil {
				shard.Hosts = nil
			}
			files[file] = hostsOf(&shard).byName()
		}
		return files[file][name]
	}
}

// PartsMessage is the message of a commit whose only news is of parts.
func PartsMessage(hosts []string) string { return "Record the parts of " + subjectHosts(hosts) }

// failedPartSection has all that a repair needs in one row, however its host is grouped below.
func failedPartSection(level string, hosts hostList) section {
	s := tableSection(level+" Failed parts", "Host", "Part", "Slot", "Serial", "Health", "The BMC's log", "To hold the host")
	for _, h := range hosts {
		if len(h.FailedParts) == 0 {
			continue
		}
		name, hold := cmp.Or(link(code(h.Name), h.URL), code(h.Name)), "Set `spec.hold`"
		if h.ReasonCode() == drift.ReasonOnHold {
			hold = "It is held"
		} else if h.HoldCommand != "" {
			hold = "Comment " + code(h.HoldCommand)
		}
		for _, p := range h.FailedParts {
			s.items = append(s.items, tableRow(name, code(join(" ", string(p.Kind), p.Model)), code(p.Slot), code(p.Serial), code(p.Health), code(logText(h.LogOf(p))), hold))
		}
	}
	return s
}

func logText(e drift.LogEntry) string { return join(" ", stamp(e.At), e.Message) }

const logLabel = "BMC log"

// hardwareFacts say what the BMC has logged of a fault, or what it said before it fell silent.
func hardwareFacts(h *drift.HostReport) (facts []fact) {
	for _, entry := range h.BMCLog {
		facts = append(facts, fact{logLabel, logText(entry)})
	}
	if known := h.LastKnown; known != nil && known.Machine != nil {
		m := known.Machine
		facts = append(facts, fact{"Last known", "until " + stamp(known.Until) + ": " + join(", ",
			join(" ", m.Manufacturer, m.Model), labelled("serial", m.Serial), labelled("BIOS", m.BIOSVersion), labelled("power", m.Power()), labelled("health", m.Health))})
	}
	return facts
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// changesShown is how many of a host's latest changes of parts an explanation lists.
const changesShown = 10

// explainParts lists the parts, and their latest changes.
func explainParts(out *screen, h *drift.HostReport) {
	m, title := h.Machine, "Parts"
	if m == nil && h.LastKnown != nil {
		m, title = h.LastKnown.Machine, "Parts, as last known"
	}
	if m == nil || len(m.Parts)+len(m.UnreadParts) == 0 {
		return
	}
	out.heading(bold, title)
	var facts []fact
	for _, p := range m.Parts {
		facts = append(facts, fact{string(p.Kind), join(": ", p.Slot, join(", ", p.Health, p.Model, sizeText(p), labelled("serial", p.Serial), labelled("firmware", p.Firmware)))})
	}
	for _, kind := range slices.Sorted(maps.Keys(m.UnreadParts)) {
		facts = append(facts, fact{"Not read", string(kind) + ": " + m.UnreadParts[kind]})
	}
	for _, change := range h.PartChanges[max(len(h.PartChanges)-changesShown, 0):] {
		facts = append(facts, fact{"Changed", stamp(change.At) + ": " + change.String()})
	}
	out.facts(facts)
}

func sizeText(p drift.HardwarePart) string {
	switch {
	case p.Size == 0:
		return ""
	case p.Kind == drift.KindMemory:
		return strconv.FormatFloat(float64(p.Size>>26)/16, 'f', -1, 64) + " GiB"
	}
	return strconv.FormatInt((p.Size+5e8)/1e9, 10) + " GB"
}
