package sim

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	memoryPath   = SystemPath + "/Memory"
	adaptersPath = chassisPath + "/NetworkAdapters"
	powerPath    = chassisPath + "/Power"
	logPath      = SystemPath + "/LogServices/SEL"
)

// Part is a replaceable part, beside the processors and the drives that every machine has.
type Part struct {
	// Kind is "memory", "nic" or "power-supply".
	Kind, Slot, Serial string
	// Health is "OK" if empty.
	Health string
}

// LogEntry is one line of a BMC's event log.
type LogEntry struct {
	At                time.Time
	Severity, Message string
}

// ServerParts are those of a common server with two sockets: 16 DIMMs, two NICs and two power supplies.
func ServerParts(machine int) (parts []Part) {
	add := func(kind, slot string) {
		// Real serials compress as badly.
		serial := uint32(machine*64+len(parts)+1) * 2654435761
		parts = append(parts, Part{Kind: kind, Slot: slot, Serial: fmt.Sprintf("%08X", serial)})
	}
	for i := range 16 {
		add("memory", fmt.Sprintf("DIMM %c%d", 'A'+i/8, 1+i%8))
	}
	for _, n := range []string{"1", "2"} {
		add("nic", "PCIe "+n)
		add("power-supply", "PSU "+n)
	}
	return parts
}

// Log adds a line to the BMC's event log. A BMC has no log until then.
func (m *Machine) Log(severity, message string) {
	m.Change(func(s *State) { s.Log = append(slices.Clone(s.Log), LogEntry{m.fleet.now, severity, message}) })
}

// FailPart makes the part in a slot critical, and the machine with it, and logs a message.
func (m *Machine) FailPart(slot, message string) {
	m.changePart(slot, func(p *Part) { p.Health = "Critical" })
	m.Log("Critical", message)
}

// ReplacePart puts a sound part with another serial in a slot.
func (m *Machine) ReplacePart(slot, serial string) {
	m.changePart(slot, func(p *Part) { p.Serial, p.Health = serial, "" })
}

func (m *Machine) changePart(slot string, change func(*Part)) {
	m.Change(func(s *State) {
		s.Parts, s.Health = slices.Clone(s.Parts), "OK"
		change(&s.Parts[slices.IndexFunc(s.Parts, func(p Part) bool { return p.Slot == slot })])
		if slices.ContainsFunc(s.Parts, func(p Part) bool { return p.Health != "" }) {
			s.Health = "Critical"
		}
	})
}

// withParts adds to a system or a chassis its links to what the machine has.
func (b *bmc) withParts(target string, doc object) object {
	s := &b.machine.state
	switch {
	case target == SystemPath && len(s.Log) > 0:
		doc["LogServices"] = link(path.Dir(logPath))
	case target == chassisPath && len(s.Parts) > 0:
		doc["NetworkAdapters"], doc["Power"] = link(adaptersPath), link(powerPath)
	}
	if target == SystemPath && len(s.Parts) > 0 {
		doc["Memory"] = link(memoryPath)
	}
	return doc
}

// partResource returns nil for a path that is not about parts or the log.
func (b *bmc) partResource(target string) object {
	switch target {
	case powerPath:
		return object{"PowerSupplies": b.parts("power-supply")}
	case path.Dir(logPath):
		return object{"Members": []object{link(logPath)}, "Members@odata.count": 1}
	case logPath:
		return object{"Entries": link(logPath + "/Entries")}
	case logPath + "/Entries":
		entries := []object{}
		for i, e := range b.machine.state.Log {
			id := strconv.Itoa(i + 1)
			entries = append(entries, object{"@odata.id": target + "/" + id, "Id": id, "Created": e.At.Format(time.RFC3339), "Severity": e.Severity, "Message": e.Message})
		}
		return object{"Members": entries, "Members@odata.count": len(entries)}
	}
	for collection, kind := range map[string]string{memoryPath: "memory", adaptersPath: "nic"} {
		if !strings.HasPrefix(target, collection) {
			continue
		}
		parts := b.parts(kind)
		if target == collection {
			return object{"Members": links(target, numbered(len(parts))), "Members@odata.count": len(parts)}
		}
		if i := slices.Index(numbered(len(parts)), strings.TrimPrefix(target, collection+"/")); i >= 0 {
			return parts[i]
		}
	}
	return nil
}

func (b *bmc) parts(kind string) (docs []object) {
	for _, p := range b.machine.state.Parts {
		if p.Kind != kind {
			continue
		}
		doc := object{
			"Model": "Simulated " + kind, "SerialNumber": p.Serial, "Status": healthy,
			"Location": object{"PartLocation": object{"ServiceLabel": p.Slot}},
		}
		if p.Health != "" {
			doc["Status"] = object{"State": "Enabled", "Health": p.Health}
		}
		if kind == "memory" {
			doc["CapacityMiB"] = 8 << 10
		}
		docs = append(docs, doc)
	}
	return docs
}
