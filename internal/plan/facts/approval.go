package facts

import "github.com/metalsync/metalsync/drift"

// Origin is what the forge has said of one grant.
type Origin struct {
	drift.Approval
	// Discounted says of each other approval why it does not count.
	Discounted []string
	// Failed says why the forge could not be asked. The rest is then empty.
	Failed string
}
