package inventory

// Note is what holds for so many hosts that a warning on each would bury the others. It is no Problem.
type Note struct {
	Message string `json:"message"`
	// Hosts are those that it can touch, in order.
	Hosts []string `json:"hosts"`
}

// metal3Notes are the differences from Metal3 that nothing in a manifest rules out.
var metal3Notes = []struct {
	touches func(*Spec) bool
	message string
}{
	{func(*Spec) bool { return true }, "once metalsync manages a BareMetalHost, it differs from Metal3 in: deleting a host; renaming a host; a new image; " +
		"a new checksum, user data or root hints; a new host whose machine is running; failed inspection or cleaning; a node that stays in deploying; " +
		"maintenance that a person set; the operator's environment; status. See docs/metal3.md#what-differs"},
	{func(s *Spec) bool { return s.RAID == nil }, "without spec.raid, Metal3 deletes any software RAID that it has built, and metalsync keeps it; " +
		"plan warns of each node that has some"},
}

// Notes says how the hosts that BareMetalHosts declare would fare otherwise under Metal3, beyond what Problems has.
func (i *Inventory) Notes() (notes []Note) {
	for _, difference := range metal3Notes {
		note := Note{Message: difference.message}
		for _, h := range i.All() {
			if h.Metal3 != nil && !h.Spec.State.Ends() && difference.touches(&h.Spec) {
				note.Hosts = append(note.Hosts, h.Name)
			}
		}
		if note.Hosts != nil {
			notes = append(notes, note)
		}
	}
	return notes
}
