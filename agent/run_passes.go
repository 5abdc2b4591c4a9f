package agent

import (
	"errors"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
)

// passCounter tells passes from the engine's other rounds, which only take in the results of
// steps and BMC reads, and so say nothing about Git or Ironic.
type passCounter struct {
	daemon *daemon
	// git and ironic are set once each has answered a read since the last pass.
	git, ironic  bool
	failingSince time.Time
}

// count is told how each round went. The engine has logged the error.
func (c *passCounter) count(round engine.Progress, err error) {
	d := c.daemon
	c.git, c.ironic = c.git || round.ReadGit, c.ironic || round.ReadIronic
	switch {
	case err != nil:
		d.metrics.FailedPass()
		if errors.Is(err, engine.ErrUnpushed) {
			d.metrics.ReportUnpushed()
		}
		if c.failingSince.IsZero() {
			c.failingSince = time.Now()
		}
	case c.git && c.ironic:
		d.metrics.GoodPass()
		d.ready.Store(true)
		if !c.failingSince.IsZero() {
			d.agent.log.Info("passes succeed again", "after", time.Since(c.failingSince).Round(time.Second).String())
			c.failingSince = time.Time{}
		}
	default:
		return
	}
	c.git, c.ironic = false, false
}
