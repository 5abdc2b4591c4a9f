package redfish

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish"
)

// method is a way to log in.
type method uint8

const (
	basic method = 1 << iota
	session
)

// loginHistory is what a BMC has shown of the methods that it takes.
//
// A 401 for basic authentication means a wrong password or a BMC that takes only sessions, and
// finding out by trying both costs a wrong password two failed logins. So both are tried only on a
// BMC that has never judged a login of ours, or that has just accepted a session. An offer of Basic
// in WWW-Authenticate proves nothing: some BMCs make it with the method turned off.
type loginHistory struct {
	// works is basic or session. It is both after a session that did not rule basic out.
	works method
	// offersBasic is from the last challenge.
	offersBasic bool
	// refusedBy and refused describe the last refusal, until a login succeeds.
	refusedBy method
	refused   fingerprint
}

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
		return h.refusedBy ^ (basic | session)
	case h.works == basic, h.offersBasic:
		return basic
	}
	return session
}

// inDoubt reports whether a refusal of basic authentication would say little about the password.
func (h loginHistory) inDoubt() bool {
	return h.refusedBy == 0 && (h.works == 0 || h.works == basic|session)
}

// basicMayFollow reports whether to try basic authentication when no session could be opened. On a
// BMC that is only busy and may take only sessions, that would pass for a wrong password.
func (h loginHistory) basicMayFollow(sessionErr error) bool {
	if errors.Is(sessionErr, errNoSessions) {
		return true
	}
	return h.works != session && (h.works != 0 || h.offersBasic || classify(sessionErr).Kind != Unreachable)
}

// errNoSessions stands for a BMC without a session service.
var errNoSessions = failf(Malformed, "the BMC has no session service")

// logIn reads the system by whichever method the BMC takes.
func (v *visit) logIn() (system, error) {
	before := v.turn.login
	if before.first(v.target) == session {
		s, err := v.readWithSession()
		if err == nil || v.failedLogins > 0 || v.session.Token != "" || v.hung || v.caller.Err() != nil || !before.basicMayFollow(err) {
			return s, v.judge(err)
		}
	}
	s, err := v.readWithBasic()
	if v.failedLogins == 0 || v.target.LastLogin || !before.inDoubt() {
		return s, v.judge(err)
	}
	s, sessionErr := v.readWithSession()
	unjudged := sessionErr != nil && v.session.Token == "" && v.caller.Err() == nil
	if errors.Is(sessionErr, errNoSessions) || unjudged && v.turn.login.offersBasic {
		// The refusal of a method that the BMC offers is then the best evidence.
		sessionErr = err
	}
	return s, v.judge(sessionErr)
}

// refusal is the answer to a login that failed.
type refusal struct{ *statusError }

// judge names a refusal, and spares the BMC the same credentials from the reads that wait.
func (v *visit) judge(err error) error {
	r, ok := errors.AsType[refusal](err)
	if !ok {
		return err
	}
	if r.code == http.StatusForbidden {
		// This may concern one system only, so the other hosts get their own try.
		return failf(LoginRefused, "the BMC denies this account access: %v", r)
	}
	// No path: which host of a BMC came first is chance, and the message must not change with it.
	e := failf(LoginRefused, "the BMC refused the credentials")
	v.turn.shareRefusal(v.target, e)
	return e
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
		return s, failf(LoginRefused, "the BMC opened a session, but denies it access: %v", answer)
	}
	if err == nil {
		works := basic | session
		if v.failedLogins > 0 || v.turn.login.works == session {
			works = session
		}
		v.turn.login = loginHistory{works: works}
	}
	return s, err
}

func (v *visit) readAs(config gofish.ClientConfig) (system, error) {
	if err := v.become(config); err != nil {
		return system{}, err
	}
	return v.findSystem()
}

// become changes the credentials, so that an earlier 401 no longer halts the visit.
func (v *visit) become(config gofish.ClientConfig) (err error) {
	if statusOf(v.halt) == http.StatusUnauthorized {
		v.halt = nil
	}
	v.client, err = v.connect(v.ctx, config)
	return err
}

func denied(err error) (*statusError, bool) {
	e, ok := errors.AsType[*statusError](err)
	return e, ok && (e.code == http.StatusUnauthorized || e.code == http.StatusForbidden)
}

var basicChallenge = regexp.MustCompile(`(?i)(^|,)\s*basic(\s|,|$)`)

func offersBasic(h http.Header) bool {
	return slices.ContainsFunc(h.Values("Www-Authenticate"), basicChallenge.MatchString)
}

// sessionsPath asks the root without credentials, which is no login.
func (v *visit) sessionsPath() (string, error) {
	if err := v.become(gofish.ClientConfig{}); err != nil {
		return "", err
	}
	root, err := v.rootFacts()
	if _, protected := denied(err); protected {
		return rootPath + "SessionService/Sessions", nil
	}
	if err != nil {
		return "", err
	}
	if root.sessions == "" {
		v.turn.root = rootFacts{} // look again next time
		return "", errNoSessions
	}
	return v.localPath(root.sessions)
}

func (v *visit) openSession() error {
	path, err := v.sessionsPath()
	if err != nil {
		return err
	}
	if err := v.ctx.Err(); err != nil {
		return v.noteFailure(err)
	}
	// A login cut off half way would leave a session whose address we never learn.
	client, err := v.connect(context.WithoutCancel(v.ctx), gofish.ClientConfig{})
	if err != nil {
		return err
	}
	resp, err := client.Post(path, map[string]string{"UserName": v.target.Username, "Password": v.target.Password})
	if err != nil {
		return v.loginFailure(err)
	}
	defer resp.Body.Close()
	// The headers should say it all, so a broken body is no reason to lose the session.
	body, _ := io.ReadAll(resp.Body)
	doc, _ := parseDocument(body)
	v.session = gofish.Session{
		Token: resp.Header.Get("X-Auth-Token"),
		ID:    sessionPath(resp.Header.Get("Location"), doc.self(), strings.TrimSuffix(path, "/")+"/"+doc.text("Id")),
	}
	if v.session.Token == "" || v.session.ID == "" {
		return failf(Malformed, "the BMC accepted the login, but gave no token or no address for the session")
	}
	return nil
}

var sessionLimit = regexp.MustCompile(`(?i)limit|maximum`)

func (v *visit) loginFailure(err error) error {
	answer, ok := errors.AsType[*statusError](err)
	if !ok {
		return v.noteFailure(err)
	}
	switch answer.code {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		v.turn.root = rootFacts{}
		return errNoSessions
	case http.StatusBadRequest, http.StatusForbidden:
		// BMCs use these both for a wrong password and for a full session table.
		if sessionLimit.MatchString(answer.detail) {
			return failf(Unreachable, "the BMC has no free session: %v", answer)
		}
		answer.code = http.StatusUnauthorized
		fallthrough
	case http.StatusUnauthorized:
		return v.noteRefusal(session, answer)
	}
	return err
}

var sessionLink = regexp.MustCompile(`(?i)^(?:https?://[^/]+)?((?:/\w[\w.-]*)*/sessions/[\w%=+:-][\w%=+:.-]*/?)$`)

// sessionPath picks the first link that names a session, since nothing else may be deleted. The
// host in it is dropped: a BMC behind NAT gives its own idea of its address.
func sessionPath(links ...string) string {
	for _, link := range links {
		if m := sessionLink.FindStringSubmatch(link); m != nil && len(link) <= maxLink {
			return m[1]
		}
	}
	return ""
}

// logOut closes the session, also after the read was cancelled. A BMC has few of them, and each
// leak brings it closer to shutting Ironic out.
func (v *visit) logOut() {
	if v.session.ID == "" {
		return
	}
	patience := v.timeout
	if v.hung {
		patience /= 4
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.ctx), patience)
	defer cancel()
	client, err := v.connect(ctx, gofish.ClientConfig{Session: &v.session})
	if err != nil {
		return
	}
	// One more try covers a dropped connection or a busy moment. After that the BMC's own
	// session timeout has to do.
	err = client.Service.DeleteSession(v.session.ID)
	if code := statusOf(err); err != nil && ctx.Err() == nil && (code == 0 || code >= 500) {
		_ = client.Service.DeleteSession(v.session.ID)
	}
}
