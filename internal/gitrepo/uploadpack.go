package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

func (s *server) fetch(ctx context.Context, req *fetchRequest) error {
	return s.talk(ctx, uploadPack, func(s *session) error {
		req.boundary = s.advertised.Shallows
		req.catchUp(s.refs)
		request, err := s.uploadRequest(req)
		if err != nil {
			return err
		}
		err = s.download(ctx, request, func(pack io.Reader) error { return readPack(ctx, pack, req.into) })
		if errors.Is(err, transport.ErrEmptyUploadPackRequest) {
			return nil // another goroutine has fetched it all, or the caller's check will fail
		}
		if err != nil && strings.Contains(err.Error(), "not our ref") {
			// Over HTTP the ref can move between the list and the request.
			return fmt.Errorf("%w: %w", ErrMoved, err)
		}
		return err
	})
}

func (s *session) uploadRequest(req *fetchRequest) (*packp.UploadPackRequest, error) {
	request := packp.NewUploadPackRequest()
	for _, commit := range req.wants {
		want, err := s.refs.offering(commit)
		if err != nil {
			return nil, err
		}
		request.Wants = append(request.Wants, want)
	}
	// go-git strikes these from the server's offer. But we can read thin packs, and Azure DevOps
	// serves no client without multi_ack, which only adds lines that go-git skips.
	s.agreeToOneOf(request.Capabilities, capability.ThinPack)
	s.agreeToOneOf(request.Capabilities, capability.MultiACKDetailed, capability.MultiACK)
	s.agree(request.Capabilities, capability.OFSDelta, capability.Sideband64k, capability.NoProgress)
	shallow := req.extent == tipOnly && s.advertised.Capabilities.Supports(capability.Shallow)
	if shallow {
		s.agree(request.Capabilities, capability.Shallow)
		request.Depth = packp.DepthCommits(1)
	}

	candidates := map[id]bool{}
	for _, commit := range req.recent {
		candidates[commit] = true
	}
	for _, ref := range s.refs {
		candidates[ref.commit] = true
	}
	ours := req.into.under
	for commit := range candidates {
		// To have a commit is to have its history, unless it is also called shallow.
		switch {
		case ours.hasHistory(commit):
			request.Haves = append(request.Haves, commit)
		case shallow && ours.has(commit):
			request.Haves = append(request.Haves, commit)
			request.Shallows = append(request.Shallows, commit)
		}
	}
	return request, nil
}

// agreeToOneOf turns on the first of the capabilities that the server has named on the wire. It
// names them after the first ref and a NUL, to the end of that packet.
func (s *session) agreeToOneOf(ours *capability.List, wanted ...capability.Capability) {
	var offer []byte
	for packets := pktline.NewScanner(bytes.NewReader(s.firstBytes.text)); offer == nil && packets.Scan(); {
		_, offer, _ = bytes.Cut(packets.Bytes(), []byte{0})
	}
	for _, c := range wanted {
		if slices.Contains(strings.Fields(string(offer)), c.String()) {
			_ = ours.Set(c) // only one that takes a value can fail
			return
		}
	}
}

func (s *session) download(ctx context.Context, request *packp.UploadPackRequest, read func(pack io.Reader) error) error {
	response, err := s.git.(transport.UploadPackSession).UploadPack(ctx, request)
	if err != nil {
		return cmp.Or(s.failure, err)
	}
	var said remarks
	var answer io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		demuxer := sideband.NewDemuxer(sideband.Sideband64k, response)
		answer, demuxer.Progress = demuxer, &said
	}
	limited := &io.LimitedReader{R: answer, N: maxFetch + 1}
	if err = read(limited); err == nil {
		// A server may still report a failure.
		_, err = io.Copy(io.Discard, limited)
	}
	if limited.N == 0 {
		return errFetchTooLarge
	}
	return said.explain(err)
}
