package redfish

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/metalsync/metalsync/drift"
)

// These match the IDs of firmware that stands for one part. Dell has an item for each earlier version too.
var (
	gpuFirmware    = regexp.MustCompile(`^GPU\d+$`)
	supplyFirmware = regexp.MustCompile(`^(?:Installed-.*__)?((?:PSU|PowerSupply)(?:_|\.Slot\.)?\d+)$`)
)

// addByFirmware adds a part of which only the firmware is known. The item's health is not the part's.
func (l *partList) addByFirmware(item document, kind drift.PartKind, slot string) {
	if oneOf(string(item.status().State), common.AbsentState) == "" {
		l.add(document{}, drift.HardwarePart{Kind: kind, Firmware: item.text("Version")}, slot)
	}
}

// listSupermicroGPUs finds them as PCIe devices, to which only their firmware leads.
func (p partReader) listSupermicroGPUs() (gpus partList, firstErr error) {
	if !strings.EqualFold(p.system.text("Manufacturer"), "Supermicro") {
		return nil, nil
	}
	err := p.eachFirmware(gpuFirmware.MatchString, func(item document) {
		slot, related := memberID(item), item.objects("RelatedItem")
		if !gpuFirmware.MatchString(slot) || len(related) == 0 {
			return
		}
		switch device, err := p.tree.conn.get(related[0].self()); {
		case err == nil:
			gpus.add(device, drift.HardwarePart{Kind: drift.KindGPU, Firmware: item.text("Version")}, slot)
		case refusalOf(err).Lasts():
			gpus.addByFirmware(item, drift.KindGPU, slot)
		default:
			firstErr = cmp.Or(firstErr, ofMember(err))
		}
	})
	// Without a licence, the BMC refuses its firmware inventory.
	if refusalOf(err).Lasts() {
		err = nil
	}
	return gpus, cmp.Or(err, firstErr)
}

// listSuppliesByFirmware is for a BMC whose link to them leads nowhere. That is the error to report.
func (p partReader) listSuppliesByFirmware() (supplies partList) {
	_ = p.eachFirmware(nil, func(item document) {
		if id := supplyFirmware.FindStringSubmatch(memberID(item)); id != nil {
			supplies.addByFirmware(item, drift.KindPowerSupply, id[1])
		} else if item.text("Name") == "Power Supply Firmware" {
			supplies.addByFirmware(item, drift.KindPowerSupply, cmp.Or(item.object("Oem").object("Hpe").text("DeviceContext"), memberID(item)))
		}
	})
	return supplies
}
