// Package agent is metalsync as a library: it wires a configuration to Git, Ironic and the BMCs,
// and plans, applies or runs one site. The configuration file is the one that the commands read.
//
// Reports and other results may gain fields, verdicts and reasons. The words of errors and
// messages are for people, and may change: test an error with errors.Is.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/plan/action"
)

// Options adjust an Agent. All may be left out. Apply and Run call the functions one at a time,
// and decide nothing until they have returned.
type Options struct {
	// Log defaults to standard error, in the configured format. Only Run logs much.
	Log *slog.Logger
	// Version is shown in the metrics.
	Version string
	// OnStep is told of each step that was sent. err is nil if it was accepted.
	OnStep func(host string, step drift.Step, err error)
	// OnReport is told of each report, which must not be changed.
	OnReport func(*drift.Report)
}

// Agent is one site. Call one of its methods at a time.
type Agent struct {
	config  *config.Config
	options Options
	log     *slog.Logger
	// wired holds the policy and the adapters. Each method makes an engine of its own from it.
	wired engine.Options
	// pullsURL is the forge's list of pull requests, if there is a forge.
	pullsURL string
	// forge opens the one client when it is first needed. That is nil without a forge.
	forge func() (*forge.Client, error)
	// app is nil unless the forge is logged in to as a GitHub App.
	app *forge.App
	// shortLived is set for one that answers a question from the tip of a branch.
	shortLived bool
	// onRequest, once set, is told of each request to another service.
	onRequest func(service, method string, status int)
}

// Open reads a configuration file and the files that it names. It makes no request.
func Open(path string, options Options) (*Agent, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, kindError{err, ErrConfig}
	}
	a := &Agent{config: cfg, options: options, log: cmp.Or(options.Log, newLogger(cfg.Log))}
	if err := (wiring{a}).wire(); err != nil {
		return nil, kindError{fmt.Errorf("%s: %w", path, err), ErrConfig}
	}
	return a, nil
}

func newLogger(settings config.Log) *slog.Logger {
	var level slog.Level
	// The configuration allows only levels that slog knows.
	_ = level.UnmarshalText([]byte(settings.Level))
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// Close writes the Git cache, if there is one, and closes connections. An error only means that
// the next Agent has more to fetch.
func (a *Agent) Close() error { return a.wired.Repo.Close() }

// ApplyOptions adjust ApplyWith. More may be added.
type ApplyOptions struct {
	// Timeout bounds the time in which steps are started and followed.
	Timeout time.Duration
	// Parts reads the parts of every machine afresh, and lists them in [drift.Machine].
	Parts bool
}

// Apply is ApplyWith for a timeout alone.
func (a *Agent) Apply(ctx context.Context, timeout time.Duration) (*drift.Report, error) {
	return a.ApplyWith(ctx, ApplyOptions{Timeout: timeout})
}

// ApplyWith reconciles until nothing more can be done or the time is up, commits the status, and sends
// the alerts. It makes one pass however short the timeout. Hosts that remain are no error: see
// [drift.Report.Settled]. With an error it may still return the report that it committed.
func (a *Agent) ApplyWith(ctx context.Context, o ApplyOptions) (*drift.Report, error) {
	options := a.wired
	options.OnStep, options.AllParts, options.ListAhead = a.tellStep, o.Parts, true
	if a.options.OnReport != nil {
		options.OnReport = func(snapshot *engine.Snapshot) { a.options.OnReport(snapshot.Report) }
	}
	loop := engine.New(options)
	defer loop.Close()
	snapshot, err := loop.Apply(ctx, time.Now().Add(o.Timeout))
	if snapshot == nil {
		return nil, err
	}
	if err := a.announce(ctx, loop, snapshot); err != nil {
		a.log.Warn("an alert could not be sent or recorded", "error", err)
	}
	return snapshot.Report, err
}

func (a *Agent) tellStep(host string, step drift.Step, outcome action.Outcome) {
	if a.options.OnStep == nil {
		return
	}
	var err error
	if outcome.Result != action.Accepted {
		err = errors.New(outcome.Message)
	}
	a.options.OnStep(host, step, err)
}
