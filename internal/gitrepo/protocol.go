package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	// maxAdvertisement has room for about a million refs.
	maxAdvertisement = 64 << 20
	maxRemarks       = 8 << 10
)

// conversation is one use of a service: the server lists its refs, and then answers at most one request.
type conversation interface {
	advertisement() (io.Reader, error)
	ask(request []byte) (io.Reader, error)
	// end adds to an error what the transport knows, and makes it fit to print.
	end(err error) error
}

// server speaks Git's protocol, version 0, over HTTP or SSH.
type server struct {
	dial      func(ctx context.Context, service string) (conversation, error)
	closeIdle func()
}

func (s *server) close() {
	if s.closeIdle != nil {
		s.closeIdle()
	}
}

// session is a conversation in which the refs have been listed.
type session struct {
	conversation
	refs       refs
	advertised *packp.AdvRefs
}

func (s *server) talk(ctx context.Context, service string, do func(*session) error) error {
	c, err := s.dial(ctx, service)
	if err != nil {
		return scrub(err, nil)
	}
	session := &session{conversation: c, refs: refs{}, advertised: packp.NewAdvRefs()}
	if err = session.readRefs(); err == nil {
		err = do(session)
	}
	return c.end(err)
}

func (s *session) readRefs() error {
	list, err := s.advertisement()
	if err != nil {
		return err
	}
	// Only a list that ends with its flush packet decodes, even an empty one.
	err = s.advertised.Decode(io.LimitReader(list, maxAdvertisement))
	if data, ok := errors.AsType[*packp.ErrUnexpectedData](err); ok && bytes.Contains(data.Data, []byte("object-format=sha256")) {
		return errSHA256
	}
	if err != nil && !errors.Is(err, packp.ErrEmptyAdvRefs) {
		return fmt.Errorf("no complete list of refs: %w", err)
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
func (s *session) agree(ours *capability.List, wanted ...capability.Capability) error {
	for _, c := range wanted {
		if s.advertised.Capabilities.Supports(c) {
			if err := ours.Set(c); err != nil {
				return err
			}
		}
	}
	return nil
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

func demux(answer io.Reader, agreed *capability.List, said *remarks) io.Reader {
	if !agreed.Supports(capability.Sideband64k) {
		return answer
	}
	d := sideband.NewDemuxer(sideband.Sideband64k, answer)
	d.Progress = said
	return d
}

func (s *server) refs(ctx context.Context) (listed refs, err error) {
	err = s.talk(ctx, uploadPack, func(s *session) error {
		listed = s.refs
		return nil
	})
	return listed, err
}
