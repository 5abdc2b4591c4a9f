//go:build e2e

package sim_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

// quickFlashes spares a newer Ironic its minutes of waiting for the BMC to settle.
const quickFlashes = `[redfish]
firmware_update_required_successes = 0
firmware_update_reboot_delay = 1
`

// claimed is the microversion at which the simulator stands for each release.
var claimed = map[lab.Release]int{
	lab.Ironic21: sim.DefaultMicroversion, lab.Ironic29: sim.Ironic29Microversion, lab.IronicNewest: sim.NewestMicroversion,
}

func TestContractOnTheRealIronic(t *testing.T) {
	t.Parallel()
	for settings, c := range contracts {
		if c.covers(claimed[lab.ChosenRelease()]) {
			t.Run(settings, func(t *testing.T) { runOnRealIronic(t, c) })
		}
	}
}

func runOnRealIronic(t *testing.T, c contract) {
	ironic := lab.StartIronic(t, lab.IronicOptions{ExtraConf: quickFlashes + c.conf, SelfParentBug: c.options.SelfParentBug})
	t.Logf("Ironic %s serves API 1.%d", ironic.Release, ironic.Microversion)
	fleet := sim.NewFleet(time.Now)
	t.Cleanup(fleet.Close)
	must(t, fleet.Images().Listen())
	must(t, fleet.ConnectRamdisks(ironic.URL))
	w := &world{
		fleet: fleet, url: ironic.URL, version: fmt.Sprintf("1.%d", ironic.Microversion), release: ironic.Microversion,
		client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		tick:   func() { time.Sleep(500 * time.Millisecond) }, attach: (*sim.Machine).Listen,
	}
	// The clauses mostly wait, so more of them run at once than t.Parallel would allow.
	slots := make(chan struct{}, 8)
	var running sync.WaitGroup
	for name, clause := range c.clauses {
		running.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { clause(api{w, t}) })
		})
	}
	running.Wait()
}
