package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// warnings are worth knowing, and stop nothing.
func (s *Situation) warnings() []string {
	switch {
	case !s.declared():
		return nil
	case s.spec().State.Ends():
		return s.endingWarnings()
	}
	var warnings []string
	spec := s.spec()
	if past := s.Record.Past; len(past) > 0 && past[len(past)-1].State == inventory.Released && s.Node != nil && s.tag == nil && !spec.TakeOver {
		// Its next owner may have the node by now, so a revert alone does not take it back.
		warnings = append(warnings, "it was released, so its node is only watched; set takeOver: true to manage it again")
	}
	if s.Machine != nil && s.lacksBootMAC() && s.serialVouches() {
		warnings = append(warnings, "the BMC does not list the boot MAC; expect.serial vouches for the machine")
	}
	if spec.InspectionMode == inventory.InspectAgent && (s.Node == nil || s.ours()) && !spec.ExternallyProvisioned {
		if inspection, err := s.rendering().Inspection(); inspection.Warning != "" {
			warnings = append(warnings, inspection.Warning)
		} else if err != nil && !s.Host.Address.Redfish() {
			warnings = append(warnings, "it is not inspected: "+err.Error())
		}
	}
	if !s.Host.Address.Redfish() && len(spec.BIOS)+len(spec.FirmwareVersions) > 0 {
		warnings = append(warnings, "BIOS settings and firmware need a Redfish BMC, and are not acted on")
	}
	if len(flashesOf(spec.FirmwareVersions)) > 0 {
		if err := s.rendering().Needs(nodespec.FirmwareSince, "updating firmware"); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.BIOS)) {
		if redact.SecretAttribute(name) && s.Machine != nil && strings.Trim(s.Machine.BIOS[name], "*") == "" {
			how := "so it is set only along with another"
			if s.Capabilities.Microversion >= readsBIOSBackSince {
				how = "which this Ironic would wait for without end, so it is not set"
			}
			warnings = append(warnings, "the BIOS attribute "+name+" cannot be read back, "+how)
		}
	}
	return append(warnings, s.nodeWarnings()...)
}

func (s *Situation) nodeWarnings() (warnings []string) {
	if s.Node == nil {
		return nil
	}
	if s.Node.Redacted {
		warnings = append(warnings, "Ironic hides its node's BMC address and errors from this login, so they are not compared")
	}
	if s.Node.Retired {
		warnings = append(warnings, "its node is marked as retired in Ironic, so it cannot be deployed again")
	}
	if len(s.children) > 0 {
		warnings = append(warnings, "whenever Ironic powers it off, it powers off its child nodes too: "+clip(strings.Join(s.children, ", ")))
	}
	// A mirror has the same path.
	pathOf := func(url string) string { return slices.Concat(strings.SplitN(url, "/", 4), make([]string, 4))[3] }
	if have, want := s.contents().Deployment, s.wantedImage(); have != nil && have.Image.URL != want.URL && s.runsWantedImage() && pathOf(have.Image.URL) != pathOf(want.URL) {
		warnings = append(warnings, "image.url has changed and its checksum has not, so it is not reimaged and still runs "+have.Image.URL+"; if that is a new image, give its checksum")
	}
	return warnings
}
