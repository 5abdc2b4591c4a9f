//go:build e2e

package sim_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestContractOnTheRealIronic(t *testing.T) {
	t.Parallel()
	runOnRealIronic(t, contract, "")
}

func TestTimeoutsOnTheRealIronic(t *testing.T) {
	t.Parallel()
	runOnRealIronic(t, impatientContract, `[conductor]
check_provision_state_interval = 1
clean_callback_timeout = 3
deploy_callback_timeout = 3
sync_power_state_interval = 1
power_failure_recovery_interval = 1
`)
}

func runOnRealIronic(t *testing.T, clauses map[string]func(api), conf string) {
	ironic := lab.StartIronic(t, lab.IronicOptions{ExtraConf: conf})
	fleet := sim.NewFleet(time.Now)
	t.Cleanup(fleet.Close)
	must(t, fleet.Images().Listen())
	must(t, fleet.ConnectRamdisks(ironic.URL))
	w := &world{
		fleet: fleet, url: ironic.URL, version: "1.82", client: &http.Client{Transport: &http.Transport{}},
		tick: func() { time.Sleep(500 * time.Millisecond) }, attach: (*sim.Machine).Listen,
	}
	// The clauses mostly wait, so more of them run at once than t.Parallel would allow.
	slots := make(chan struct{}, 8)
	var running sync.WaitGroup
	for name, clause := range clauses {
		running.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { clause(api{w, t}) })
		})
	}
	running.Wait()
}
