package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// matchRecords gives each host the record of its own name if that fits, and else looks for one by
// the strongest evidence first.
func (m *matcher) matchRecords() {
	var rest []*Situation
	for i := range m.situations {
		s := &m.situations[i]
		if record, ok := m.fleet.Records[s.Key]; ok && fits(s, record) {
			m.take(s, s.Key)
		} else {
			rest = append(rest, s)
		}
	}
	if len(rest) == 0 {
		return
	}
	index := indexRecords(m.fleet.Records)
	for _, candidates := range []func(*Situation) []string{index.sameNameIfUnread, index.sameMachine, index.sameBMC, index.sameName} {
		rest = slices.DeleteFunc(rest, func(s *Situation) bool { return m.takeFirst(s, candidates(s)) })
	}
	for _, s := range rest {
		// One value in common is enough for doubt, unless that record's machine is another host's.
		s.seenBefore = len(index.sameBMC(s)) > 0 || slices.ContainsFunc(index.related(s), func(key string) bool {
			return !m.takenRecords[key] || !s.likeness(new(m.fleet.Records[key])).Other()
		})
	}
}

// fits reports whether the record of a host's own name can be taken without a search.
func fits(s *Situation, record journal.Record) bool {
	unplaced := record.BMC.Endpoint == "" && (!blank(record) || s.Host.Address.Host == "")
	return (len(s.Host.Errors) > 0 || unplaced || record.BMC.Same(bmcOf(s.Host.Address))) && !replaced(s, record)
}

// blank reports whether a record says nothing of any machine.
func blank(record journal.Record) bool {
	return record.Node == "" && record.Disks.Contents().Kind == disks.Unseen && record.Ended == nil && record.Pending == nil && len(record.Trouble.Failures) == 0
}

// replaced reports whether a host's name and BMC address have passed to another machine.
func replaced(s *Situation, record journal.Record) bool {
	return record.Ended != nil && !s.Host.Spec.State.Ends() && s.likeness(&record).Other()
}

func (m *matcher) takeFirst(s *Situation, keys []string) bool {
	for _, key := range keys {
		record := m.fleet.Records[key]
		switch {
		case m.takenRecords[key], len(s.Host.Errors) > 0 && key != s.Key:
			continue
		case key != s.Key && m.site.Frozen != "" && record.Ended == nil && !strings.HasPrefix(key, "@"):
			// The other name may be declared in the file that cannot be read.
			s.Conflict = &Cause{FileUnreadable, fmt.Sprintf("its machine is known as %s, and nothing is taken for renamed while %s cannot be parsed", key, m.site.Frozen)}
			return false
		}
		m.take(s, key)
		return true
	}
	return false
}

func (m *matcher) take(s *Situation, key string) {
	s.Record, m.takenRecords[key] = m.fleet.Records[key], true
}

// recordIndex finds the keys of the records that may be a host's.
type recordIndex struct {
	records             map[string]journal.Record
	byValue, byEndpoint map[string][]string
}

func indexRecords(records map[string]journal.Record) recordIndex {
	x := recordIndex{records: records, byValue: map[string][]string{}, byEndpoint: map[string][]string{}}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		record := records[key]
		for _, value := range valuesOf(record.Identity, record.MACs) {
			x.byValue[value] = append(x.byValue[value], key)
		}
		if len(record.MACs) == 0 {
			for _, port := range record.Ports {
				x.byValue[port.MAC] = append(x.byValue[port.MAC], key)
			}
		}
		if controller := record.BMC.Controller(); controller != "" {
			x.byEndpoint[controller] = append(x.byEndpoint[controller], key)
		}
	}
	return x
}

func valuesOf(id journal.Identity, macs []string) []string {
	id = id.Plain()
	return slices.DeleteFunc(append([]string{id.UUID, id.Serial}, macs...), func(value string) bool { return value == "" })
}

// related returns the records that have any of the machine's values.
func (x recordIndex) related(s *Situation) (keys []string) {
	for _, value := range valuesOf(IdentityOf(s.Machine), ownMACs(s.Machine)) {
		keys = append(keys, x.byValue[value]...)
	}
	return keys
}

func (x recordIndex) sameMachine(s *Situation) []string {
	return slices.DeleteFunc(x.related(s), func(key string) bool { return s.likeness(new(x.records[key])) != journal.Alike })
}

func (x recordIndex) sameBMC(s *Situation) []string {
	bmc := bmcOf(s.Host.Address)
	return slices.DeleteFunc(slices.Clone(x.byEndpoint[bmc.Controller()]), func(key string) bool {
		record := x.records[key]
		gone := record.Ended != nil || record.Node == ""
		return !record.BMC.Same(bmc) || gone && s.likeness(&record).Other()
	})
}

func (x recordIndex) sameName(s *Situation) []string {
	record, ok := x.records[s.Key]
	if !ok || blank(record) {
		return nil
	}
	bothEnded := record.Ended != nil && s.Host.Spec.State.Ends()
	// With neither a node nor a reading that agrees, the name may have gone to another machine.
	stillHeld := record.Ended == nil && (record.Node != "" || s.unread())
	if bothEnded || stillHeld {
		return []string{s.Key}
	}
	return nil
}

// sameNameIfUnread is also for a reading of another machine than the one with the host's boot MAC.
func (x recordIndex) sameNameIfUnread(s *Situation) []string {
	if s.unread() || s.Machine != nil && s.lacksBootMAC() && !s.serialVouches() {
		return x.sameName(s)
	}
	return nil
}

// unread reports whether a reading of the machine has failed or is still to come.
func (s *Situation) unread() bool { return s.Awaited || s.Unreadable != nil }
