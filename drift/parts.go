package drift

import (
	"slices"
	"strings"
	"time"
	"unicode"
)

// PartKind says what a HardwarePart is.
type PartKind string

// The kinds of part.
const (
	KindCPU         PartKind = "cpu"
	KindMemory      PartKind = "memory"
	KindDrive       PartKind = "drive"
	KindNIC         PartKind = "nic"
	KindGPU         PartKind = "gpu"
	KindPowerSupply PartKind = "power-supply"
)

// PartKinds lists every kind, in the order of Machine.Parts.
func PartKinds() []PartKind {
	return []PartKind{KindCPU, KindMemory, KindDrive, KindNIC, KindGPU, KindPowerSupply}
}

// Source returns the resources in which a BMC lists the parts of a kind.
func (k PartKind) Source() Part {
	switch k {
	case KindCPU, KindGPU:
		return PartProcessors
	case KindMemory:
		return PartMemory
	case KindDrive:
		return PartDrives
	case KindNIC:
		return PartAdapters
	case KindPowerSupply:
		return PartPowerSupplies
	}
	return ""
}

// HardwarePart is something in a machine that can be replaced. What the BMC does not say is empty.
type HardwarePart struct {
	Kind PartKind `json:"kind"`
	// Slot is the BMC's name for its place. No two parts of one kind share it.
	Slot     string `json:"slot"`
	Model    string `json:"model,omitempty"`
	Serial   string `json:"serial,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	// Health is "OK", "Warning", "Critical" or a vendor's own word.
	Health string `json:"health,omitempty"`
	// Size is in bytes, for memory and drives.
	Size int64 `json:"size,omitempty"`
}

// Failed takes a health that it does not know for a fault.
func (p HardwarePart) Failed() bool { return p.Health != "" && p.Health != "OK" }

// String is "memory DIMM A1 (serial 2E67A645)".
func (p HardwarePart) String() string {
	if p.Serial == "" {
		return string(p.Kind) + " " + p.Slot
	}
	return string(p.Kind) + " " + p.Slot + " (serial " + p.Serial + ")"
}

// PartEvent is what happened to a part.
type PartEvent string

// The events.
const (
	PartAdded     PartEvent = "added"
	PartRemoved   PartEvent = "removed"
	PartReplaced  PartEvent = "replaced"
	PartFailed    PartEvent = "failed"
	PartRecovered PartEvent = "recovered"
)

// PartChange is one entry in the history of a machine's parts.
type PartChange struct {
	// At is when the agent first saw it.
	At    time.Time `json:"at"`
	Event PartEvent `json:"event"`
	// Part is as it is since then, or as it last was if it is removed. Was is the one that it replaced.
	Part HardwarePart  `json:"part"`
	Was  *HardwarePart `json:"was,omitempty"`
}

// String is "memory DIMM A1 (serial 2E67A645) was replaced by serial 50D28751".
func (c PartChange) String() string {
	switch {
	case c.Was != nil && c.Part.Serial != "":
		return c.Was.String() + " was replaced by serial " + c.Part.Serial
	case c.Was != nil:
		return c.Was.String() + " was replaced"
	case c.Event == PartFailed:
		return c.Part.String() + " failed: " + c.Part.Health
	case c.Event == PartRecovered:
		return c.Part.String() + " recovered"
	}
	return c.Part.String() + " was " + string(c.Event)
}

// LogEntry is one line of a BMC's own log.
type LogEntry struct {
	// At is by the BMC's clock, and zero if it gives no time.
	At time.Time `json:"at,omitzero"`
	// Severity is "OK", "Warning", "Critical", a vendor's own word, or empty.
	Severity string `json:"severity,omitempty"`
	// Message is one line of about 256 bytes at most.
	Message string `json:"message"`
}

// Names reports whether the entry has the words of a part's slot, or its serial.
func (e LogEntry) Names(p HardwarePart) bool {
	words := func(text string) string {
		apart := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), apart), " ") + " "
	}
	message := words(e.Message)
	return strings.Contains(message, words(p.Slot)) || p.Serial != "" && strings.Contains(message, words(p.Serial))
}

// LogOf returns the latest entry of BMCLog that names a part, or else the latest of all, or a zero one.
func (h *HostReport) LogOf(p HardwarePart) (latest LogEntry) {
	for _, entry := range slices.Backward(h.BMCLog) {
		if entry.Names(p) {
			return entry
		}
		if latest.Message == "" {
			latest = entry
		}
	}
	return latest
}

// BootProgress is how far the machine has come in starting.
type BootProgress struct {
	// State is spelt as in Redfish, such as "MemoryInitializationStarted" or "OSRunning", or is a vendor's own.
	State string `json:"state"`
	// At is by the BMC's clock, and zero if it gives no time.
	At time.Time `json:"at,omitzero"`
}

// LastKnown is what a BMC said before it could no longer be read.
type LastKnown struct {
	// Until is when the agent first found itself without a reading.
	Until   time.Time `json:"until"`
	Machine *Machine  `json:"machine"`
}
