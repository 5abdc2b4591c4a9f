package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/expiring"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/render"
)

const (
	// A command is carried out within commandLife of being written, and refused until answerLife.
	commandLife = time.Hour
	answerLife  = 24 * time.Hour
	// commandTries keeps a command that always fails from holding up those after it.
	commandTries = 4
	// refusalsPerHour keeps people without access from spending the token's rate limit on replies.
	refusalsPerHour = 10
)

// commands answers the commands in comments. Whatever it does for one can be done again to no
// further effect, until the reply shows that it has been done.
type commands struct {
	r     *Reviewer
	o     *Options
	inbox *inbox
	// kept is the journal's part as it should be. Its map is replaced, never changed.
	kept     journal.Commands
	recalled bool

	tries    expiring.Map[int64, int]
	refusals []time.Time
	// cleared says which pull request's grant has changed each file.
	cleared map[string]int
}

// request is one command.
type request struct {
	pull    forge.PullRequest
	comment forge.Comment
	// conversation holds every comment of the pull request.
	conversation []forge.Comment
	verb         string
	words        []string
}

// declined is Markdown that says why a command is not carried out. Trying again is no use.
type declined string

func (d declined) Error() string { return string(d) }

func decline(format string, outside ...string) error {
	return declined(render.Quoting(format, outside...))
}

// errNotOurs means that a command names only the hosts of other sites, which answer it.
var errNotOurs = errors.New("the command is for another site")

func newCommands(r *Reviewer) *commands {
	since := r.o.Now().UTC().Truncate(time.Second)
	return &commands{
		r: r, o: &r.o, inbox: newInbox(&r.o), kept: journal.Commands{Since: since},
		tries: expiring.New[int64, int](answerLife, r.o.Now), cleared: map[string]int{},
	}
}

// listOpen also finds out where there may be new commands.
func (c *commands) listOpen(ctx context.Context) ([]forge.PullRequest, error) {
	if !c.o.Commands {
		c.inbox.takeHooks()
		return c.o.Forge.OpenPullRequests(ctx, c.o.Branch)
	}
	if stored := c.r.view.Site.Commands; stored != nil && !c.recalled {
		c.kept = *stored
	}
	c.recalled = true
	return c.inbox.poll(ctx, c.earliest())
}

// earliest is when the oldest comment that can still be a command was written.
func (c *commands) earliest() time.Time {
	if oldest := c.o.Now().Add(-answerLife); oldest.After(c.kept.Since) {
		return oldest
	}
	return c.kept.Since
}

// serve answers what is new. It comes before the previews, so that none delays a pause.
func (c *commands) serve(ctx context.Context) error {
	defer c.remember()
	var errs []error
	for _, number := range c.inbox.due() {
		err := errors.Join(c.servePull(ctx, number), c.tidy(ctx, c.inbox.seen[number].PullRequest))
		if err == nil {
			delete(c.inbox.unread, number)
			continue
		}
		errs = append(errs, fmt.Errorf("the commands of pull request %d: %w", number, err))
		if mustWait(ctx, err) {
			break
		}
	}
	return errors.Join(errs...)
}

func mustWait(ctx context.Context, err error) bool {
	_, limited := errors.AsType[*forge.RateLimited](err)
	return limited || ctx.Err() != nil
}

// remember asks until a snapshot shows it. Turning commands off drops it, so that nothing which is
// written meanwhile fires when they are turned on again.
func (c *commands) remember() {
	var want *journal.Commands
	if c.o.Commands {
		want = new(c.kept)
	}
	if c.o.Note != nil && !ironicDown(c.r.view.Snapshot) && !reflect.DeepEqual(want, c.r.view.Site.Commands) {
		c.o.Note(func(site *journal.Site) { site.Commands = want })
	}
}

func (c *commands) servePull(ctx context.Context, number int) error {
	conversation, err := c.o.Forge.Comments(ctx, number)
	if forge.Missing(err) {
		return nil
	}
	for _, comment := range conversation {
		lines := c.commandsOf(number, comment)
		if len(lines) == 0 {
			continue
		}
		replied := slices.ContainsFunc(conversation, func(reply forge.Comment) bool { return reply.Has(c.replyMarker(comment)) })
		if !replied {
			if err := c.answer(ctx, number, request{comment: comment, conversation: conversation}, lines); err != nil {
				return err
			}
		}
		answered := map[int]journal.Answered{}
		maps.Copy(answered, c.kept.Answered)
		maps.DeleteFunc(answered, func(_ int, a journal.Answered) bool { return a.Written.Before(c.earliest()) })
		answered[number] = entryOf(comment)
		c.kept.Answered = answered
		c.tries.Delete(comment.ID)
	}
	return err
}

func entryOf(comment forge.Comment) journal.Answered {
	return journal.Answered{Comment: comment.ID, Written: comment.Created.UTC()}
}

func (c *commands) commandsOf(number int, comment forge.Comment) [][]string {
	if comment.Ours || comment.Edited() || !c.kept.Answered[number].Precedes(entryOf(comment)) || comment.Created.Before(c.earliest()) {
		return nil
	}
	if _, plain := c.inbox.plain.Get(comment.ID); plain {
		return nil
	}
	lines := commandsIn(comment.Body)
	if len(lines) == 0 {
		c.inbox.plain.Set(comment.ID, true)
	}
	return lines
}

func (c *commands) replyMarker(comment forge.Comment) string {
	return fmt.Sprintf("%s reply %d", c.o.name(), comment.ID)
}

// answer carries a command out and replies. An error means that it is to be tried again.
func (c *commands) answer(ctx context.Context, number int, req request, lines [][]string) (err error) {
	if req.pull, err = c.o.Forge.PullRequest(ctx, number); err != nil || req.pull.BaseBranch != c.o.Branch {
		return err
	}
	req.verb = "help"
	if len(lines[0]) > 0 {
		req.verb, req.words = lines[0][0], lines[0][1:]
	}
	id, author := req.comment.ID, req.comment.Author
	text, err := c.admit(ctx, req, len(lines))
	why, isDeclined := errors.AsType[declined](err)
	switch {
	case errors.Is(err, errNotOurs), errors.Is(err, errUnanswered):
		return nil
	case isDeclined:
		text = "**Nothing was done.** " + string(why)
	case mustWait(ctx, err):
		return errors.Join(err, ctx.Err())
	case err != nil:
		tries, _ := c.tries.Get(id)
		if c.tries.Set(id, tries+1); tries+1 < commandTries {
			return err
		}
		c.o.Log.Warn("a command failed", "pullRequest", number, "comment", id, "error", err)
		text = "**This failed, perhaps half-way.** The agent's log has the cause. See what has changed before you ask again."
	}
	if err := c.o.Forge.SetComment(ctx, number, c.replyMarker(req.comment), render.Answer(c.o.Site, author, text)); err != nil {
		return err
	}
	c.o.Forge.Forget(number, c.replyMarker(req.comment))
	c.o.Log.Info("answered a command", "pullRequest", number, "comment", id, "by", render.Line(author), "done", err == nil)
	return nil
}

// errUnanswered refuses a command without a reply.
var errUnanswered = errors.New("the commenter may not command")

// admit carries out the command of someone who may give it.
func (c *commands) admit(ctx context.Context, req request, lines int) (string, error) {
	may, err := c.o.Forge.CanWrite(ctx, req.comment.Author)
	switch {
	case errors.Is(err, forge.ErrAccessHidden):
		return "", c.refuse(req, "The forge does not tell the agent whether you have write access. Make its account an administrator of "+
			"this repository and a member of each team that may write, and give its token the scope `read:organization`.")
	case err != nil:
		return "", err
	case !may:
		return "", c.refuse(req, "Only people with write access to this repository may give commands.")
	case c.o.Now().Sub(req.comment.Created) > commandLife:
		return "", decline("The command is more than an hour old. Write it again if you still want it.")
	case lines > 1:
		return "", decline("Write one command in each comment.")
	}
	return c.carryOut(ctx, req)
}

func (c *commands) refuse(req request, why declined) error {
	now := c.o.Now()
	c.refusals = slices.DeleteFunc(c.refusals, func(at time.Time) bool { return now.Sub(at) >= time.Hour })
	if len(c.refusals) >= refusalsPerHour || req.pull.Fork && !c.o.Forks {
		return errUnanswered
	}
	c.refusals = append(c.refusals, now)
	return why
}

func (c *commands) carryOut(ctx context.Context, req request) (string, error) {
	if verb, known := hostVerbs[req.verb]; known {
		return c.editHosts(ctx, req, verb)
	}
	switch req.verb {
	case "grant":
		return c.grant(ctx, req)
	case "promote":
		return c.promote(ctx, req)
	case "pause", "resume":
		return c.pause(ctx, req)
	case "help":
		return render.CommandHelp, nil
	}
	return "", declined(render.Quoting("There is no command %s. ", req.verb) + render.CommandHelp)
}
