package journal

import (
	"fmt"
	"slices"
	"time"
)

// Intrusion is what someone else has lately written to a node of ours.
type Intrusion struct {
	// At is when the last write was noticed, and Fields what has been written since the first.
	At     time.Time `json:"at"`
	Fields []string  `json:"fields"`
	// Retry is the host's token of that time. Another one says that a person has dealt with it.
	Retry string `json:"retry,omitempty"`
}

// Intrude notes such a write.
func (n *Node) Intrude(fields []string, retry string, now time.Time) {
	if n.Intrusion != nil {
		fields = slices.Concat(fields, n.Intrusion.Fields)
	}
	n.Intrusion, n.Fingerprint = &Intrusion{At: Instant(now), Fields: slices.Compact(slices.Sorted(slices.Values(fields))), Retry: retry}, ""
}

// ForgetIntrusion drops one that has been dealt with, or has not recurred for as long as a repair must last.
func (n *Node) ForgetIntrusion(retry string, now time.Time) {
	if i := n.Intrusion; i != nil && (i.Retry != retry || now.Sub(i.At) >= repairMemory) {
		n.Intrusion = nil
	}
}

// NextUUID is the one under which a lost node is enrolled again. Someone else's gets a new one: its
// owner may still know the old, and Metal3 deletes a detached host's node whenever it finds that.
func (n *Node) NextUUID() string {
	if n.Owned {
		return n.UUID
	}
	d := Digest(n.UUID, 1) + Digest(n.UUID, 2)
	return fmt.Sprintf("%s-%s-4%s-8%s-%s", d[:8], d[8:12], d[13:16], d[17:20], d[20:])
}
