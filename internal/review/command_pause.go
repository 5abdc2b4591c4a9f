package review

import (
	"context"
	"errors"
	"strings"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/oneline"
)

// maxReason is in characters.
const maxReason = 200

func reasonOf(words []string) string {
	return oneline.Fit(oneline.Mark(strings.Join(words, " ")), maxReason)
}

// pause also resumes. It answers only once the journal would tell the next leader.
func (c *commands) pause(ctx context.Context, req request) (string, error) {
	var pause *journal.Pause
	text := "**No comment pauses the site any more.** Steps start again, unless it has a pause file or only observes."
	if req.verb == "pause" {
		pause = &journal.Pause{By: req.comment.Author, Reason: reasonOf(req.words), At: req.comment.Created.UTC()}
		text = "**The site is paused.** No step starts until someone comments `/metalsync resume`. Ironic finishes what it has begun."
	} else if len(req.words) > 0 {
		// Whoever writes "resume HOST" does not mean the whole site.
		return "", decline("`resume` is for the whole site, and takes nothing after it. `unhold` is for a host.")
	}
	err := c.o.SetPause(ctx, entryOf(req.comment), pause)
	if errors.Is(err, engine.ErrOvertaken) {
		return "", decline("A later comment has paused or resumed the site.")
	}
	return text, err
}
