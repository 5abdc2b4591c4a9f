package track

import (
	"strings"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// observeBurnIn lets off a machine that is deployed already. It will not be new when it is next empty.
func observeBurnIn(f *facts.Facts) {
	if b := &f.Record.BurnIn; b.Result == "" && f.Spec().BurnIn != (inventory.BurnIn{}) && f.State().Phase.HasDeployment() {
		b.Result = journal.BurnInTooLate
	}
}

// failBurnIn takes in the failure of a step. It counts against the machine if that was under stress, and
// not if the ramdisk never booted. Ironic and we both name the clean step that had begun.
func failBurnIn(f *facts.Facts, p *journal.Pending, message string) {
	if p == nil || !p.BurnsIn || !strings.Contains(message, nodespec.BurnInPrefix) {
		return
	}
	// Ironic's preamble, and stress-ng's own, would crowd out the cause.
	for _, start := range []string{"stress-ng (", "stress-ng: fail:"} {
		if at := strings.Index(message, start); at >= 0 {
			message = message[at:]
		}
	}
	f.Record.BurnIn = journal.BurnIn{Result: journal.BurnInFailed, At: journal.Instant(f.Now), Cause: reason.Clip(message)}
	if f.Host != nil {
		f.Record.BurnIn.Retry = f.Spec().Retry
	}
}
