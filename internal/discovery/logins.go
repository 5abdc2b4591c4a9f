package discovery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// login is one secret. On one BMC it also has a count of refusals.
type login struct {
	name string
	secrets.Credentials
	account plan.Account
	count   journal.Logins
}

func (s *scanner) loginOf(ctx context.Context, host *inventory.Host) (l login, err error) {
	namespace := ""
	if l.name = s.o.ReaderCredentials; l.name == "" {
		namespace, l.name = host.Namespace, host.Spec.BMC.CredentialsName
	}
	l.Credentials, err = s.site.Secrets.Credentials(ctx, namespace, l.name)
	return l, err
}

// accounts puts the logins that a BMC has refused least often first, so that each gets its turn.
func (s *scanner) accounts(owner *inventory.Host, logins []login) []login {
	logins = slices.Clone(logins)
	for i := range logins {
		l := &logins[i]
		l.account = plan.AccountOf(owner, l.name, l.Version)
		if count := s.site.Logins[l.account.Key]; l.account.Left(count, s.o.Logins) < s.o.Logins {
			l.count = count
		}
	}
	slices.SortStableFunc(logins, func(a, b login) int { return cmp.Compare(a.count.Failures, b.count.Failures) })
	return logins
}

// mayTry adds up the refusals of every secret with the same user name, since a BMC locks the user.
func (s *scanner) mayTry(l login, all []login) bool {
	var failures int
	var last time.Time
	for _, other := range all {
		if other.Username == l.Username {
			failures += other.count.Failures
			if other.count.Last.After(last) {
				last = other.count.Last
			}
		}
	}
	return l.account.MayTry(l.account.Refused(journal.Logins{}, failures, last), s.o.Logins, s.o.Now())
}

// logIn tries each login once, until the BMC gives its systems or fails for another cause.
func (s *scanner) logIn(ctx context.Context, b *bmc, target redfish.Target, logins []login) *redfish.Error {
	for i := range logins {
		l := &logins[i]
		if !s.mayTry(*l, logins) {
			continue
		}
		// One try cannot tell a wrong password from a BMC that takes only sessions, so the methods take turns.
		target.Username, target.Password, target.LastLogin = l.Username, l.Password.Reveal(), l.count.Failures%2 == 1
		systems, err := s.o.BMCs.Survey(ctx, target)
		failure := failureOf(err)
		if failure == nil {
			b.systems, b.credentials = systems, l.name
			if _, counted := s.site.Logins[l.account.Key]; counted {
				s.o.OnLogin(l.account, nil)
			}
			return nil
		}
		if failure.Logins == 0 {
			return withRemedy(failure)
		}
		s.o.OnLogin(l.account, failure)
		l.count = l.account.Refused(l.count, failure.Logins, s.o.Now())
		l.count.Said, l.count.Refusal = failure.Said, failure.Refusal
	}
	return refusalOf(logins)
}

// refusalOf has the same words whether or not the BMC was asked, so that a pull request stays still.
func refusalOf(logins []login) *redfish.Error {
	slices.SortFunc(logins, func(a, b login) int { return strings.Compare(a.name, b.name) })
	failure := &redfish.Error{Kind: redfish.LoginRefused}
	var refused, waiting []string
	for _, l := range logins {
		if l.count.Failures == 0 {
			waiting = append(waiting, l.name)
			continue
		}
		refused = append(refused, l.name)
		failure.Said, failure.Refusal = cmp.Or(failure.Said, l.count.Said), cmp.Or(failure.Refusal, l.count.Refusal)
	}
	failure.Message = "the BMC refuses the credentials " + strings.Join(refused, ", ")
	if len(waiting) > 0 {
		failure.Message += ", which leaves no login for " + strings.Join(waiting, ", ") + " yet"
	}
	if failure.Said != "" {
		failure.Message += ": " + failure.Said
	}
	return withRemedy(failure)
}

func withRemedy(failure *redfish.Error) *redfish.Error {
	if remedy := failure.Refusal.Remedy(); remedy != "" {
		failure.Message = strings.TrimSuffix(failure.Message, ".") + ". " + remedy
	}
	return failure
}

// failureOf returns nil for nil.
func failureOf(err error) *redfish.Error {
	failure, known := errors.AsType[*redfish.Error](err)
	if err != nil && !known {
		return &redfish.Error{Kind: redfish.Unreachable, Message: err.Error()}
	}
	return failure
}
