package match

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// matchRecords gives each host the record of its own name if that fits, and else looks for one by
// the strongest evidence first.
func (m *matcher) matchRecords() {
	var rest []*facts.Facts
	for _, f := range m.hosts {
		if record, ok := m.fleet.Records[f.Key]; ok && fits(f, record) {
			m.take(f, f.Key)
		} else {
			rest = append(rest, f)
		}
	}
	if len(rest) == 0 {
		return
	}
	index := indexRecords(m.fleet.Records)
	for _, candidates := range []func(*facts.Facts) []string{index.sameNameIfUnread, index.sameMachineAndBMC, index.sameMachine, index.sameBMC, index.sameName} {
		rest = slices.DeleteFunc(rest, func(f *facts.Facts) bool { return m.takeFirst(f, candidates(f)) })
	}
	for _, f := range rest {
		if record, ok := m.fleet.Records[f.Key]; ok && !m.takenRecords[f.Key] && record.Blank() && record.BMC.Endpoint == "" {
			// It says nothing of any machine, but it times the host's grants.
			m.take(f, f.Key)
		}
		// One value in common is enough for doubt, unless that record's machine is another host's.
		f.SeenBefore = len(index.sameBMC(f)) > 0 || slices.ContainsFunc(index.related(f), func(key string) bool {
			return !m.takenRecords[key] || !identity.Likeness(f.Machine, m.fleet.Records[key]).Other()
		})
	}
}

// fits reports whether the record of a host's own name can be taken without a search.
func fits(f *facts.Facts, record *journal.Record) bool {
	unplaced := record.BMC.Endpoint == "" && (!record.Blank() || f.Host.Address.Host == "")
	return (len(f.Host.Errors) > 0 || unplaced || record.BMC.Same(journal.BMCOf(f.Host.Address))) && !replaced(f, record)
}

// replaced reports whether a host's name and BMC address have passed to another machine.
func replaced(f *facts.Facts, record *journal.Record) bool {
	return record.Ended != nil && !f.Host.Spec.State.Ends() && identity.Likeness(f.Machine, record).Other()
}

func (m *matcher) takeFirst(f *facts.Facts, keys []string) bool {
	for _, key := range keys {
		record := m.fleet.Records[key]
		switch {
		case m.takenRecords[key], key != f.Key && (len(f.Host.Errors) > 0 || m.misled(f, m.byUUID[record.Node.UUID])):
			continue
		case key != f.Key && m.site.Frozen != "" && record.Ended == nil && !strings.HasPrefix(key, "@"):
			// The other name may be declared in the file that cannot be read.
			f.Conflict = new(reason.Because(drift.ReasonFileUnreadable, "its machine is known as %s, and nothing is taken for renamed while %s cannot be parsed", key, m.site.Frozen))
			return false
		}
		m.take(f, key)
		return true
	}
	return false
}

func (m *matcher) take(f *facts.Facts, key string) {
	f.Record, m.takenRecords[key] = *m.fleet.Records[key], true
}

// recordIndex finds the keys of the records that may be a host's.
type recordIndex struct {
	records             journal.Records
	byValue, byEndpoint map[string][]string
}

func indexRecords(records journal.Records) recordIndex {
	x := recordIndex{records: records, byValue: map[string][]string{}, byEndpoint: map[string][]string{}}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		record := records[key]
		for _, value := range valuesOf(record.Identity, macsOf(record)) {
			x.byValue[value] = append(x.byValue[value], key)
		}
		if controller := record.BMC.Controller(); controller != "" {
			x.byEndpoint[controller] = append(x.byEndpoint[controller], key)
		}
	}
	return x
}

// macsOf goes by the node's ports where the BMC has listed none.
func macsOf(record *journal.Record) []string {
	if len(record.MACs) > 0 {
		return record.MACs
	}
	return nodespec.MACs(&drift.Node{Ports: record.Node.Ports})
}

func valuesOf(id journal.Identity, macs []string) []string {
	id = id.Plain()
	return slices.DeleteFunc(append([]string{id.UUID, id.Serial}, macs...), func(value string) bool { return value == "" })
}

// related returns the records that have any of the machine's values.
func (x recordIndex) related(f *facts.Facts) (keys []string) {
	for _, value := range valuesOf(identity.Of(f.Machine), identity.MACs(f.Machine)) {
		keys = append(keys, x.byValue[value]...)
	}
	return keys
}

func (x recordIndex) sameMachine(f *facts.Facts) []string {
	return slices.DeleteFunc(x.related(f), func(key string) bool {
		record := x.records[key]
		return identity.Likeness(f.Machine, record) != journal.Alike || identity.Likeness(f.Machine, &journal.Record{MACs: macsOf(record)}).Other()
	})
}

// sameMachineAndBMC goes before sameMachine, which may not tell twins apart.
func (x recordIndex) sameMachineAndBMC(f *facts.Facts) []string {
	return slices.DeleteFunc(x.sameMachine(f), func(key string) bool { return !x.records[key].BMC.Same(journal.BMCOf(f.Host.Address)) })
}

func (x recordIndex) sameBMC(f *facts.Facts) []string {
	bmc := journal.BMCOf(f.Host.Address)
	return slices.DeleteFunc(slices.Clone(x.byEndpoint[bmc.Controller()]), func(key string) bool {
		record := x.records[key]
		gone := record.Ended != nil || record.Node.UUID == ""
		return !record.BMC.Same(bmc) || gone && identity.Likeness(f.Machine, record).Other()
	})
}

func (x recordIndex) sameName(f *facts.Facts) []string {
	record, ok := x.records[f.Key]
	if !ok || record.Blank() {
		return nil
	}
	bothEnded := record.Ended != nil && f.Host.Spec.State.Ends()
	// With neither a node nor a reading that agrees, the name may have gone to another machine.
	stillHeld := record.Ended == nil && (record.Node.UUID != "" || f.Unread() || record.Watch.Rival != "" && f.Host.Spec.State.Ends())
	if bothEnded || stillHeld {
		return []string{f.Key}
	}
	return nil
}

// sameNameIfUnread is also for a reading of another machine than the one with the host's boot MAC.
func (x recordIndex) sameNameIfUnread(f *facts.Facts) []string {
	// The NICs of a host that is let go are not read.
	letGo := f.Spec().State == inventory.Abandoned || f.Spec().State == inventory.Released
	if f.Unread() || letGo || identity.LacksBootMAC(f) && !identity.SerialVouches(f) {
		return x.sameName(f)
	}
	return nil
}
