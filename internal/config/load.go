package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

const (
	maxSize     = 1 << 20
	maxProblems = 100
)

// Load reads and checks a file.
func Load(path string) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	return Parse(path, data)
}

// Parse checks the contents of the file at path, where relative paths start. The error has one
// line for each problem, as "path:line: cause".
func Parse(path string, data []byte) (*Config, error) {
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s:1: the file is larger than 1 MiB; is it the configuration?", path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("find the directory of %s: %w", path, err)
	}
	documents, problem := yamldoc.Parse(data)
	switch {
	case problem != nil:
		return nil, report(path, *problem)
	case len(documents) == 0:
		return nil, fmt.Errorf("%s:1: the file is empty; it needs site, git.url, ironic.url and bmc.allow", path)
	case yamldoc.Find(documents[0], "apiVersion") != nil:
		return nil, fmt.Errorf("%s:%d: this has an apiVersion, so it is inventory or a manifest, not the agent's configuration",
			path, yamldoc.Line(documents[0], "apiVersion"))
	}

	cfg := defaults()
	c := newChecker(documents[0], dir, yamldoc.Decode(documents[0], cfg))
	c.config(cfg)
	if len(documents) > 1 {
		c.failAt(documents[1].Line, "a second document starts here; each site has a file of its own")
	}
	if len(c.problems) > 0 {
		return nil, report(path, c.problems...)
	}
	return cfg, nil
}

// defaults holds the numbers, durations and switches. Text gets its default while it is checked,
// so that an empty string counts as not set.
func defaults() *Config {
	hook := Hook{Timeout: 10 * time.Minute}
	return &Config{
		Git:     Git{Timeout: 2 * time.Minute, Poll: 15 * time.Second},
		Ironic:  Ironic{Timeout: time.Minute, Concurrency: 8},
		BMC:     BMC{Timeout: 30 * time.Second, Concurrency: 768, PowerSweep: time.Minute, PartsEvery: 24 * time.Hour},
		Limits:  Limits{AtOnce: 10, WipesPerHour: 10, Attempts: 3, Backoff: time.Minute, Logins: 2, GrantLifetime: 168 * time.Hour},
		Rollout: Rollout{Canary: 1, MaxFailures: 1, Promote: "auto"},
		Hooks:   Hooks{Drain: hook, Health: hook, Recover: hook},
		Images:  Images{Check: true},
		Forge:   Forge{DriftPullRequest: true, Commands: true},
		Lease:   Lease{Duration: 15 * time.Second},
	}
}

var inlineSecret = regexp.MustCompile(`unknown field "(password|token|webhookSecret|sshKey|identity|versionKey)"$`)

func report(path string, problems ...yamldoc.Problem) error {
	slices.SortStableFunc(problems, func(a, b yamldoc.Problem) int { return cmp.Compare(a.Line, b.Line) })
	var lines []string
	for _, p := range problems[:min(len(problems), maxProblems)] {
		message := inlineSecret.ReplaceAllString(p.Message, "$0; a secret goes in a file of its own, named by a key such as ${1}File")
		lines = append(lines, fmt.Sprintf("%s:%d: %s", path, p.Line, message))
	}
	if len(problems) > maxProblems {
		lines = append(lines, fmt.Sprintf("%s:%d: %s problems from here on", path, problems[maxProblems].Line, phrase.Plain.More(len(problems)-maxProblems)))
	}
	return errors.New(strings.Join(lines, "\n"))
}
