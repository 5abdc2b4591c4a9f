package pass

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/internal/journal"
)

// notices are what concerns the whole site.
func (e *Engine) notices() []string {
	notices := slices.Clone(e.last.notices)
	if halted := e.halted(); halted != "" {
		notices = append(notices, halted)
	}
	j := e.ledger.working
	if j == nil || e.outage != nil {
		return notices
	}
	if j.Site.Epoch > 1 && j.Site.RebuiltAt == e.source.commit {
		notices = append(notices, "The journal "+cmp.Or(j.Site.Rebuilt, "was lost")+", and is rebuilt from the nodes' tags. Older grants are void, and no machine counts as new or empty.")
	}
	if rival := e.ledger.rival; rival != "" {
		notices = append(notices, "No step would be taken from here: "+rival+".")
	}
	if lost := e.countLost(j); lost > 0 {
		notices = append(notices, fmt.Sprintf("%d of this site's nodes vanished from Ironic. Each is enrolled again, and adopted if it was active; no machine is touched for that.", lost))
	}
	return notices
}

// countLost leaves out hosts that are not ours to enrol, such as one that has left for another shard.
func (e *Engine) countLost(j *journal.Journal) int {
	lost := 0
	for key, record := range j.Records {
		if record.Lost && record.Owned && e.sights.byHost[key] != nil {
			lost++
		}
	}
	return lost
}
