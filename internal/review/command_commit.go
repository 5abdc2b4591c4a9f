package review

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

const (
	requestedByTrailer = "Requested-by: "
	// commandTrailer names the comment and the site, so that no command is committed twice.
	commandTrailer = "Metalsync-Command: "
	// commitsSearched is how far below a branch's tip a command's commit is looked for.
	commitsSearched = 100
)

// CommandBranches begins the name of each branch that a command's own pull request comes from.
func CommandBranches(statusBranch string) string { return statusBranch + "-command-" }

// destination is where a command's commit goes.
type destination struct {
	branch
	// parent is what the commit is made on: the tip, or the inventory's commit for a new pull request.
	parent string
	opens  bool
	// made is the commit, if an earlier try has pushed it.
	made gitrepo.Entry
}

// change is what a command commits.
type change struct {
	subject, reason string
	files           map[string][]byte
	// summary is Markdown that says what merging it does.
	summary string
}

// takesCommits is false of the drift pull request, whose branch is rewritten.
func (c *commands) takesCommits(pull forge.PullRequest) bool {
	return pull.Open && (pull.Fork || pull.HeadBranch != DriftBranch(c.o.StatusBranch))
}

func (c *commands) needsPasting(pull forge.PullRequest) bool { return pull.Open && pull.Fork }

func commentTrailer(req request) string {
	return fmt.Sprintf("\n%s%d ", commandTrailer, req.comment.ID)
}

// findDestination asks Git for the tip, since a forge may be late to show a push.
func (c *commands) findDestination(ctx context.Context, req request) (d destination, err error) {
	d.name, d.opens = req.pull.HeadBranch, !c.takesCommits(req.pull)
	own := CommandBranches(c.o.StatusBranch)
	if d.opens {
		d.name = fmt.Sprint(own, req.comment.ID)
	} else if d.name == c.o.StatusBranch || strings.HasPrefix(d.name, c.o.StatusBranch+".") || strings.HasPrefix(d.name, c.o.StatusBranch+"-plan-") {
		return d, decline("The branch %s holds the agent's own records.", d.name)
	}
	refs, err := c.o.Repo.Refs(ctx)
	if err != nil {
		return d, err
	}
	d.tip = refs[branchRef(d.name)]
	switch d.parent = d.tip; {
	case d.tip == "" && d.opens:
		d.parent = c.r.view.Report.Commit
		return d, c.r.branches.fetchBase(ctx, d.parent)
	case d.tip == "":
		return d, decline("The branch %s is gone.", d.name)
	}
	if err := c.o.Repo.Fetch(ctx, d.tip); err != nil {
		return d, err
	}
	searched := 0
	for entry, err := range c.o.Repo.Log(d.tip) {
		if searched++; err != nil || searched > commitsSearched {
			break
		}
		if strings.Contains(entry.Message, commentTrailer(req)+c.o.Site+"\n") {
			d.made = entry
			return d, nil
		}
	}
	if d.opens {
		return d, decline("The branch %s exists, and was not made for this command.", d.name)
	}
	return d, nil
}

// commit delivers the change that compose makes of the destination, unless that has been done.
func (c *commands) commit(ctx context.Context, req request, compose func(destination) (change, error)) (string, error) {
	d, err := c.findDestination(ctx, req)
	if err != nil {
		return "", err
	}
	commit := d.made.Commit
	made := change{}
	made.subject, _, _ = strings.Cut(d.made.Message, "\n")
	if commit == "" {
		if made, err = compose(d); err != nil {
			return "", err
		}
		if commit, err = c.push(ctx, req, d, made); err != nil {
			return "", err
		}
	}
	// The new head needs its plan, whether or not a webhook says so.
	defer c.r.Hear(forge.Event{})
	if !d.opens {
		return strings.TrimSpace(render.Quoting("**Committed %s to this pull request.** ", commit[:10]) + made.summary), nil
	}
	opened, err := c.openPull(ctx, req, d.name, made)
	return strings.TrimSpace("**Merge " + render.PullLink(opened.Number, opened.URL) + " to do that.** " + made.summary), err
}

func (c *commands) push(ctx context.Context, req request, d destination, made change) (string, error) {
	message := made.subject + "\n\n" + render.CommandReason(made.reason) + requestedByTrailer + render.Line(req.comment.Author) +
		commentTrailer(req) + c.o.Site + "\n" + sealTrailer + seal(made.files)
	commit, err := c.o.Repo.Commit(gitrepo.Commit{Parent: d.parent, Files: made.files, Message: message, Time: c.o.Now()})
	if err != nil {
		return "", err
	}
	return commit, c.r.branches.push(ctx, d.branch, commit)
}

func (c *commands) openPull(ctx context.Context, req request, head string, made change) (forge.PullRequest, error) {
	for _, pull := range c.inbox.open {
		if !pull.Fork && pull.HeadBranch == head {
			return pull, nil
		}
	}
	body := render.Quoting("%s asked for this in ", req.comment.Author) + render.PullLink(req.pull.Number, req.pull.URL) + ". " + made.summary
	return c.o.Forge.CreatePullRequest(ctx, head, c.o.Branch, made.subject, body)
}

// tidy deletes the branch of a pull request that a command opened, once that is closed or merged.
func (c *commands) tidy(ctx context.Context, pull forge.PullRequest) error {
	if pull.Open || !pull.Ours || pull.Fork || !strings.HasPrefix(pull.HeadBranch, CommandBranches(c.o.StatusBranch)) {
		return nil
	}
	b, err := c.r.branches.read(ctx, pull.HeadBranch)
	if err != nil {
		return err
	}
	return c.r.branches.remove(ctx, b)
}

// source reads the files and the inventory that a command's commit is made on.
func (c *commands) source(ctx context.Context, commit string) (*gitrepo.Tree, *inventory.Inventory, error) {
	tree, err := c.o.Repo.Tree(commit)
	if err != nil || commit == c.r.view.Report.Commit {
		return tree, c.r.view.Inventory, err
	}
	inv, err := c.r.inventories.load(ctx, tree, nil, ownLimits)
	if refused, ok := errors.AsType[refusal](err); ok {
		err = declined("The inventory cannot be read: " + string(refused) + ".")
	}
	return tree, inv, err
}

// try reads the inventory as it would be with these files.
func (c *commands) try(ctx context.Context, parent string, files map[string][]byte) (*inventory.Inventory, error) {
	commit, err := c.o.Repo.Commit(gitrepo.Commit{Parent: parent, Files: files, Message: "Try a command"})
	if err != nil {
		return nil, err
	}
	_, inv, err := c.source(ctx, commit)
	return inv, err
}

// fileIn reads a file as it is among edits, or else in a tree. It follows links, which a commit cannot
// write through, and so returns the file's own name too.
func fileIn(tree *gitrepo.Tree, edits map[string][]byte, name string) (string, []byte, error) {
	name, err := tree.Resolve(name)
	if err != nil || edits[name] != nil {
		return name, edits[name], err
	}
	data, err := tree.ReadFile(name)
	return name, data, err
}
