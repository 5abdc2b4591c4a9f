package engine

import (
	"maps"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
)

// loginCounts holds the BMC logins that were refused in a row, which a BMC may lock an account for.
type loginCounts struct {
	now       func() time.Time
	byAccount map[string]journal.Logins
	edits     int
}

func (l *loginCounts) accepted(account plan.Account) {
	if _, counted := l.byAccount[account.Key]; counted {
		delete(l.byAccount, account.Key)
		l.edits++
	}
}

func (l *loginCounts) refused(account plan.Account, refusals int) {
	if refusals > 0 && account.Key != "" {
		l.byAccount[account.Key] = account.Refused(l.byAccount[account.Key], refusals, l.now())
		l.edits++
	}
}

// noteHold is for an account whose BMC has been read, or would have been if the budget allowed.
func (l *loginCounts) noteHold(account plan.Account) {
	if logins, counted := l.byAccount[account.Key]; counted && account.NoteHold(logins, l.now()) != logins {
		l.byAccount[account.Key] = account.NoteHold(logins, l.now())
		l.edits++
	}
}

// explain keeps the BMC's words for the refusal that was counted last. That may be nil.
func (l *loginCounts) explain(account plan.Account, refusal *redfish.Error) {
	if logins, counted := l.byAccount[account.Key]; counted && refusal != nil && refusal.Logins > 0 {
		logins.Said, logins.Refusal = refusal.Said, refusal.Refusal
		l.byAccount[account.Key] = logins
	}
}

// rebase takes the counts in another agent's journal, and keeps those of ours that were not pushed.
// Either journal may be nil.
func (l *loginCounts) rebase(pushed, theirs *journal.Journal) {
	merged := map[string]journal.Logins{}
	if theirs != nil {
		maps.Copy(merged, theirs.Logins)
	}
	for key, ours := range l.byAccount {
		unpushed := pushed == nil || pushed.Logins[key] != ours
		if unpushed && (ours.For != merged[key].For || ours.Failures > merged[key].Failures) {
			merged[key] = ours
		}
	}
	l.byAccount = merged
}
