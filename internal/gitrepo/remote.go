package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/internal/redact"
)

// remote is a server, a directory or a MemoryRemote.
type remote interface {
	refs(ctx context.Context) (refs, error)
	fetch(ctx context.Context, req *fetchRequest) error
	push(ctx context.Context, u update) error
	close()
}

// ref is what a name points at. Only for an annotated tag do the two differ.
type ref struct{ target, commit id }

type refs map[string]ref

// offering returns the object to ask for in order to get a commit.
func (r refs) offering(commit id) (id, error) {
	for _, ref := range r {
		if ref.commit == commit {
			return ref.target, nil
		}
	}
	return id{}, fmt.Errorf("%w %s", ErrMoved, commit)
}

// admit is the comparison of a compare-and-swap.
func (r refs) admit(u update) error {
	switch at := r[u.ref].commit; {
	case at == u.old:
	case at.IsZero():
		return fmt.Errorf("%w: %s does not exist", ErrRejected, u.ref)
	default:
		return fmt.Errorf("%w: %s is at %s", ErrRejected, u.ref, at)
	}
	if !u.old.IsZero() || u.new.IsZero() {
		return nil
	}
	for name := range r {
		if strings.HasPrefix(name, u.ref+"/") || strings.HasPrefix(u.ref, name+"/") {
			return fmt.Errorf("%s cannot be made while %s exists: delete or rename that one", u.ref, name)
		}
	}
	return nil
}

// scpAddress is [user@]host:path. As in Git, a slash before the colon makes it a local path, and
// so does a drive letter.
var scpAddress = regexp.MustCompile(`^(?:([^@/:]+)@)?(\[[^/\]]+\]|[^@/:]{2,}):(.+)$`)

// newRemote also returns the address without its credentials.
func newRemote(o Options) (remote, string, error) {
	address := strings.TrimSpace(o.URL)
	if address == "" {
		return nil, "", errors.New("the Git URL is empty")
	}
	if !strings.Contains(address, "://") {
		match := scpAddress.FindStringSubmatch(address)
		if match == nil {
			return &localRemote{path: address}, address, nil
		}
		user, host, path := match[1], match[2], match[3]
		if strings.Contains(path, "@") {
			return nil, "", errors.New("the Git URL seems to hold a password but has no scheme: start it with https://")
		}
		return newSSHRemote(o, user, strings.Trim(host, "[]"), "", path), host + ":" + path, nil
	}

	u, err := url.Parse(address)
	// A password with a bare "/", "?" or "#" can parse, and leaves its "@" after the host.
	if err != nil || u.RawQuery != "" || u.Fragment != "" || (u.Scheme != "file" && strings.Contains(u.EscapedPath(), "@")) {
		// It is not quoted, as there is no telling which part is secret.
		return nil, "", errors.New(`the Git URL is not valid: percent-encode any "/", "?", "#", "%" or "@" in its password, and any "@" in its path`)
	}
	shown := redact.URL(address)
	switch {
	case u.Scheme == "file" && (u.Host == "" || u.Host == "localhost"):
		return &localRemote{path: u.Path}, u.Path, nil
	case u.Hostname() == "":
		return nil, "", fmt.Errorf("the Git URL %s has no host", shown)
	case u.Scheme == "http" || u.Scheme == "https":
		return newHTTPRemote(o, u), shown, nil
	case u.Scheme == "ssh":
		path := u.Path
		if strings.HasPrefix(path, "/~") {
			path = path[1:]
		}
		return newSSHRemote(o, u.User.Username(), u.Hostname(), u.Port(), path), shown, nil
	}
	return nil, "", fmt.Errorf("the Git URL %s is not supported: use https://, http://, ssh:// or a local path", shown)
}

// Name is equal for the addresses of one repository, whatever their scheme, login or port.
func Name(address string) string {
	host, path := "", strings.TrimSpace(address)
	if match := scpAddress.FindStringSubmatch(path); match != nil && !strings.Contains(path, "://") {
		host, path = strings.Trim(match[2], "[]"), match[3]
	} else if u, err := url.Parse(path); err == nil && u.Scheme != "" {
		host, path = u.Hostname(), u.Path
	}
	path = strings.TrimSuffix(strings.TrimRight(path, "/"), ".git")
	if host == "" {
		return strings.TrimSuffix(path, "/")
	}
	// Forges ignore the case of owners and names.
	return strings.ToLower(host + "/" + strings.TrimPrefix(path, "/"))
}
