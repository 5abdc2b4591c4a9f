package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/changelog"
	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/parts"
	"github.com/metalsync/metalsync/internal/render"
)

// Status answers from what a site's agent has put in Git, and writes nothing there. Call one of its methods at a time.
type Status struct {
	// Both have only Git wired. A cache keeps what its last user needed, so each has one apart from the agent's.
	latest, past *Agent
	// tree is the status branch, as Report last read it.
	tree *gitrepo.Tree
}

// OpenStatus reads a configuration file. Of the files that this names it needs only Git's login and CA.
// It makes no request.
func OpenStatus(path string) (*Status, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, kindError{err, ErrConfig}
	}
	s := &Status{latest: &Agent{shortLived: true}, past: &Agent{}}
	if err := cmp.Or(wiring{s.latest}.wireGitAlone(*cfg, "get"), wiring{s.past}.wireGitAlone(*cfg, "history")); err != nil {
		return nil, kindError{fmt.Errorf("%s: git: %w", path, err), ErrConfig}
	}
	return s, nil
}

func (a wiring) wireGitAlone(cfg config.Config, cache string) error {
	cfg.Git.SigningKeyFile, cfg.Git.Signers = "", config.Signers{}
	if cfg.CacheDir != "" {
		cfg.CacheDir = filepath.Join(cfg.CacheDir, cache)
	}
	a.config = &cfg
	if err := a.wireApp(); err != nil {
		return err
	}
	return a.wireGit()
}

// Close is as for an Agent.
func (s *Status) Close() error { return errors.Join(s.latest.Close(), s.past.Close()) }

// Report returns the last report that was pushed, with only some hosts if any are named. Names are as
// for [Comparison.Find]. The machines have no parts until AddParts.
func (s *Status) Report(ctx context.Context, hosts ...string) (*drift.Report, error) {
	repo, branch := s.latest.wired.Repo, s.latest.config.Git.StatusBranch
	tip, err := s.latest.fetchBranch(ctx, branch, repo.FetchTip)
	if err != nil {
		return nil, err
	}
	var report *drift.Report
	if tip != "" {
		if s.tree, err = repo.Tree(tip); err == nil {
			report, err = render.ReadStatus(s.tree)
		}
	}
	switch {
	case tip == "" || errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no report yet: apply and run keep it on the branch %s", branch)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrGit, err)
	case len(hosts) == 0:
		return report, nil
	}
	names, err := fullNames(report, hosts)
	if err != nil {
		return nil, err
	}
	report.Hosts = slices.DeleteFunc(report.Hosts, func(h drift.HostReport) bool { return !slices.Contains(names, h.Name) })
	return report, nil
}

func fullNames(report *drift.Report, typed []string) (names []string, err error) {
	for _, name := range typed {
		host, err := find(report, name)
		if err != nil {
			return nil, err
		}
		names = append(names, host.Name)
	}
	return names, nil
}

// AddParts gives some hosts of the last Report their parts, and the changes of those.
func (s *Status) AddParts(hosts []*drift.HostReport) error {
	if s.tree == nil {
		return errors.New("no report has been read")
	}
	return parts.ShowAll(s.tree, hosts)
}

// ChangeOptions adjust Changes. All may be left out, and more may be added.
type ChangeOptions struct {
	// Since and Until bound the period. A change counts if any of it falls within.
	Since, Until time.Time
	// Hosts are named as for [Comparison.Find], and need not be declared any more.
	Hosts []string
	// AskForge has the forge name each pull request and its approvers, which takes its token.
	AskForge bool
}

// HasForge reports whether the configuration names a forge that Changes could ask.
func (s *Status) HasForge() bool { return s.past.config.Forge.Enabled() }

// Changes tells what was changed and done, oldest first. It fetches all of the status and inventory branches.
func (s *Status) Changes(ctx context.Context, o ChangeOptions) ([]*drift.Change, error) {
	source, err := s.source(ctx, o)
	if err != nil {
		return nil, err
	}
	log, err := source.Read(ctx, o.Since, o.Until)
	if err != nil {
		return nil, err
	}
	if len(o.Hosts) > 0 {
		known := &drift.Report{Hosts: make([]drift.HostReport, len(log.Names))}
		for i, name := range log.Names {
			known.Hosts[i].Name = name
		}
		names, err := fullNames(known, o.Hosts)
		if err != nil {
			return nil, err
		}
		log.Keep(names)
	}
	return log.Changes, source.AskApprovers(ctx, log.Changes)
}

func (s *Status) source(ctx context.Context, o ChangeOptions) (source changelog.Source, err error) {
	cfg, repo := s.past.config, s.past.wired.Repo
	source = changelog.Source{Repo: repo, Branch: cfg.Git.Branch, Path: cfg.Git.Path, Selects: selectorOf(cfg.Shard)}
	if o.AskForge {
		if source.Forge, err = s.past.openForge(); err == nil && source.Forge == nil {
			err = errors.New("the configuration has no forge to ask")
		}
		if err != nil {
			return source, kindError{err, ErrConfig}
		}
	}
	if source.Status, err = s.past.fetchStatusBranch(ctx); err != nil {
		return source, err
	}
	source.Inventory, err = s.past.fetchBranch(ctx, cfg.Git.Branch, s.past.fetchHistory)
	if err == nil && source.Inventory == "" {
		err = fmt.Errorf("%w: there is no branch %s", ErrGit, cfg.Git.Branch)
	}
	return source, err
}
