package review

import (
	"github.com/metalsync/metalsync/internal/configdrive"
	"github.com/metalsync/metalsync/inventory"
)

// driveDifferences is given no secret store, so no template can bring a secret into a comment.
func driveDifferences(before, after *inventory.Inventory, touched []string) []configdrive.Difference {
	was, now := hostsByName(before), hostsByName(after)
	var changes []configdrive.Change
	for _, name := range touched {
		if host := now[name]; host != nil {
			changes = append(changes, configdrive.Change{Before: was[name], After: host})
		}
	}
	return configdrive.Differences(changes)
}
