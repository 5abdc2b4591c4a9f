package plan

import (
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// Some BMCs refuse a good password now and then, so a spent budget allows a rare try. The waits
// are longer than the windows in which BMCs count failures.
const (
	firstLoginRetry = time.Hour
	lastLoginRetry  = 24 * time.Hour
)

// Account is a BMC account whose refused logins are counted.
type Account struct {
	// Key is its place in the journal.
	Key string
	// attempt changes with the secret and the retry token.
	attempt string
	host    *inventory.Host
}

// AccountOf returns the account that some credentials log in to on a host's BMC.
func AccountOf(host *inventory.Host, credentialsName, version string) Account {
	attempt := journal.ShortVersion(version)
	if host.Spec.Retry != "" {
		attempt += " " + journal.Digest(host.Spec.Retry)
	}
	return Account{Key: journal.Endpoint(host.Address) + " " + credentialsName, attempt: attempt, host: host}
}

// MayTry reports whether the budget allows a login now.
func (a Account) MayTry(logins journal.Logins, budget int, now time.Time) bool {
	if a.Left(logins, budget) > 0 || a.released(logins, now) {
		return true
	}
	wait := min(firstLoginRetry<<min(logins.Failures-budget, 8), lastLoginRetry)
	return !now.Before(logins.Last.Add(wait))
}

// Left returns how many more refusals the budget has room for.
func (a Account) Left(logins journal.Logins, budget int) int {
	if a.renews(logins) {
		return budget
	}
	return budget - logins.Failures
}

func (a Account) renews(logins journal.Logins) bool {
	return logins.For != a.attempt && !strings.Contains(","+logins.Earlier, ","+a.attempt+",")
}

func secretOf(attempt string) string {
	version, _, _ := strings.Cut(attempt, " ")
	return version
}

// Refused returns the count after some more refusals.
func (a Account) Refused(logins journal.Logins, refusals int, now time.Time) journal.Logins {
	if was := logins; a.renews(was) {
		logins = journal.Logins{For: a.attempt}
		if was.Failures > 0 && secretOf(was.For) == secretOf(a.attempt) {
			logins.Earlier = was.Earlier + was.For + ","
		}
	}
	if a.released(logins, now) {
		logins.Held = ""
	}
	logins.Failures, logins.Last = logins.Failures+refusals, journal.Instant(now)
	return logins
}

// NoteHold returns the count with its host marked, if that is on hold. A BMC that is being worked on
// may have another password for a while, so the end of the hold allows one more try.
func (a Account) NoteHold(logins journal.Logins, now time.Time) journal.Logins {
	if logins.Held == "" && a.host != nil && a.held(now) {
		logins.Held = a.host.Name
	}
	return logins
}

func (a Account) held(now time.Time) bool {
	hold := a.host.Spec.Hold
	return hold != nil && (hold.Until.IsZero() || now.Before(hold.Until))
}

func (a Account) released(logins journal.Logins, now time.Time) bool {
	return logins.Held != "" && a.host != nil && logins.Held == a.host.Name && !a.held(now)
}
