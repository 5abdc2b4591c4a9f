package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

const (
	uploadPack  = transport.UploadPackServiceName
	receivePack = transport.ReceivePackServiceName
	// maxAdvertisement has room for about a million refs.
	maxAdvertisement = 64 << 20
	maxRemarks       = 8 << 10
)

// connection carries one session: a GET for the list of refs, and then at most one POST.
type connection interface {
	http.RoundTripper
	// end closes every answer, adds to an error what the connection knows, and makes it fit to print.
	end(err error) error
}

// server is a remote with which go-git speaks Git's protocol, over a connection of ours.
type server struct {
	endpoint      transport.Endpoint
	dial          func(ctx context.Context, service string) (connection, error)
	checkRedirect func(*http.Request, []*http.Request) error
	closeIdle     func()
}

func (s *server) close() { s.closeIdle() }

func (s *server) refs(ctx context.Context) (listed refs, err error) {
	err = s.talk(ctx, uploadPack, func(s *session) error {
		listed = s.refs
		return nil
	})
	return listed, err
}

// session is one use of a service, in which the refs have been listed.
type session struct {
	git        transport.Session
	connection connection
	refs       refs
	advertised *packp.AdvRefs

	// These are seen on their way to go-git, which does not pass them on.
	failure    error
	firstBytes remarks
	answer     io.Reader
}

func (s *server) talk(ctx context.Context, service string, do func(*session) error) error {
	c, err := s.dial(ctx, service)
	if err != nil {
		return scrub(err, nil)
	}
	session, endpoint := &session{connection: c, refs: refs{}}, s.endpoint
	client := githttp.NewClientWithOptions(&http.Client{Transport: session, CheckRedirect: s.checkRedirect},
		&githttp.ClientOptions{RedirectPolicy: githttp.FollowRedirects})
	if service == uploadPack {
		session.git, err = client.NewUploadPackSession(&endpoint, nil)
	} else {
		session.git, err = client.NewReceivePackSession(&endpoint, nil)
	}
	if err == nil {
		err = session.readRefs(ctx)
	}
	if err != nil {
		return c.end(err)
	}
	// go-git has set the endpoint to where redirects led, and lost its escapes even if there were none.
	if path, _ := url.PathUnescape(s.endpoint.Path); endpoint.Path == path {
		endpoint = s.endpoint
	}
	return c.end(do(session))
}

// RoundTrip bounds every answer but a pack, which download bounds.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.connection.RoundTrip(req)
	if err != nil {
		s.failure = err
		return nil, err
	}
	s.answer = resp.Body
	if !strings.HasSuffix(req.URL.Path, uploadPack) {
		s.answer = io.TeeReader(io.LimitReader(resp.Body, maxAdvertisement), &s.firstBytes)
	}
	resp.Body = io.NopCloser(s.answer)
	return resp, nil
}

func (s *session) readRefs(ctx context.Context) (err error) {
	// Only a list that ends with its flush packet decodes, even an empty one.
	s.advertised, err = s.git.AdvertisedReferencesContext(ctx)
	switch {
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		s.advertised = packp.NewAdvRefs()
	case err != nil && bytes.Contains(s.firstBytes.text, []byte("object-format=sha256")):
		return errSHA256
	case err != nil:
		return cmp.Or(s.failure, fmt.Errorf("no complete list of refs: %w", err))
	}
	for name, target := range s.advertised.References {
		commit, isTag := s.advertised.Peeled[name]
		if !isTag {
			commit = target
		}
		if commit.IsZero() {
			return fmt.Errorf("the server lists %q without a valid id", name)
		}
		if strings.HasPrefix(name, "refs/") {
			s.refs[name] = ref{target, commit}
		}
	}
	return nil
}

// agree turns on those of the capabilities that the server has.
func (s *session) agree(ours *capability.List, wanted ...capability.Capability) {
	for _, c := range wanted {
		if s.advertised.Capabilities.Supports(c) {
			_ = ours.Set(c) // only one that takes a value can fail
		}
	}
}

// remarks keeps the start of what a server says beside its answer.
type remarks struct{ text []byte }

func (r *remarks) Write(p []byte) (int, error) {
	r.text = append(r.text, p[:min(len(p), maxRemarks-len(r.text))]...)
	return len(p), nil
}

func (r *remarks) explain(err error) error {
	if text := bytes.TrimSpace(r.text); err != nil && len(text) > 0 {
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}
