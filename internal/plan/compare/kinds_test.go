package compare

import (
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func TestEveryFindingHasARow(t *testing.T) {
	for _, code := range drift.FindingCodes() {
		if _, ok := kinds[code]; !ok {
			t.Errorf("%s has none", code)
		}
	}
}
