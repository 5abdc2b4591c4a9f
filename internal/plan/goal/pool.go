package goal

import (
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// JoinsPool reports whether the machine has yet to be offered to tenants with what it now holds.
// Any of them may overwrite any disk, so that costs as much as a cleaning, even without one.
func JoinsPool(f *facts.Facts) bool {
	return f.Pooled() && (!f.Record.Node.Provided || f.Contents().InUse)
}

// CleanedUnasked reports whether Ironic may clean a node in a pool as it is provided, and our login
// cannot keep it from doing so.
func CleanedUnasked(f *facts.Facts) bool {
	return f.InPool() && f.Capabilities.CleansManually() && (f.Node.AutomatedClean == nil || *f.Node.AutomatedClean)
}
