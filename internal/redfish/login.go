package redfish

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/stmcginnis/gofish"

	"github.com/metalsync/metalsync/drift"
)

// method is a way to log in, or a set of them.
type method uint8

const (
	basic method = 1 << iota
	session

	eitherMethod = basic | session
)

func (m method) other() method { return m ^ eitherMethod }

// loginHistory is what a BMC has shown of the methods that it takes.
//
// A 401 for basic authentication means a wrong password or a BMC that takes only sessions, and
// finding out by trying both costs a wrong password two failed logins. So both are tried only on a
// BMC that has never judged a login of ours, or that has just accepted a session. An offer of Basic
// in WWW-Authenticate proves nothing: some BMCs make it with the method turned off.
type loginHistory struct {
	// works is 0 until a login succeeds, and eitherMethod after a session that did not rule basic out.
	works method
	// offersBasic is from the last challenge.
	offersBasic bool
	// refusedBy and refused describe the last refusal, until a login succeeds.
	refusedBy method
	refused   fingerprint
}

// first chooses the method to start with.
func (h loginHistory) first(target Target) method {
	switch {
	case h.works == session:
		return session
	case target.LastLogin && h.inDoubt():
		// With one try, use the method that every Redfish service must have.
		return session
	case h.refusedBy == 0, h.works == basic && h.offersBasic:
		return basic
	case h.refused == target.fingerprint():
		// A retry costs the same either way, and the other method may be the one that works.
		return h.refusedBy.other()
	case h.works == basic, h.offersBasic:
		return basic
	}
	return session
}

// inDoubt reports whether a refusal of basic authentication would say little about the password.
func (h loginHistory) inDoubt() bool {
	return h.refusedBy == 0 && (h.works == 0 || h.works == eitherMethod)
}

// basicMayFollow reports whether to try basic authentication when no session could be opened. On a
// BMC that is only busy and may take only sessions, that would pass for a wrong password.
func (h loginHistory) basicMayFollow(sessionErr error) bool {
	switch {
	case errors.Is(sessionErr, errNoSessions):
		return true
	case h.works == session, refusalOf(sessionErr) == drift.RefusalPasswordChange:
		return false
	case h.works != 0, h.offersBasic:
		return true
	}
	return classify(sessionErr).Kind != Unreachable
}

// logIn reads the system by whichever method the BMC takes.
func (v *visit) logIn() (system, error) {
	before := v.turn.login
	if before.first(v.target) == session {
		s, err := v.readWithSession()
		if err == nil || !v.mayFallBack(before, err) {
			return s, v.explainRefusal(err)
		}
	}
	s, err := v.readWithBasic()
	if v.failedLogins > 0 && before.inDoubt() && !v.target.LastLogin {
		s, err = v.retryWithSession(err)
	}
	return s, v.explainRefusal(err)
}

// mayFallBack reports whether to try basic authentication after a session has failed.
func (v *visit) mayFallBack(before loginHistory, sessionErr error) bool {
	judged := v.failedLogins > 0 || v.hasSession()
	givenUp := v.conn.hung || v.conn.caller.Err() != nil
	return !judged && !givenUp && before.basicMayFollow(sessionErr)
}

// retryWithSession tries a session after basic authentication was refused.
func (v *visit) retryWithSession(basicErr error) (system, error) {
	s, err := v.readWithSession()
	noneOpened := err != nil && !v.hasSession() && v.conn.caller.Err() == nil && refusalOf(err) != drift.RefusalPasswordChange
	if errors.Is(err, errNoSessions) || noneOpened && v.turn.login.offersBasic {
		// The refusal of a method that the BMC offers is then the best evidence.
		return s, basicErr
	}
	return s, err
}

func (v *visit) hasSession() bool { return v.session.Token != "" }

// refusal is the answer to a login that failed.
type refusal struct{ *statusError }

// explainRefusal names a refusal, and spares the BMC the same credentials from the reads that wait.
func (v *visit) explainRefusal(err error) error {
	r, ok := errors.AsType[refusal](err)
	if !ok {
		return err
	}
	if r.code == http.StatusForbidden {
		// This may concern one system only, so the other hosts get their own try.
		return r.explain("the BMC denies this account access: %v", r)
	}
	// No path: which host of a BMC came first is chance, and the message must not change with it.
	e := r.explain("the BMC refused the credentials")
	v.turn.shareRefusal(v.target, v.report(e))
	return e
}

func (e *statusError) explain(format string, args ...any) *Error {
	refused := failf(LoginRefused, format, args...).because(e.refusal())
	refused.Said = e.detail
	return refused
}

func (v *visit) noteRefusal(by method, answer *statusError) error {
	v.failedLogins++
	h := &v.turn.login
	h.refusedBy, h.refused = by, v.target.fingerprint()
	if by == basic {
		h.offersBasic = answer.offersBasic
	}
	return refusal{answer}
}

func (v *visit) readWithBasic() (system, error) {
	s, err := v.readAs(gofish.ClientConfig{Username: v.target.Username, Password: v.target.Password, BasicAuth: true})
	if answer, ok := denied(err); ok {
		return s, v.noteRefusal(basic, answer)
	}
	if err == nil {
		v.turn.login = loginHistory{works: basic, offersBasic: v.turn.login.offersBasic}
	}
	return s, err
}

func (v *visit) readWithSession() (system, error) {
	if err := v.openSession(); err != nil {
		return system{}, err
	}
	s, err := v.readAs(gofish.ClientConfig{Session: &v.session})
	if answer, ok := denied(err); ok {
		return s, answer.explain("the BMC opened a session, but denies it access: %v", answer)
	}
	if err == nil {
		works := eitherMethod
		if v.failedLogins > 0 || v.turn.login.works == session {
			works = session
		}
		v.turn.login = loginHistory{works: works}
	}
	return s, err
}

func (v *visit) readAs(config gofish.ClientConfig) (system, error) {
	if err := v.conn.useCredentials(config); err != nil {
		return system{}, err
	}
	if v.enter != nil {
		return v.enter()
	}
	return v.tree.findSystem(v.target)
}

func denied(err error) (*statusError, bool) {
	e, ok := errors.AsType[*statusError](err)
	return e, ok && (e.code == http.StatusUnauthorized || e.code == http.StatusForbidden) && e.judgesPassword()
}

var basicChallenge = regexp.MustCompile(`(?i)(^|,)\s*basic(\s|,|$)`)

func offersBasic(h http.Header) bool {
	return slices.ContainsFunc(h.Values("Www-Authenticate"), basicChallenge.MatchString)
}
