package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// errRefused means that the server answered a push, and did not move the ref.
var errRefused = errors.New("the server refused")

func (s *server) push(ctx context.Context, u update) error {
	raw, err := s.unpeeled(ctx, u)
	if err != nil {
		return err
	}
	err = s.talk(ctx, receivePack, func(s *session) error {
		return s.push(ctx, raw, func(commit id) bool { return len(s.refs) > 0 && !u.unpushed(commit) })
	})
	if errors.Is(err, errRefused) && strings.Contains(err.Error(), "missing necessary objects") {
		// The server has lost a commit that it once had, so rely only on those that it lists.
		err = s.talk(ctx, receivePack, func(s *session) error { return s.push(ctx, raw, never) })
	}
	if !errors.Is(err, errRefused) {
		return err
	}
	// Servers word a lost race in many ways. The ref itself tells.
	if now, unread := s.refs(ctx); unread == nil {
		if rejected := now.admit(u); rejected != nil {
			return rejected
		}
	}
	return err
}

// unpeeled names an annotated tag by its own id, which is all that the receiving service lists.
func (s *server) unpeeled(ctx context.Context, u update) (update, error) {
	if u.old.IsZero() || !strings.HasPrefix(u.ref, "refs/tags/") {
		return u, nil
	}
	listed, err := s.refs(ctx)
	if err == nil {
		err = listed.admit(u)
	}
	if u.new == u.old {
		u.new = listed[u.ref].target
	}
	u.old = listed[u.ref].target
	return u, err
}

func (s *session) push(ctx context.Context, u update, probablyHas func(commit id) bool) error {
	if err := s.refs.admit(u); err != nil || u.old == u.new {
		return err
	}
	request := packp.NewReferenceUpdateRequest()
	request.Commands = []*packp.Command{{Name: plumbing.ReferenceName(u.ref), Old: u.old, New: u.new}}
	s.agree(request.Capabilities, capability.ReportStatus, capability.Sideband64k)
	if !request.Capabilities.Supports(capability.ReportStatus) {
		return errors.New("the server does not report whether a push worked")
	}
	if !u.new.IsZero() {
		listed := map[id]bool{}
		for _, ref := range s.refs {
			listed[ref.commit] = true
		}
		objects, err := u.objects(func(commit id) bool { return listed[commit] || probablyHas(commit) })
		if err != nil {
			return err
		}
		pack, writer := io.Pipe()
		defer pack.Close()
		go func() {
			_, err := streamPack(writer, objects, false, func(*object) {})
			writer.CloseWithError(err)
		}()
		request.Packfile = pack
	}
	return s.upload(ctx, request)
}

func (s *session) upload(ctx context.Context, request *packp.ReferenceUpdateRequest) error {
	var said remarks
	request.Progress = &said
	report, err := s.git.(transport.ReceivePackSession).ReceivePack(ctx, request)
	if report == nil { // go-git takes an empty answer for success
		return cmp.Or(s.failure, said.explain(fmt.Errorf("no complete report on the push: %w", cmp.Or(err, io.ErrUnexpectedEOF))))
	}
	// The server runs its hooks after it reports, and hanging up could cut them short. Gitea
	// learns of a push through one.
	_, _ = io.Copy(io.Discard, s.answer)
	if err != nil {
		return said.explain(fmt.Errorf("%w: %w", errRefused, err))
	}
	if len(report.CommandStatuses) != 1 || report.CommandStatuses[0].ReferenceName != request.Commands[0].Name {
		return errors.New("the server's report does not name the ref")
	}
	return nil
}
