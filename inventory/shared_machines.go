package inventory

import (
	"fmt"
	"reflect"
	"slices"
)

// sameClaims reports whether two loads have the same in all that findSharedMachines and
// findSharedNetworks read.
func sameClaims(before, after []*settledHost) bool {
	claims := func(h *Host) []any {
		return []any{h.Address, h.Spec.State.Ends(), h.Spec.BootMACAddress, h.Spec.Expect.UUID, h.Spec.Network}
	}
	return slices.EqualFunc(before, after, func(a, b *settledHost) bool {
		return a == b || a.host == b.host || reflect.DeepEqual(claims(a.host), claims(b.host))
	})
}

// findSharedMachines breaks hosts that claim one machine. A host that is ending may share its
// machine with its successor.
func (res *resolver) findSharedMachines() {
	res.findShared("bootMACAddress", "duplicate MAC", func(h *Host) string { return h.Spec.BootMACAddress })
	res.findShared("expect.uuid", "duplicate UUID", func(h *Host) string { return h.Spec.Expect.UUID })
	systems := res.findShared("bmc.address", "duplicate BMC system", func(h *Host) string { return h.Address.Key() })

	// An address without a system means the BMC's only one, which another host may name in full.
	const unnamed = "duplicate BMC, and one address does not say which system it means"
	for i := range res.Stable {
		if h := res.Stable[i]; h.Address.System != "" && !h.Spec.State.Ends() {
			if other, found := systems[h.Address.endpoint()]; found {
				res.clash(i, other, "bmc.address", unnamed)
			}
		}
	}
}

// findShared returns the first host with each key.
func (res *resolver) findShared(field, message string, keyOf func(*Host) string) map[string]int {
	first := make(map[string]int, len(res.Stable))
	for i := range res.Stable {
		h := res.Stable[i]
		key := keyOf(h)
		if key == "" || h.Spec.State.Ends() {
			continue
		}
		if other, taken := first[key]; taken {
			res.clash(i, other, field, message)
		} else {
			first[key] = i
		}
	}
	return first
}

func (res *resolver) clash(a, b int, field, message string) {
	res.blame(a, res.Stable[b], field, message)
	res.blame(b, res.Stable[a], field, message)
}

func (res *resolver) blame(i int, other *Host, field, message string) {
	// A value in a profile can clash with every host, so the first host is told of only a few.
	const enough = 10
	res.clashes++
	if len(res.Stable[i].Errors) >= enough {
		return
	}
	c := res.amend(i)
	c.Contested = c.Contested || len(c.Errors) == 0
	own := c.own()
	line := own.line
	if s, given := own.find(field); given {
		line = s.line
	}
	message = fmt.Sprintf("spec.%s: %s: shared with %s at %s:%d", field, message, quote(other.Name), other.File, other.Line)
	c.Errors = append(c.Errors, res.report(own.problem(Error, line, message)))
}
