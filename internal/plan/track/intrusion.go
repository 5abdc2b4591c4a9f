package track

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// guarded are fields that another controller writes, and that Ironic leaves alone on a node at rest.
// A fingerprint has a part for each, in this order.
var guarded = []string{
	"/name", "/instance_uuid", "/automated_clean", "/protected", "/disable_power_off", "/properties/capabilities", "/properties/cpu_arch",
	"/driver_info/deploy_iso", "/driver_info/deploy_kernel", "/driver_info/deploy_ramdisk", "/driver_info/redfish_address",
	"/driver_info/redfish_username", "/driver_info/ipmi_address", "/driver_info/ipmi_username",
}

// mayHaveRival reports whether another controller has had, or could have, a claim on a node of ours.
func mayHaveRival(f *facts.Facts) bool {
	if !f.Declared() || f.Host.Metal3 == nil && !f.Spec().TakeOver || f.InPool() {
		return false
	}
	state := f.Spec().State
	return state == inventory.Active || state == inventory.Available || state == inventory.Manageable
}

// fingerprint sums up a node that needs no step. It begins with what was declared: once that has
// changed, a difference may come from a step of ours that never reached the journal.
func fingerprint(f *facts.Facts) string {
	if !f.Ours() || !mayHaveRival(f) {
		return ""
	}
	parts := []string{journal.Digest(f.AttemptKey(), f.Spec().Online, f.SiteDriverInfo())[:8]}
	for _, path := range guarded {
		// So few bits are no test for a guess at a signed URL.
		parts = append(parts, fmt.Sprintf("%03x", crc32.ChecksumIEEE([]byte(nodespec.Text(nodespec.Value(f.Node, path))))&0xfff))
	}
	return strings.Join(parts, ".")
}

// observeIntrusion notices what has been written to a node since it last needed no step. Each step
// of ours clears the fingerprint first.
func observeIntrusion(f *facts.Facts) {
	known := &f.Record.Node
	if !f.Declared() {
		return
	}
	known.ForgetIntrusion(f.Spec().Retry, f.Now)
	if known.Fingerprint == "" {
		return
	}
	before, now := strings.Split(known.Fingerprint, "."), strings.Split(fingerprint(f), ".")
	if len(before) != len(now) || before[0] != now[0] {
		return
	}
	var written []string
	for i, path := range guarded {
		if before[i+1] != now[i+1] {
			written = append(written, nodespec.FieldName(path))
		}
	}
	if f.Node.ProvisionState != f.Record.Clock.State {
		written = append(written, "provision_state")
	}
	// Ironic's power sync asks for the state that it has on record.
	if target := f.Node.TargetPowerState; target != "" && target != f.Node.PowerState {
		written = append(written, "power_state")
	}
	if len(written) > 0 {
		known.Intrude(written, f.Spec().Retry, f.Now)
	}
}

// observeReplacement notices that someone else has enrolled a machine whose node was ours.
func observeReplacement(f *facts.Facts) {
	if known := &f.Record.Node; known.Owned && known.UUID != f.Node.UUID && f.Tag == nil && mayHaveRival(f) {
		known.Intrude([]string{"a whole new node"}, f.Spec().Retry, f.Now)
	}
}
