package agent

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/pass"
)

// passCounter tells passes from the engine's other rounds, which only take in the results of
// steps and BMC reads, and so say nothing about Git or Ironic.
type passCounter struct {
	daemon *daemon
	// git and ironic are set once each has answered a read since the last pass.
	git, ironic  atomic.Bool
	failingSince time.Time
}

// answered is told of each request that succeeded, from any goroutine.
func (c *passCounter) answered(service, method string) {
	switch {
	case service == "git" && method == "refs":
		c.git.Store(true)
	case service == "ironic" && method == http.MethodGet:
		c.ironic.Store(true)
	}
}

// count is told how each round went. The engine has logged the error.
func (c *passCounter) count(err error) {
	d := c.daemon
	switch {
	case err != nil:
		d.metrics.FailedPass()
		if errors.Is(err, pass.ErrUnpushed) {
			d.metrics.ReportUnpushed()
		}
		if c.failingSince.IsZero() {
			c.failingSince = time.Now()
		}
	case c.git.Load() && c.ironic.Load():
		d.metrics.GoodPass()
		d.ready.Store(true)
		if !c.failingSince.IsZero() {
			d.log.Info("passes succeed again", "after", time.Since(c.failingSince).Round(time.Second).String())
			c.failingSince = time.Time{}
		}
	default:
		return
	}
	c.git.Store(false)
	c.ironic.Store(false)
}
