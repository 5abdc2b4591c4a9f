package drift

import (
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

func compareBIOS(spec *inventory.Spec, machine *Machine) []Finding {
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(spec.BIOS)) {
		want, secret := spec.BIOS[name], redact.SecretAttribute(name)
		have, listed := machine.BIOS[name]
		// BMCs give a password as null, as empty or as asterisks.
		if !listed || secret && strings.Trim(have, "*") == "" {
			continue
		}
		pending, isPending := machine.PendingBIOS[name]
		f := Finding{Code: FindingBIOS, Field: name, Git: want, BMC: have}
		switch applied := machine.HasSetting(name, want); {
		case applied && (!isPending || secret || machine.sameSetting(name, want, pending)):
			continue
		case applied:
			f.Code, f.BMC = FindingBIOSPending, pending
		case isPending && machine.sameSetting(name, want, pending):
			f.Code = FindingBIOSPending
		}
		if secret {
			f.Git, f.BMC = "(secret)", "(another secret)"
		}
		findings = append(findings, f)
	}
	return findings
}

// HasSetting reports whether a BIOS attribute has a value now, whatever is staged for the next boot.
func (m *Machine) HasSetting(name, value string) bool {
	have, listed := m.BIOS[name]
	return listed && m.sameSetting(name, value, have)
}

// freeText matches the attributes whose value is no choice from a list, so that its case counts.
var freeText = regexp.MustCompile(`(?i)tag$|name|text|info|ur[il]$|path|message|contact`)

func (m *Machine) sameSetting(name, want, have string) bool {
	if want == have || redact.SecretAttribute(name) {
		return want == have
	}
	want, have = strings.TrimSpace(want), strings.TrimSpace(have)
	if freeText.MatchString(name) && !m.TypedBIOS[name] {
		return want == have
	}
	return strings.EqualFold(want, have) || m.TypedBIOS[name] && sameNumber(want, have)
}

func sameNumber(a, b string) bool {
	x, isX := new(big.Float).SetString(a)
	y, isY := new(big.Float).SetString(b)
	return isX && isY && x.Cmp(y) == 0
}
