package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// bmcWarnings say what goes unchecked because of the host's BMC.
func bmcWarnings(f *facts.Facts) (warnings []string) {
	m, spec := f.Machine, f.Spec()
	if f.OldTLS && !f.Witnessed() {
		warnings = append(warnings, "metalsync cannot make a TLS handshake with its BMC, so it is unverified: Ironic's word is taken, and expect is not checked")
	}
	if m == nil {
		return warnings
	}
	for _, part := range slices.Sorted(maps.Keys(m.Unread)) {
		if compare.Dispensable(f, part) {
			warnings = append(warnings, compare.UnreadPart(m, part).Message+"; that is not checked. "+m.Refusals[part].Remedy())
		}
	}
	if mac := spec.BootMACAddress; mac != "" && !m.HasMAC(mac) && (m.BlankNICs > 0 || len(m.MACs) > 0 && len(m.HostMACs()) == 0) {
		warnings = append(warnings, "the BMC does not give the MAC of every NIC, so the boot MAC is not checked")
	}
	if len(m.UnlistedFirmware) > 0 && m.Power() != "on" {
		warnings = append(warnings, "while the machine is off, the BMC gives no firmware version for "+strings.Join(m.UnlistedFirmware, ", "))
	}
	if spec.BootMode == inventory.UEFISecureBoot && m.SecureBoot == nil && m.BootedSecurely == nil && len(m.Unread) == 0 {
		warnings = append(warnings, "the BMC does not say whether secure boot is on")
	}
	return warnings
}
