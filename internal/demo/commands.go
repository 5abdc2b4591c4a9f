package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

// story is an operator at work on the site.
type story struct {
	*site
	*narrator
	ctx context.Context
}

// expectation is what the narration says of one host: "verdict" or "verdict reason".
type expectation struct{ host, state string }

func (e expectation) check(report *drift.Report) error {
	host := report.Host(e.host)
	if host == nil {
		return fmt.Errorf("%s is not in the report", e.host)
	}
	if state := strings.TrimSpace(string(host.Verdict) + " " + host.Reason); state != e.state {
		return fmt.Errorf("%s should be %q, and is %q: %s", e.host, e.state, state, host.Message)
	}
	return nil
}

func inSync(host string) expectation { return expectation{host, string(drift.InSync)} }

// withAgent starts a new agent, as each command does, so that it knows only what Git has kept.
func (s *story) withAgent(options agent.Options, use func(*agent.Agent) error) error {
	options.Log = slog.New(slog.DiscardHandler)
	a, err := agent.Open(s.path(configFile), options)
	if err != nil {
		return err
	}
	return errors.Join(use(a), a.Close())
}

func (s *story) plan(want expectation) error {
	s.command("metalsync plan")
	return s.withAgent(agent.Options{}, func(a *agent.Agent) error {
		report, err := a.Plan(s.ctx, "")
		if err != nil {
			return err
		}
		var text strings.Builder
		err = render.Plan(&text, report, s.style)
		s.quote(text.String())
		return errors.Join(err, want.check(report))
	})
}

// apply shows each host's steps on one line, and the result. It stops once a host that is
// expected to be stuck is: a real apply would watch it until its timeout.
func (s *story) apply(want expectation) error {
	s.command("metalsync apply")
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	steps := map[string][]string{}
	options := agent.Options{
		OnStep: func(host string, step drift.Step, err error) {
			if err == nil {
				steps[host] = append(steps[host], string(step.Action))
			}
		},
		OnReport: func(report *drift.Report) {
			if want.check(report) == nil && report.Host(want.host).Verdict == drift.Stuck {
				stop()
			}
		},
	}
	return s.withAgent(options, func(a *agent.Agent) error {
		report, err := a.Apply(ctx, patience)
		if err != nil {
			return err
		}
		for _, host := range slices.Sorted(maps.Keys(steps)) {
			s.wrap(indent+host+": ", strings.Join(steps[host], ", "))
		}
		// A spent grant goes with the next commit, and is no part of the story.
		shown := *report
		shown.StaleGrants = nil
		var text strings.Builder
		err = render.Result(&text, &shown, s.style)
		s.quote(text.String())
		return errors.Join(err, want.check(report), othersInSync(report, want.host))
	})
}

func othersInSync(report *drift.Report, except string) error {
	for _, host := range report.Hosts {
		if err := inSync(host.Name).check(report); err != nil && host.Name != except {
			return err
		}
	}
	return nil
}

// grant commits the grant that a host waits for.
func (s *story) grant(host string) error {
	return s.withAgent(agent.Options{}, func(a *agent.Agent) error {
		grants, err := a.Grants(s.ctx, "", host)
		if err != nil {
			return err
		}
		document, err := inventory.ShortGrantDocument(host, grants)
		if err != nil {
			return err
		}
		return s.push(s.ctx, "Let "+host+" lose its contents", document)
	})
}
