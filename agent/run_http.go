package agent

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/review"
)

const (
	// deliveriesAtOnce bounds the memory of webhooks, each of which is read whole before it is verified.
	deliveriesAtOnce = 8
	requestTimeout   = 30 * time.Second
	headerTimeout    = 10 * time.Second
	idleTimeout      = 2 * time.Minute
	shutdownTimeout  = 2 * time.Second
	maxHeaderBytes   = 64 << 10
)

// newServer returns a server that stops being ready when the context ends.
func (d *daemon) newServer(ctx context.Context) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", d.metrics.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case ctx.Err() != nil:
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case !d.ready.Load():
			http.Error(w, "no pass has read Git and Ironic yet", http.StatusServiceUnavailable)
		case d.term.Load() == nil:
			fmt.Fprintln(w, "standing by")
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	settings := d.agent.config.Forge
	mux.Handle("/webhook", queued(deliveriesAtOnce, forge.Webhook(settings.Kind, tokenIn(settings.WebhookSecretFile), d.deliver)))
	return &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(d.agent.log.Handler(), slog.LevelWarn), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
	}
}

// queued lets so many requests through at once. The server's timeouts bound the wait of the others.
func queued(atOnce int, next http.Handler) http.Handler {
	slots := make(chan struct{}, atOnce)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		slots <- struct{}{}
		defer func() { <-slots }()
		next.ServeHTTP(w, r)
	})
}

func shutDown(ctx context.Context, server *http.Server) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		// Only slow clients are left, and there is nothing to do about a failure to drop them.
		_ = server.Close()
	}
}

// deliver takes a verified webhook. A standby drops it, since the leader polls.
func (d *daemon) deliver(event forge.Event) {
	t := d.term.Load()
	if t == nil || event.Kind == forge.Other || d.agent.ownsRef(event.Ref) {
		return
	}
	d.agent.log.Debug("woken by a webhook", "event", event.Kind, "ref", event.Ref)
	switch branch := d.agent.config.Git.Branch; {
	case event.Kind == forge.Push && (event.Ref == "" || event.Ref == "refs/heads/"+branch):
		t.lookForChanges()
	case t.reviewer == nil:
	case event.Kind == forge.Push && review.IsQueueRef(event.Ref, branch):
		t.reviewer.WakeForQueue()
	case event.Kind == forge.PipelineEvent:
		d.forge.PipelinesChanged()
		t.wakeReviewer()
	default:
		t.reviewer.Hear(event)
	}
}
