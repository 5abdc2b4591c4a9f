package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/metalsync/metalsync/internal/alert"
	"github.com/metalsync/metalsync/internal/config"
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
