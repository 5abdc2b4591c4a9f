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
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
)

// errNoSessions stands for a BMC without a session service.
var errNoSessions = failf(Malformed, "the BMC has no session service")

// sessionsPath asks the root without credentials, which is no login.
func (v *visit) sessionsPath() (string, error) {
	if err := v.conn.useCredentials(gofish.ClientConfig{}); err != nil {
		return "", err
	}
	root, err := v.tree.rootFacts()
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
	return v.conn.localPath(root.sessions)
}

func (v *visit) openSession() error {
	path, err := v.sessionsPath()
	if err != nil {
		return err
	}
	if err := v.conn.ctx.Err(); err != nil {
		return v.conn.noteFailure(err)
	}
	// A login cut off half way would leave a session whose address we never learn.
	client, err := v.conn.newClient(context.WithoutCancel(v.conn.ctx), gofish.ClientConfig{})
	if err != nil {
		return err
	}
	auth, err := schema.CreateSession(client, path, v.target.Username, v.target.Password)
	if err != nil {
		return v.loginFailure(err)
	}
	v.session = gofish.Session{Token: auth.Token, ID: auth.Session}
	if v.session.Token == "" || v.session.ID == "" {
		return failf(Malformed, "the BMC accepted the login, but gave no token or no address for the session")
	}
	return nil
}

var sessionLimit = regexp.MustCompile(`(?i)limit|maximum`)

func (v *visit) loginFailure(err error) error {
	answer, ok := errors.AsType[*statusError](err)
	if !ok {
		return v.conn.noteFailure(err)
	}
	if !answer.judgesPassword() {
		return err
	}
	switch answer.code {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		v.turn.root = rootFacts{}
		return errNoSessions
	case http.StatusBadRequest, http.StatusForbidden:
		// BMCs use these both for a wrong password and for a full session table.
		if sessionLimit.MatchString(answer.detail) && answer.refusal() != drift.RefusalLocked {
			return failf(Unreachable, "the BMC has no free session: %v", answer).because(drift.RefusalSessionLimit)
		}
		if answer.code == http.StatusBadRequest || !slices.Contains(answer.keys, "InsufficientPrivilege") {
			answer.code = http.StatusUnauthorized
		}
		return v.noteRefusal(session, answer)
	case http.StatusUnauthorized:
		return v.noteRefusal(session, answer)
	}
	return err
}

// locateSession corrects the Location of a new session, which gofish trusts and later deletes. It
// also reads the body, which gofish would leave unread at the cost of the connection.
func locateSession(sessions string, resp *http.Response) {
	// The headers should say it all, so a broken body is no reason to lose the session.
	body, _ := io.ReadAll(resp.Body)
	doc, _ := parseDocument(body)
	byID := strings.TrimSuffix(sessions, "/") + "/" + doc.text("Id")
	resp.Header.Set("Location", sessionPath(resp.Header.Get("Location"), doc.self(), byID))
}

// sessionLink's group is a path that ends in /Sessions/ID and has no segment that starts with a dot.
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
	timeout := v.conn.timeout
	if v.conn.hung {
		timeout /= 4 // it has cost a whole timeout already
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.conn.ctx), timeout)
	defer cancel()
	client, err := v.conn.newClient(ctx, gofish.ClientConfig{Session: &v.session})
	if err != nil {
		return
	}
	// One more try covers a dropped connection or a busy moment. After that the BMC's own
	// session timeout has to do.
	err = client.Service.DeleteSession(v.session.ID)
	transient := statusOf(err) == 0 || statusOf(err) >= http.StatusInternalServerError
	if err != nil && transient && ctx.Err() == nil {
		_ = client.Service.DeleteSession(v.session.ID)
	}
}
