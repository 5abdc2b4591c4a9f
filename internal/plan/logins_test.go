package plan

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

func TestBladesWithDifferentRetriesDoNotRenewOneBudgetByTurns(t *testing.T) {
	const budget = 2
	var logins journal.Logins
	now := time.Unix(1e9, 0)
	refusals := func(version string, retries ...string) (tries int) {
		for range 20 {
			for _, retry := range retries {
				if a := AccountOf(&inventory.Host{Spec: inventory.Spec{Retry: retry}}, "bmc", version); a.MayTry(logins, budget, now) {
					logins, tries = a.Refused(logins, 1, now), tries+1
				}
			}
		}
		return tries
	}
	if tries := refusals("aaaa", "", "1"); tries > 2*budget {
		t.Errorf("two blades tried one password %d times", tries)
	}
	if tries := refusals("aaaa", "2", "1"); tries != budget {
		t.Errorf("a new token allowed %d tries", tries)
	}
	if tries := refusals("bbbb", "") + refusals("aaaa", ""); tries != 2*budget {
		t.Errorf("another password, and then the first again, allowed %d tries", tries)
	}
}
