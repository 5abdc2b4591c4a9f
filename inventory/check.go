package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/macaddr"
)

// checker merges, normalises and checks one host.
type checker struct {
	*Host
	res    *resolver
	layers []*layer
	// incomplete is set when part of the spec could not be read.
	incomplete bool
}

func (res *resolver) checker(i int) *checker {
	host := res.Stable[i]
	return &checker{Host: host, res: res, layers: res.layers[i], incomplete: len(host.Errors) > 0}
}

func (c *checker) own() *layer { return c.layers[len(c.layers)-1] }

// report points at the document that had the last word on a field, or on the nearest group around it.
func (c *checker) report(severity Severity, field, message string) {
	l, line := c.locate(field)
	c.reportAt(severity, l, line, field, message)
}

func (c *checker) reportAt(severity Severity, l *layer, line int, field, message string) {
	problem := c.res.report(l.problem(severity, line, "spec."+field+": "+message))
	if severity == Error {
		c.Errors = append(c.Errors, problem)
	}
}

func (c *checker) locate(field string) (*layer, int) {
	outsideLists, _, _ := strings.Cut(field, "[")
	keys := strings.Split(outsideLists, ".")
	for depth := len(keys); depth > 0; depth-- {
		path := strings.Join(keys[:depth], ".")
		for _, l := range slices.Backward(c.layers) {
			if s, found := l.find(path); found {
				return l, s.line
			}
		}
	}
	return c.own(), c.Line
}

func (c *checker) fail(field, message string) { c.report(Error, field, message) }
func (c *checker) warn(field, message string) { c.report(Warning, field, message) }

// undeployable is for what fails only a deployment. A host that asks for none is just warned.
func (c *checker) undeployable(field, message string) {
	c.report(errorIf(c.deploys()), field, message)
}

func errorIf(actedOn bool) Severity {
	if actedOn {
		return Error
	}
	return Warning
}

func (c *checker) deploys() bool { return c.Spec.State == Active && !c.Spec.ExternallyProvisioned }

// missing stays quiet where the field may be there, but misspelt or in a profile that was not found.
func (c *checker) missing(severity Severity, field, message string) {
	if !c.incomplete {
		c.report(severity, field, message)
	}
}

// settle merges the layers into the spec, and runs every check.
func (c *checker) settle() {
	for _, l := range c.layers {
		l.applyTo(&c.Spec)
	}
	c.Spec.Profile, _ = c.own().profile()
	c.placeholders()
	c.name()
	c.bmc()
	c.identity()
	chooseDriveSources(c)
	c.fillDefaults()
	c.pool()
	c.goal()
	c.erasure()
	c.abilities()
	c.powerOff()
	c.image()
	c.deploySteps()
	c.raid()
	c.firmware()
	c.nodeSettings()
	checkNetwork(c)
	c.secretNames()
	checkRescue(c)
	warnOfNetworkKeys(c)
	describeMetal3(c)
	warnOfMetal3Differences(c)
	renderTemplates(c)
}

// dropEmpty makes "image: {}" and the like mean none.
func dropEmpty[T comparable](pointer **T) {
	if *pointer != nil && **pointer == *new(T) {
		*pointer = nil
	}
}

func (c *checker) fillDefaults() {
	s := &c.Spec
	dropEmpty(&s.Image)
	dropEmpty(&s.CustomDeploy)
	dropEmpty(&s.RootDeviceHints)
	dropEmpty(&s.UserData)
	dropEmpty(&s.NetworkData)
	dropEmpty(&s.MetaData)
	if s.hasContents() {
		s.State = cmp.Or(s.State, Active)
	}
	if c.own().kind == kindHost && c.Address.Redfish() {
		s.InspectionMode = cmp.Or(s.InspectionMode, InspectFast)
	}
	s.State = cmp.Or(s.State, Available)
	s.InspectionMode = cmp.Or(s.InspectionMode, InspectAgent)
	s.AutomatedCleaningMode = cmp.Or(s.AutomatedCleaningMode, CleanMetadata)
	s.Reimage = cmp.Or(s.Reimage, ReimageRoot)
}

func (s *Spec) hasContents() bool {
	return s.Image != nil || s.CustomDeploy != nil || s.ExternallyProvisioned
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

// parseUUID returns the usual form, in lower case.
func parseUUID(text string) (string, bool) {
	if len(text) < 32 {
		return "", false
	}
	d := strings.ReplaceAll(strings.Trim(strings.ToLower(text), "{} "), "-", "")
	if len(d) != 32 || !isHex(d) {
		return "", false
	}
	return d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:], true
}

func (c *checker) bmc() {
	bmc := &c.Spec.BMC
	bmc.Address = strings.TrimSpace(bmc.Address)
	trimAddress(c)
	var err error
	switch {
	case bmc.Address != "":
		if c.Address, err = ParseAddress(bmc.Address); err != nil {
			bmc.Address = "" // it may hold a password, and specs are printed
			c.fail("bmc.address", err.Error())
		} else if bmc.CredentialsName == "" && !c.Spec.State.Ends() {
			c.missing(Warning, "bmc.credentialsName", "not set, so nothing can log in to the BMC")
		}
	case c.Spec.State.Ends(), c.Spec.Ironic.Driver != "":
	case c.own().kind == kindMetal3Host:
		c.missing(Warning, "bmc.address", "not set, so this host is unmanaged and cannot be enrolled")
	default:
		c.missing(Error, "bmc.address", "is required, such as redfish-virtualmedia://10.0.0.1/redfish/v1/Systems/1")
	}
}

func (c *checker) identity() {
	s := &c.Spec
	switch {
	case s.BootMACAddress != "":
		var err error
		if s.BootMACAddress, err = macaddr.Parse(s.BootMACAddress); err != nil {
			c.fail("bootMACAddress", err.Error())
		}
	case c.Address.Scheme == "libvirt":
		c.missing(Error, "bootMACAddress", "is required with a libvirt:// address")
	case s.InspectionMode == InspectDisabled && !s.ExternallyProvisioned && !s.State.Ends():
		c.missing(Warning, "bootMACAddress", "not set, and inspection is disabled, so the node gets no port")
	}
	s.Expect.Serial, s.Expect.ServiceTag = strings.TrimSpace(s.Expect.Serial), strings.TrimSpace(s.Expect.ServiceTag)
	if s.Expect.UUID != "" {
		var valid bool
		if s.Expect.UUID, valid = parseUUID(s.Expect.UUID); !valid {
			c.fail("expect.uuid", "expected a UUID of 32 hexadecimal digits")
		}
	}
	c.notNegative("expect.memoryGiB", s.Expect.MemoryGiB)
	c.notNegative("expect.cpus", s.Expect.CPUs)
	c.notNegative("expect.disks", s.Expect.Disks)
	c.notNegative("expect.nics", s.Expect.NICs)
}

func (c *checker) notNegative(field string, number int) {
	if number < 0 {
		c.fail(field, "cannot be negative")
	}
}

func (c *checker) goal() {
	s := &c.Spec
	switch {
	case s.State == Active && !s.hasContents():
		c.missing(Error, "state", "active needs an image, customDeploy or externallyProvisioned")
	case s.State == Abandoned && strings.TrimSpace(s.Reason) == "":
		c.missing(Error, "state", "abandoned needs a reason, which is kept on record because the disks are not wiped")
	case s.ExternallyProvisioned && (s.State == Available || s.State == Manageable || s.State == Pooled):
		c.fail("state", fmt.Sprintf("%s cannot go with externallyProvisioned, which means that the host is in use", s.State))
	}
	if s.Hold != nil && strings.TrimSpace(s.Hold.Reason) == "" {
		c.missing(Error, "hold", "needs a reason")
	}
	if s.DisablePowerOff && s.Online != nil && !*s.Online {
		c.fail("online", "false cannot go with disablePowerOff")
	}
	if s.Reimage == ReimageFull && s.AutomatedCleaningMode == CleanDisabled {
		c.warn("reimage", "full cleans every disk at each reimage, although automatedCleaningMode is disabled; use root to keep data disks")
	}
}

// powerOff only warns, since a running host is rebooted in place whatever it boots from.
func (c *checker) powerOff() {
	s := &c.Spec
	if !s.DisablePowerOff || s.ExternallyProvisioned || s.State == Abandoned || s.State == Released {
		return
	}
	boot := cmp.Or(s.Ironic.Interfaces["boot"], c.Address.Scheme)
	switch {
	case s.Image != nil && s.Image.Format == LiveISO:
		c.warn("disablePowerOff", "Ironic powers a machine off to boot a live ISO, so this host cannot be deployed")
	case slices.Contains(bootsThroughRedfish, boot):
		c.warn("disablePowerOff", "Ironic powers a machine off to boot its ramdisk through the BMC, so this host cannot be deployed or cleaned; use network boot")
	}
}

// bootsThroughRedfish has address schemes, and then boot interfaces.
var bootsThroughRedfish = []string{"redfish-virtualmedia", "idrac-virtualmedia", "ilo5-virtualmedia", "redfish-uefihttp",
	"redfish-virtual-media", "idrac-redfish-virtual-media", "redfish-https"}

var architectures = map[string]string{"amd64": "x86_64", "x86-64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}

// abilities checks what the host asks of its BMC.
func (c *checker) abilities() {
	s := &c.Spec
	if usual := architectures[strings.ToLower(s.Architecture)]; usual != "" {
		c.warn("architecture", fmt.Sprintf("Ironic uses the kernel's names; did you mean %q?", usual))
	}
	if c.Address.Host == "" || schemes[c.Address.Scheme] != ipmiProtocol {
		return
	}
	if s.InspectionMode == InspectFast {
		c.fail("inspectionMode", "fast needs a Redfish BMC, not IPMI; use agent or disabled")
	}
	if s.BootMode == UEFISecureBoot {
		c.fail("bootMode", "secure boot cannot be set through IPMI")
	}
	unsupported := func(field, kind string, asked bool) {
		if asked && s.Ironic.Interfaces[kind] == "" {
			c.warn(field, "cannot be applied through IPMI")
		}
	}
	unsupported("bios", "bios", len(s.BIOS) > 0)
	unsupported("firmwareVersions", "firmware", len(s.FirmwareVersions) > 0)
	unsupported("raid.hardwareRAIDVolumes", "raid", s.RAID != nil && len(s.RAID.HardwareRAIDVolumes) > 0)
}
