// Package demo tells metalsync's story with the real agent, which reaches a simulated Ironic and
// simulated BMCs over loopback HTTP and a temporary Git repository. Every claim of the narration
// is checked against the report or the machines, and one that does not hold is an error.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/metalsync/metalsync/internal/render"
)

// patience ends a story that hangs. It takes seconds, and a slow or busy machine must not fail it.
const patience = 3 * time.Minute

// Options say where the story is told.
type Options struct {
	Out   io.Writer
	Style render.Style
	// Keep leaves the site running after the story, until the context ends.
	Keep bool
	// Program is how a shell starts metalsync, in the commands that Keep prints.
	Program string
}

// Run tells the story. It leaves no file or listener behind.
func Run(ctx context.Context, o Options) (err error) {
	site, err := newSite()
	if err != nil {
		return fmt.Errorf("set up the demo: %w", err)
	}
	defer func() { err = errors.Join(err, site.close()) }()

	s := &story{site: site, narrator: newNarrator(o.Out, o.Style)}
	if err := s.tell(ctx); err != nil {
		return err
	}
	if !o.Keep {
		s.say("To try it by hand: metalsync demo --keep")
		return nil
	}
	if err := s.handOver(o.Program); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (s *story) tell(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.ctx = limited
	s.say("This is the real agent, with a simulated Ironic, simulated BMCs and a temporary Git repository. Waits of minutes are cut short.")
	for i, chapter := range chapters {
		s.heading(fmt.Sprintf("%d. %s", i+1, chapter.title))
		err := chapter.tell(s)
		switch {
		case ctx.Err() != nil:
			return errors.New("the demo was interrupted")
		case limited.Err() != nil:
			return fmt.Errorf("the demo was still in part %d after %s", i+1, patience)
		case err != nil:
			return fmt.Errorf("part %d of the demo did not go as told: %w", i+1, err)
		}
	}
	return nil
}
