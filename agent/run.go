package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/alert"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/lease"
	"github.com/metalsync/metalsync/internal/metrics"
)

// Run is the daemon. It reconciles until the context ends, outlasting outages of Git, Ironic and
// the forge, and then returns nil. An error means that it could not start, or can no longer listen.
func (a *Agent) Run(ctx context.Context) error {
	d, err := a.newDaemon()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", a.config.Listen)
	if err != nil {
		return fmt.Errorf("%w; set listen to a free address", err)
	}
	return d.run(ctx, listener)
}

// daemon is what lasts through every term of leadership.
type daemon struct {
	agent   *Agent
	metrics *metrics.Metrics
	// schedule returns the time of the full pass that follows a time.
	schedule func(time.Time) time.Time
	// postAlert and forge are nil unless they are configured.
	postAlert func(context.Context, alert.Message) error
	forge     *forge.Client

	// term is nil on a standby.
	term  atomic.Pointer[term]
	ready atomic.Bool
	// pausedByComment is as of the leader's last report.
	pausedByComment atomic.Bool
}

func (a *Agent) newDaemon() (d *daemon, err error) {
	d = &daemon{agent: a, schedule: a.config.Schedule.Next}
	d.metrics = metrics.New(a.config.Site, a.options.Version, func() bool { return d.paused() || d.pausedByComment.Load() })
	a.onRequest = d.metrics.Request
	if d.postAlert, err = a.alertPoster(); err != nil {
		return nil, err
	}
	if d.forge, err = a.forge(); err != nil {
		return nil, fmt.Errorf("forge: %w", err)
	}
	return d, nil
}

func (d *daemon) paused() bool { return d.agent.wired.Paused != nil && d.agent.wired.Paused() }

func (d *daemon) run(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := d.newServer(ctx)
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop()
	}()
	d.agent.log.Info("started", "site", d.agent.config.Site, "version", d.agent.options.Version, "mode", d.agent.config.Mode, "listen", listener.Addr().String())
	err := d.campaign(ctx)
	shutDown(ctx, server)
	if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
		err = errors.Join(err, fmt.Errorf("serve %s: %w", listener.Addr(), serveErr))
	}
	if err == nil {
		d.agent.log.Info("stopped")
	}
	return err
}

// campaign leads whenever it may, until the context ends.
func (d *daemon) campaign(ctx context.Context) error {
	settings := d.agent.config.Lease
	if settings.Name == "" {
		d.lead(ctx)
		return nil
	}
	// A rolling update waits for the new pod to be ready before it stops the leader.
	d.ready.Store(true)
	d.agent.log.Info("standing by", "lease", settings.Name)
	options := lease.Options{
		Name: settings.Name, Namespace: settings.Namespace, Kubeconfig: settings.Kubeconfig, Duration: settings.Duration, Log: d.agent.log,
	}
	return lease.Run(ctx, options, func(leading context.Context) {
		d.agent.log.Info("leading", "lease", settings.Name)
		d.lead(leading)
		if ctx.Err() == nil {
			d.agent.log.Warn("lost the lease, so standing by", "lease", settings.Name)
		}
	})
}
