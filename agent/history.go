package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
)

// History is one host's past, oldest first.
type History struct {
	Name   string  `json:"name"`
	Events []Event `json:"events"`
}

// Event is a step that was journaled, or else a change in how a host was reported. With neither
// Step nor Host, the host left the report.
type Event struct {
	Time time.Time `json:"time"`
	// Commit is the inventory commit, and StatusCommit the one on the status branch.
	Commit       string            `json:"commit,omitempty"`
	StatusCommit string            `json:"statusCommit"`
	Host         *drift.HostReport `json:"host,omitempty"`
	Step         *drift.Step       `json:"step,omitempty"`
}

// History reads a host's past from the status branch. It needs only Git, and the host need not be
// declared any more. It is named as for Explain.
func (a *Agent) History(ctx context.Context, host string) (*History, error) {
	tip, err := a.fetchStatusBranch(ctx)
	if err != nil {
		return nil, err
	}
	history, err := readHistory(ctx, a.wired.Repo, tip, nodeName(host))
	if err != nil || len(history.Events) > 0 {
		return history, err
	}
	name, err := fullName(a.wired.Repo, tip, host)
	if err != nil {
		return nil, fmt.Errorf("branch %s: %w", a.config.Git.StatusBranch, err)
	}
	return readHistory(ctx, a.wired.Repo, tip, name)
}

// fetchStatusBranch fetches all of it, and returns its tip.
func (a *Agent) fetchStatusBranch(ctx context.Context) (string, error) {
	branch := a.config.Git.StatusBranch
	tip, err := a.fetchBranch(ctx, branch, a.fetchHistory)
	if err == nil && tip == "" {
		err = fmt.Errorf("there is no history: apply and run keep it on the branch %s, which does not exist yet", branch)
	}
	return tip, err
}

func (a *Agent) fetchHistory(ctx context.Context, tip string) error {
	return a.wired.Repo.Fetch(ctx, tip)
}

// fetchBranch returns the tip that it has fetched, or "" if there is no such branch.
func (a *Agent) fetchBranch(ctx context.Context, branch string, fetch func(ctx context.Context, tip string) error) (string, error) {
	// A running agent may move the branch between the listing and the fetch.
	const mostTries = 3
	for tries := 1; ; tries++ {
		refs, err := a.wired.Repo.Refs(ctx)
		tip := refs["refs/heads/"+branch]
		if err == nil && tip != "" {
			err = fetch(ctx, tip)
		}
		if err == nil {
			return tip, nil
		}
		if !errors.Is(err, gitrepo.ErrMoved) || tries == mostTries {
			return "", fmt.Errorf("%w: %w", ErrGit, err)
		}
	}
}

// fullName finds what a short or misspelt name means in the latest report.
func fullName(repo *gitrepo.Repo, tip, name string) (string, error) {
	tree, err := repo.Tree(tip)
	if err != nil {
		return "", err
	}
	report, err := render.ReadStatus(tree)
	if errors.Is(err, fs.ErrNotExist) {
		report = &drift.Report{}
	} else if err != nil {
		return "", err
	}
	host, err := find(report, name)
	if err != nil {
		return "", err
	}
	return host.Name, nil
}

func readHistory(ctx context.Context, repo *gitrepo.Repo, tip, name string) (*History, error) {
	var entries []gitrepo.Entry
	for entry, err := range repo.Log(tip) {
		if err != nil {
			return nil, fmt.Errorf("read the status branch's log: %w", err)
		}
		entries = append(entries, entry)
	}
	reader := historyReader{repo: repo, History: History{Name: name}}
	for _, entry := range slices.Backward(entries) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := reader.read(entry); err != nil {
			return nil, fmt.Errorf("commit %.12s: %w", entry.Commit, err)
		}
	}
	return &reader.History, nil
}

type historyReader struct {
	History
	repo *gitrepo.Repo
	// fileHash and host are as the last commit had them.
	fileHash string
	host     *drift.HostReport
}

func (r *historyReader) read(entry gitrepo.Entry) error {
	steps, commit := render.StepsOf(entry.Message, r.Name)
	for i := range steps {
		r.Events = append(r.Events, Event{Time: entry.Time, Commit: commit, StatusCommit: entry.Commit, Step: &steps[i]})
	}
	tree, err := r.repo.Tree(entry.Commit)
	if err != nil {
		return err
	}
	hash, _ := tree.Hash(render.HostFile(r.Name))
	if hash == r.fileHash {
		return nil
	}
	host, err := render.HostOf(tree, r.Name)
	if err != nil {
		return err
	}
	// Hosts share files, so the change may be a neighbour's.
	if !reflect.DeepEqual(host, r.host) {
		r.Events = append(r.Events, Event{Time: entry.Time, Commit: commit, StatusCommit: entry.Commit, Host: host})
	}
	r.fileHash, r.host = hash, host
	return nil
}
