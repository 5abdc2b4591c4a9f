package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/oneline"
)

// ErrOvertaken means that a later comment has paused or resumed the site.
var ErrOvertaken = errors.New("a later comment has paused or resumed the site")

// SetPause pauses the site for a comment, or with nil resumes it, and returns once the status branch
// says so. It may be called from any goroutine, and again for the same comment. The loop must be running.
func (e *Engine) SetPause(ctx context.Context, comment journal.Answered, pause *journal.Pause) error {
	done := make(chan error, 1)
	e.jobs.Post(func() { done <- e.setPause(ctx, comment, pause) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *Engine) setPause(ctx context.Context, comment journal.Answered, pause *journal.Pause) error {
	store := e.journal
	switch last := store.latest().Site; {
	case ctx.Err() != nil:
		return ctx.Err()
	case comment.Comment != last.PauseComment.Comment && !last.PauseComment.Precedes(comment):
		return ErrOvertaken
	case pause == nil && last.Pause != nil:
		// People repair things by hand during a pause.
		e.triggers |= Full
	}
	store.note(func(site *journal.Site) { site.Pause, site.PauseComment = pause, comment })
	store.changes.everything = true
	j := store.toPublish(e.nodes)
	if j == nil {
		return errors.New("the site has no journal to keep that in until Ironic has been read")
	}
	message := "Pause the site"
	if pause == nil {
		message = "Resume the site"
	}
	commit, err := store.makeCommit(j, nil, nil, message)
	if err == nil {
		err = store.push(ctx, commit, j)
	}
	if err != nil {
		// The next look at Git tells what the branch holds.
		e.triggers |= Changes
	}
	return err
}

func pauseNotice(pause *journal.Pause) string {
	reason := ""
	if pause.Reason != "" {
		reason = fmt.Sprintf(" (%s)", oneline.Mark(pause.Reason))
	}
	return fmt.Sprintf("This site is paused by %s%s: no step starts until someone comments `/metalsync resume`.", oneline.Mark(pause.By), reason)
}
