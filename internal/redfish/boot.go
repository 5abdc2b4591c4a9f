package redfish

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
)

// bootTargets are those of DMTF's ComputerSystem schema, 1.27. gofish does not know Recovery.
var bootTargets = []string{
	"Pxe", "Floppy", "Cd", "Usb", "Hdd", "BiosSetup", "Utilities", "Diags", "UefiShell", "UefiTarget",
	"SDCard", "UefiHttp", "RemoteDrive", "UefiBootNext", "Recovery",
}

// readOverride leaves out the target and the mode of an override that is disabled: they say
// nothing of how the machine boots.
func readOverride(boot document, m *drift.Machine) {
	enabled := boot.text("BootSourceOverrideEnabled")
	if enabled == "" || oneOf(enabled, schema.DisabledBootSourceOverrideEnabled) != "" {
		return
	}
	// Vendors add targets of their own, such as UsbCd. "None" is filler.
	m.BootOverride = cmp.Or(oneOf(boot.scalar("BootSourceOverrideTarget"), bootTargets...), boot.text("BootSourceOverrideTarget"))
	if m.BootOverride != "" {
		m.BootOverrideOnce = oneOf(enabled, schema.OnceBootSourceOverrideEnabled) != ""
		m.BootMode = string(oneOf(boot.scalar("BootSourceOverrideMode"), schema.UEFIBootSourceOverrideMode, schema.LegacyBootSourceOverrideMode))
	}
}

// bootModeAttribute matches the BIOS attribute of Dell and HPE, of Lenovo, and of Supermicro.
var bootModeAttribute = regexp.MustCompile(`(?i)^(BootModes_System)?BootMode(Select)?([_#][0-9a-f]+)?$`)

// bootModes leaves out values such as Dual, with which a machine boots either way.
var bootModes = map[string]string{
	"uefi": "UEFI", "uefimode": "UEFI", "bios": "Legacy", "legacy": "Legacy", "legacybios": "Legacy", "legacymode": "Legacy",
}

// readBootMode asks the BIOS, unless a lasting override or a secure boot has told already.
func (p partReader) readBootMode() error {
	m := p.machine
	if m.BootMode != "" && !m.BootOverrideOnce {
		return nil
	}
	// The mode of an override for one boot is not the machine's.
	m.BootMode = ""
	if m.BootedSecurely != nil && *m.BootedSecurely {
		m.BootMode = "UEFI"
		return nil
	}
	if !p.system.has("Bios") {
		return nil
	}
	bios, err := p.tree.conn.getOnce(p.system.link("Bios"))
	attributes := bios.object("Attributes")
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if bootModeAttribute.MatchString(name) {
			m.BootMode = cmp.Or(m.BootMode, bootModes[strings.ToLower(strings.ReplaceAll(attributes.text(name), " ", ""))])
		}
	}
	if refusalOf(err) == drift.RefusalNotOffered {
		return nil
	}
	return err
}

func (p partReader) readSecureBoot() error {
	if !p.system.has("SecureBoot") {
		return nil
	}
	doc, err := p.tree.conn.get(p.system.link("SecureBoot"))
	if enabled, known := doc.flag("SecureBootEnable"); known {
		p.machine.SecureBoot = &enabled
	}
	if current, known := doc.flag("SecureBootCurrentBoot"); known {
		p.machine.BootedSecurely = &current
	}
	return err
}
