package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/metalsync/metalsync/internal/alert"
	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/secrets"
)

const alertTimeout = 10 * time.Second

// alertPoster returns what sends a message to the outgoing webhook, or nil if there is none.
func (a *Agent) alertPoster() (func(context.Context, alert.Message) error, error) {
	settings := a.config.Alerts
	if !settings.Enabled() {
		return nil, nil
	}
	configured, err := hookOf(config.Hook{URL: settings.URL, TokenFile: settings.TokenFile, TLS: settings.TLS, Timeout: alertTimeout})
	if err != nil {
		return nil, fmt.Errorf("alerts: %w", err)
	}
	return func(ctx context.Context, message alert.Message) (err error) {
		hook := configured
		if settings.URLFile != "" {
			if hook.URL, err = secrets.File(settings.URLFile)(); err != nil {
				return fmt.Errorf("alerts.urlFile: %w", err)
			}
		}
		return hook.Run(ctx, message)
	}, nil
}

// announce sends the alerts of a finished Apply. What fails is left to the next run.
func (a *Agent) announce(ctx context.Context, loop *engine.Engine, snapshot *engine.Snapshot) error {
	post, err := a.alertPoster()
	if err != nil || post == nil {
		return err
	}
	noted := false
	note := func(change func(*journal.Site)) {
		loop.Note(change)
		noted = true
	}
	alerter := alert.New(alert.Options{Post: post, Note: note, PullsURL: a.pullsURL, Now: a.wired.Now, Log: a.log})
	err = alerter.Announce(ctx, snapshot.Report, snapshot.Site)
	if noted {
		_, pushErr := loop.PublishLast(ctx)
		err = errors.Join(err, pushErr)
	}
	return err
}
