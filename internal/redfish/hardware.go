package redfish

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
)

const (
	// maxParts, of one kind, and maxPartText bound what a BMC can put into Git.
	maxParts    = 512
	maxPartText = 160
)

// foundPart is a part whose slot is yet to be told from the others'.
type foundPart struct {
	drift.HardwarePart
	// slots are its names, the best first.
	slots []string
}

// partList gathers the parts that one collection lists.
type partList []foundPart

// add leaves out an empty slot, and fills in what every kind says alike.
func (l *partList) add(d document, part drift.HardwarePart, slots ...string) {
	if oneOf(string(d.status().State), common.AbsentState) != "" {
		return
	}
	part.Model = oneLine(cmp.Or(d.text("Model"), d.text("PartNumber")), maxPartText)
	part.Serial = oneLine(serial(d.text("SerialNumber")), maxPartText)
	part.Firmware = oneLine(part.Firmware, maxPartText)
	part.Health = oneLine(d.health(), maxPartText)
	if predicted, _ := d.flag("FailurePredicted"); predicted && !part.Failed() {
		part.Health = string(common.WarningHealth)
	}
	// Two controllers may each number their drives from 0.
	segments := strings.Split(strings.Trim(d.self(), "/"), "/")
	slots = append(slots, d.text("Id"), d.text("MemberId"), segments[len(segments)-1], strings.Join(segments[max(len(segments)-3, 0):], "/"), string(part.Kind))
	*l = append(*l, foundPart{part, slices.DeleteFunc(slots, func(slot string) bool { return slot == "" })})
}

// keep adds the parts to the machine.
func (p partReader) keep(found partList, err error) error {
	if len(found) > maxParts {
		return failf(Malformed, "the BMC lists over %d parts of one kind", maxParts)
	}
	for i, slot := range found.slots() {
		found[i].Slot = slot
		p.machine.Parts = append(p.machine.Parts, found[i].HardwarePart)
	}
	return err
}

// slots gives each part the best name that no other has.
func (l *partList) slots() (slots []string) {
	type place struct {
		kind drift.PartKind
		slot string
	}
	claims := map[place]int{}
	for _, part := range *l {
		for _, slot := range sortedSet(part.slots) {
			claims[place{part.Kind, slot}]++
		}
	}
	taken := map[place]bool{}
	for _, part := range *l {
		best := max(slices.IndexFunc(part.slots, func(slot string) bool { return claims[place{part.Kind, slot}] == 1 }), 0)
		name := oneLine(part.slots[best], maxPartText)
		part.Slot = name
		for n := 2; taken[place{part.Kind, part.Slot}]; n++ {
			part.Slot = name + " #" + strconv.Itoa(n)
		}
		taken[place{part.Kind, part.Slot}] = true
		slots = append(slots, part.Slot)
	}
	return slots
}

// health is the resource's own, or else that of what it holds.
func (d document) health() string {
	status := d.status()
	return cmp.Or(spelt(string(status.Health), healths...), spelt(string(status.HealthRollup), healths...))
}

// label is what is printed beside the part. A drive's Location is a list, in an older form.
func (d document) label() string {
	for _, location := range slices.Concat(d.objects("PhysicalLocation"), d.objects("Location")) {
		if label := cmp.Or(location.object("PartLocation").text("ServiceLabel"), location.text("Info")); label != "" {
			return label
		}
	}
	return ""
}

// size returns a capacity in bytes, or 0.
func (d document) size(key string, unit float64) int64 {
	n, err := strconv.ParseFloat(d.text(key), 64)
	if err != nil || !(n > 0 && n*unit < 1<<53) {
		return 0
	}
	return int64(n * unit)
}

// eachIn visits the members of a collection that a resource may link to.
func (p partReader) eachIn(owner document, collection, key string, use func(document)) error {
	if !owner.has(collection) {
		return nil
	}
	return p.tree.eachMember(owner.link(collection), key, func(member document) error {
		use(member)
		return nil
	})
}

// idKey is in every resource, and in no link to one.
const idKey = "Id"

func (p partReader) readProcessors() error {
	found, err := p.listProcessors(p.system.document)
	for _, elsewhere := range []func() (partList, error){p.listTrayGPUs, p.listSupermicroGPUs} {
		if err == nil && !slices.ContainsFunc(found, isGPU) {
			var gpus partList
			gpus, err = elsewhere()
			found = append(found, gpus...)
		}
	}
	return p.keep(found, err)
}

func isGPU(part foundPart) bool { return part.Kind == drift.KindGPU }

func isGPUTray(system string) bool { return strings.HasPrefix(path.Base(system), "HGX_") }

// listTrayGPUs is for NVIDIA's servers, whose BMC shows the GPU tray as a system beside the only real one.
func (p partReader) listTrayGPUs() (gpus partList, _ error) {
	systems, err := p.tree.listSystems()
	if refusalOf(err).Lasts() {
		return nil, nil
	}
	trays := slices.DeleteFunc(slices.Clone(systems), func(system string) bool { return !isGPUTray(system) })
	if err != nil || isGPUTray(p.system.path) || len(systems) != len(trays)+1 {
		return nil, err
	}
	for _, link := range trays {
		tray, trayErr := p.tree.conn.get(link)
		found, listErr := p.listProcessors(tray)
		gpus = append(gpus, slices.DeleteFunc(found, func(part foundPart) bool { return !isGPU(part) })...)
		err = cmp.Or(err, ofMember(cmp.Or(trayErr, listErr)))
	}
	return gpus, err
}

func (p partReader) listProcessors(system document) (found partList, _ error) {
	err := p.eachIn(system, "Processors", idKey, func(d document) {
		part := drift.HardwarePart{Kind: drift.KindCPU, Firmware: d.text("FirmwareVersion")}
		switch kind := d.text("ProcessorType"); {
		case oneOf(kind, schema.GPUProcessorType, schema.AcceleratorProcessorType) != "":
			part.Kind = drift.KindGPU
		case kind != "" && oneOf(kind, schema.CPUProcessorType) == "":
			return
		}
		found.add(d, part, d.text("Socket"), d.label())
	})
	return found, err
}

func (p partReader) readMemory() error {
	var found partList
	err := p.eachIn(p.system.document, "Memory", idKey, func(d document) {
		part := drift.HardwarePart{Kind: drift.KindMemory, Firmware: d.text("FirmwareRevision"), Size: d.size("CapacityMiB", 1<<20), Health: d.health()}
		// Some BMCs show an empty slot only so. A module that has been mapped out has no size either.
		if d.has("CapacityMiB") && part.Size == 0 && serial(d.text("SerialNumber")) == "" && !part.Failed() {
			return
		}
		found.add(d, part, d.text("DeviceLocator"), d.label())
	})
	return p.keep(found, err)
}

// readDrives turns to SimpleStorage, which has no serials, only where Storage has nothing to give.
// After a failure that may pass, its other names for the same drives would look like new ones.
func (p partReader) readDrives() error {
	found, err := p.listDrives("Storage", "Drives")
	unusable := KindOf(err) == Malformed && refusalOf(err) == "" || refusalOf(err) == drift.RefusalNotOffered
	if len(found) > 0 || err != nil && !unusable || !p.system.has("SimpleStorage") {
		return p.keep(found, err)
	}
	found, simpleErr := p.listDrives("SimpleStorage", "Devices")
	if len(found) == 0 && refusalOf(err) != drift.RefusalNotOffered {
		return cmp.Or(err, simpleErr)
	}
	return p.keep(found, simpleErr)
}

func (p partReader) listDrives(controllers, drives string) (found partList, firstErr error) {
	seen := map[string]bool{}
	err := p.eachIn(p.system.document, controllers, drives, func(controller document) {
		for _, d := range controller.objects(drives) {
			name := d.text("Name")
			if id := strings.TrimSuffix(d.self(), "/"); id != "" || len(d) == 0 {
				if seen[id] {
					continue
				}
				var err error
				seen[id], name = true, ""
				if d, err = p.tree.resolve(d, "Status"); err != nil {
					firstErr = cmp.Or(firstErr, ofMember(err))
					continue
				}
			}
			if !isVirtualMedia(d) {
				found.add(d, drift.HardwarePart{Kind: drift.KindDrive, Firmware: d.text("Revision"), Size: d.size("CapacityBytes", 1)}, d.label(), name)
			}
		}
	})
	return found, cmp.Or(err, firstErr)
}
