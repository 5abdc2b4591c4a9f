package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

func (s *server) fetch(ctx context.Context, req *fetchRequest) error {
	return s.talk(ctx, uploadPack, func(s *session) error {
		req.boundary = s.advertised.Shallows
		wish, err := s.wish(req)
		if err != nil {
			return err
		}
		pack, err := s.download(wish)
		if err != nil && strings.Contains(err.Error(), "not our ref") {
			// Over HTTP the ref can move between the list and the request.
			return fmt.Errorf("%w: %w", ErrMoved, err)
		}
		if err != nil {
			return err
		}
		return readPack(ctx, pack, req.into)
	})
}

func (s *session) wish(req *fetchRequest) (*packp.UploadPackRequest, error) {
	wish := packp.NewUploadPackRequest()
	for _, commit := range req.wants {
		want, err := s.refs.offering(commit)
		if err != nil {
			return nil, err
		}
		wish.Wants = append(wish.Wants, want)
	}
	wanted := []capability.Capability{capability.OFSDelta, capability.ThinPack, capability.Sideband64k, capability.NoProgress}
	shallow := req.extent == tipOnly && s.advertised.Capabilities.Supports(capability.Shallow)
	if shallow {
		wanted = append(wanted, capability.Shallow)
		wish.Depth = packp.DepthCommits(1)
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
			wish.Haves = append(wish.Haves, commit)
		case shallow && ours.has(commit):
			wish.Haves = append(wish.Haves, commit)
			wish.Shallows = append(wish.Shallows, commit)
		}
	}
	return wish, s.agree(wish.Capabilities, wanted...)
}

func (s *session) download(wish *packp.UploadPackRequest) ([]byte, error) {
	var request bytes.Buffer
	err := errors.Join(
		wish.UploadRequest.Encode(&request),
		wish.UploadHaves.Encode(&request, false),
		pktline.NewEncoder(&request).EncodeString("done\n"),
	)
	if err != nil {
		return nil, err
	}
	answer, err := s.ask(request.Bytes())
	if err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(wish)
	if err := response.Decode(io.NopCloser(answer)); err != nil {
		return nil, err
	}
	var said remarks
	pack, err := io.ReadAll(io.LimitReader(demux(response, wish.Capabilities, &said), maxFetch+1))
	if len(pack) > maxFetch {
		return nil, errFetchTooLarge
	}
	return pack, said.explain(err)
}
