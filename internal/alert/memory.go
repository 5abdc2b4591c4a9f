package alert

import (
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
)

// memory is the alerter's part of the journal. Once it has been stored its maps are shared with
// the journal, so each report starts from a clone.
type memory struct {
	// open holds the announced incidents by ID.
	open map[string]journal.Alert
	// unknownSince holds the unknown hosts that no incident covers yet.
	unknownSince map[string]time.Time
}

func memoryOf(site journal.Site) *memory { return &memory{site.Alerted, site.UnknownSince} }

func (m *memory) store(site *journal.Site) { site.Alerted, site.UnknownSince = m.open, m.unknownSince }

func (m *memory) clone() *memory {
	clone := &memory{map[string]journal.Alert{}, map[string]time.Time{}}
	maps.Copy(clone.open, m.open)
	maps.Copy(clone.unknownSince, m.unknownSince)
	return clone
}

func (m *memory) equal(other *memory) bool {
	sameAlert := func(a, b journal.Alert) bool {
		return a.Reason == b.Reason && slices.Equal(a.Hosts, b.Hosts) && slices.Equal(a.Parts, b.Parts)
	}
	return maps.EqualFunc(m.open, other.open, sameAlert) && maps.EqualFunc(m.unknownSince, other.unknownSince, time.Time.Equal)
}

// record notes that a change has been announced.
func (m *memory) record(c change) {
	switch {
	case c.status == resolved:
		delete(m.open, c.ID)
	case c.ID == outageID:
		m.open[c.ID] = journal.Alert{Reason: c.Reason, Hosts: []string{}}
	case c.Reason == partFailed:
		m.open[c.ID] = journal.Alert{Reason: c.Reason, Hosts: c.Hosts, Parts: c.partKeys()}
	default:
		m.open[c.ID] = journal.Alert{Reason: c.Reason, Hosts: c.Hosts}
		for _, name := range c.Hosts {
			delete(m.unknownSince, name)
		}
	}
}
