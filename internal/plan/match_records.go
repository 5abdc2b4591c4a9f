package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/journal"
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
	for _, candidates := range []func(*Situation) []string{index.sameMachine, index.sameNameIfUnread, index.sameBMC, index.sameName} {
		rest = slices.DeleteFunc(rest, func(s *Situation) bool { return m.takeFirst(s, candidates(s)) })
	}
	for _, s := range rest {
		s.seenBefore = len(index.sameMachine(s))+len(index.sameBMC(s)) > 0
	}
}

// fits reports whether the record of a host's own name can be taken without a search.
func fits(s *Situation, record journal.Record) bool {
	unplaced := record.BMC.Endpoint == "" && (!blank(record) || s.Host.Address.Host == "")
	return (len(s.Host.Errors) > 0 || unplaced || record.BMC.Same(bmcOf(s.Host.Address))) && !replaced(s, record)
}

// blank reports whether a record says nothing of any machine.
func blank(record journal.Record) bool {
	return record.Node == "" && record.Contents.Kind == journal.Unseen && record.Ended == nil && record.Pending == nil && len(record.Trouble.Failures) == 0
}

// replaced reports whether a host's name and BMC address have passed to another machine.
func replaced(s *Situation, record journal.Record) bool {
	return record.Ended != nil && !s.Host.Spec.State.Ends() && record.Identity.Contradicts(IdentityOf(s.Machine))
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
	records                map[string]journal.Record
	byIdentity, byEndpoint map[string][]string
}

func indexRecords(records map[string]journal.Record) recordIndex {
	x := recordIndex{records: records, byIdentity: map[string][]string{}, byEndpoint: map[string][]string{}}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		record := records[key]
		if name := cmp.Or(record.Identity.UUID, record.Identity.Serial); name != "" {
			x.byIdentity[name] = append(x.byIdentity[name], key)
		}
		if record.BMC.Endpoint != "" {
			x.byEndpoint[record.BMC.Endpoint] = append(x.byEndpoint[record.BMC.Endpoint], key)
		}
	}
	return x
}

func (x recordIndex) sameMachine(s *Situation) []string {
	seen := IdentityOf(s.Machine)
	return slices.DeleteFunc(slices.Concat(x.byIdentity[seen.UUID], x.byIdentity[seen.Serial]), func(key string) bool {
		return !x.records[key].Identity.Matches(seen)
	})
}

func (x recordIndex) sameBMC(s *Situation) []string {
	bmc := bmcOf(s.Host.Address)
	return slices.DeleteFunc(slices.Clone(x.byEndpoint[bmc.Endpoint]), func(key string) bool {
		record := x.records[key]
		gone := record.Ended != nil || record.Node == ""
		return !record.BMC.Same(bmc) || gone && record.Identity.Contradicts(IdentityOf(s.Machine))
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

func (x recordIndex) sameNameIfUnread(s *Situation) []string {
	if s.unread() {
		return x.sameName(s)
	}
	return nil
}

// unread reports whether a reading of the machine has failed or is still to come.
func (s *Situation) unread() bool { return s.Awaited || s.Unreadable != nil }
