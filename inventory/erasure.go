package inventory

import (
	"slices"
	"strings"
)

// EraseMode says how the disks are erased at a retirement or a full reimage. Empty means EraseMetadata.
type EraseMode string

// The erase modes.
const (
	// EraseMetadata is Ironic's automated cleaning, which may leave the data readable.
	EraseMetadata EraseMode = "metadata"
	// EraseFull has every disk overwritten, or erased by its own firmware.
	EraseFull EraseMode = "full"
	// EraseSecure has every drive erased by its own firmware.
	EraseSecure EraseMode = "secure"
)

// Erasure returns EraseFull or EraseSecure if the host's goal is one that it applies to, or else "".
func (s *Spec) Erasure() EraseMode {
	if s.Erase != EraseMetadata && (s.State == Retired || s.State == Active && s.Reimage == ReimageFull) {
		return s.Erase
	}
	return ""
}

func (c *checker) erasure() {
	s := &c.Spec
	if s.State == Retired && s.Erasure() != "" && s.AutomatedCleaningMode == CleanDisabled {
		c.warn("erase", string(s.Erase)+" erases every disk, although automatedCleaningMode is disabled; use metadata to keep them")
	}
	if slices.ContainsFunc(s.UnconfirmedDrives, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		c.fail("unconfirmedDrives", "has an empty entry; give each drive's serial or slot")
	}
	// A profile may also serve hosts that are not pooled.
	if _, own := c.own().find("erase"); own && s.State == Pooled && s.Erase != EraseMetadata {
		c.warn("erase", "applies only once the host is retired; between tenants, Ironic cleans as it is configured")
	}
}
