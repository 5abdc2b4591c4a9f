package inventory

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

var (
	urlSchemes = []string{"http", "https", "file", "oci", "glance", "swift", "nfs", "cifs", "smb"}
	// Of those, each use has its own. Only a BMC reads a file share.
	diskSchemes     = []string{"http", "https", "file", "oci", "glance"}
	isoSchemes      = []string{"http", "https", "file", "oci", "glance", "nfs", "cifs", "smb"}
	firmwareSchemes = []string{"http", "https", "file", "swift"}

	digestTypes = map[int]string{32: "md5", 64: "sha256", 128: "sha512"}
)

// checkedURL returns "" for a URL that is refused, which may hold a password.
func (c *checker) checkedURL(field, text string) string {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	switch {
	case err != nil, strings.ContainsFunc(text, unicode.IsSpace), u.Scheme == "", u.Host == "" && u.Scheme != "file":
		c.fail(field, "expected a URL such as https://images.example.com/name, with no spaces")
	case u.User != nil:
		c.fail(field, "the URL holds credentials, which would appear in reports; remove them")
	case !slices.Contains(urlSchemes, u.Scheme):
		c.fail(field, "Ironic cannot fetch from this scheme"+yamldoc.Suggest(u.Scheme, urlSchemes))
	default:
		return text
	}
	return ""
}

// wrongScheme says why a URL that checkedURL has passed does not suit one use, or returns "".
func wrongScheme(address, use string, schemes []string) string {
	scheme, _, found := strings.Cut(address, ":")
	if scheme = strings.ToLower(scheme); !found || slices.Contains(schemes, scheme) {
		return ""
	}
	return fmt.Sprintf("Ironic cannot fetch %s from %s://; use %s", use, scheme, strings.Join(schemes, ", "))
}

// ociReference is a repository, with perhaps a tag and a digest.
var ociReference = regexp.MustCompile(`^oci://[^/]+(/[a-z0-9][a-z0-9._-]*)+(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64}|@sha512:[0-9a-f]{128})?$`)

// sources checks that Ironic can fetch the image and its checksum file from where they are.
func (c *checker) sources(image *Image) {
	live, custom := image.Format == LiveISO, c.Spec.CustomDeploy != nil
	use, schemes := "a disk image", diskSchemes
	if live || custom {
		use, schemes = "an image", isoSchemes
	}
	inRegistry := strings.HasPrefix(strings.ToLower(image.URL), "oci:") && !custom
	switch problem := wrongScheme(image.URL, use, schemes); {
	case problem != "":
		c.undeployable("image.url", problem)
	case inRegistry && !ociReference.MatchString(image.URL):
		c.undeployable("image.url", "expected oci://REGISTRY/NAME, with NAME in lower case, and then :TAG or @sha256: and 64 hexadecimal digits")
	case inRegistry && live && !strings.Contains(image.URL, "@"):
		c.undeployable("image.url", "Ironic finds a live ISO in a registry only by its digest; pin it with @sha256:")
	}
	_, inGlance := parseUUID(image.URL)
	ignored := live || custom || inRegistry || inGlance || strings.HasPrefix(image.URL, "glance://")
	onTheWeb := strings.HasPrefix(image.Checksum, "http://") || strings.HasPrefix(image.Checksum, "https://")
	if strings.Contains(image.Checksum, "/") && !onTheWeb && !ignored {
		c.undeployable("image.checksum", "Ironic fetches a checksum file only from http:// or https://; give such a URL, or the digest")
	}
}

func (c *checker) image() {
	s := &c.Spec
	image := s.Image
	c.hints("rootDeviceHints", s.RootDeviceHints)
	if image == nil {
		return
	}
	_, inGlance := parseUUID(image.URL)
	if image.URL == "" {
		c.missing(Error, "image", "needs a url")
	} else if !inGlance {
		image.URL = c.checkedURL("image.url", image.URL)
	}
	errorsBefore := len(c.Errors)
	c.checksum(image)
	// A checksum that was refused may have been dropped, and is not also missing.
	c.incomplete = c.incomplete || len(c.Errors) > errorsBefore
	c.sources(image)
	c.unstableHints()
	inRegistry := strings.HasPrefix(image.URL, "oci://")
	switch {
	case image.Format == LiveISO:
		c.liveISO()
	case inRegistry && image.Checksum != "":
		c.fail("image.checksum", "an oci:// image takes no checksum; pin it with @sha256: in the URL")
	case image.Checksum != "", image.URL == "", inRegistry, inGlance, c.incomplete:
	case s.ExternallyProvisioned:
		c.warn("image.checksum", "not set; the host can be adopted, but not deployed with this image")
	case strings.HasSuffix(strings.ToLower(image.URL), ".iso"):
		c.fail("image.checksum", `a disk image needs a checksum; to boot an ISO, set "format: live-iso"`)
	default:
		c.fail("image.checksum", "a disk image needs a checksum: a digest, or the URL of a checksum file")
	}
	if image.OCIAuthSecretName != "" && !inRegistry {
		c.warn("image.ociAuthSecretName", "not acted on, because the image is not oci://")
	} else if image.OCIAuthSecretName != "" && image.Format == LiveISO {
		c.warn("image.ociAuthSecretName", "not acted on for a live ISO")
	}
}

func (c *checker) checksum(image *Image) {
	if image.Checksum == "" {
		return
	}
	if strings.Contains(image.Checksum, "/") {
		image.Checksum = c.checkedURL("image.checksum", image.Checksum)
		return
	}
	digest := strings.ToLower(strings.TrimSpace(image.Checksum))
	actual := digestTypes[len(digest)]
	if prefix, rest, found := strings.Cut(digest, ":"); found && prefix == digestTypes[len(rest)] {
		digest, actual = rest, prefix
	}
	image.Checksum = digest
	if actual == "" || !isHex(digest) {
		c.fail("image.checksum", "expected a URL, or 32 (md5), 64 (sha256) or 128 (sha512) hexadecimal digits")
	} else if named := image.ChecksumType; named != "" && named != "auto" && named != actual {
		c.fail("image.checksum", fmt.Sprintf("has the length of %s, but checksumType is %s", actual, named))
	}
}

func (c *checker) liveISO() {
	const ignored = "not acted on for a live ISO"
	s := &c.Spec
	if s.Image.Checksum != "" {
		c.warn("image.checksum", ignored)
	}
	if s.RootDeviceHints != nil {
		c.warn("rootDeviceHints", ignored)
	}
	for field := range s.configDrive() {
		c.warn(field, ignored)
	}
	if s.CustomDeploy != nil {
		c.fail("customDeploy", "cannot go with a live ISO")
	}
}

func (c *checker) hints(field string, hints *RootDeviceHints) {
	if hints == nil {
		return
	}
	c.notNegative(field+".minSizeGigabytes", hints.MinSizeGigabytes)
	if name := hints.DeviceName; name != "" && !strings.HasPrefix(name, "/dev/disk/by-path/") {
		if device, found := strings.CutPrefix(name, "/dev/"); !found || strings.HasPrefix(device, "disk/") {
			c.fail(field+".deviceName", "expected /dev/NAME or /dev/disk/by-path/NAME; for other aliases use wwn or serialNumber")
		}
	}
}

// unstableHints warns of a root disk that is named by the order in which the kernel found it.
func (c *checker) unstableHints() {
	s, hints := &c.Spec, c.Spec.RootDeviceHints
	if hints == nil || !c.deploys() || s.Image.Format == LiveISO || s.Reimage == ReimageFull || hints.SerialNumber+hints.WWN+hints.WWNWithExtension != "" {
		return
	}
	if c.own().kind == kindMetal3Host {
		// Metal3's own examples name disks this way. The plan still says which disks are at risk.
		return
	}
	const risk = "can mean another disk after any boot, so a reimage may overwrite a data disk; use serialNumber or wwn"
	switch {
	case strings.HasPrefix(hints.DeviceName, "/dev/disk/by-path/"):
	case strings.HasPrefix(hints.DeviceName, "/dev/md"):
		// A software array is made of the disks, and is not one among them.
	case strings.HasPrefix(hints.DeviceName, "/dev/") && !strings.HasPrefix(hints.DeviceName, "/dev/disk/"):
		c.warn("rootDeviceHints.deviceName", risk)
	case hints.HCTL != "":
		c.warn("rootDeviceHints.hctl", risk)
	}
}

// conductorSteps are run by the conductor itself, which lets them repeat.
var conductorSteps = []string{"power_on", "power_off", "reboot", "hold", "wait"}

func (c *checker) deploySteps() {
	seen := map[string]bool{}
	if custom := c.Spec.CustomDeploy; custom != nil {
		seen["deploy."+custom.Method] = true
	}
	for i, step := range c.Spec.DeploySteps {
		field := fmt.Sprintf("deploySteps[%d]", i)
		name := step.Interface + "." + step.Step
		switch {
		case step.Interface == "" || step.Step == "":
			c.missing(Error, field, "needs an interface and a step")
		case name == "deploy.deploy" && step.Priority > 0:
			c.undeployable(field, "Ironic lets its own step deploy.deploy be turned off with priority 0, but not moved")
		case seen[name] && !slices.Contains(conductorSteps, step.Step):
			c.undeployable(field, "Ironic runs a step only once, and "+quote(name)+" is given twice")
		}
		seen[name] = true
		c.notNegative(field+".priority", step.Priority)
	}
}

// fewestDisks is what each RAID level needs.
var fewestDisks = map[string]int{"0": 1, "1": 2, "2": 3, "5": 3, "6": 4, "1+0": 4, "5+0": 6, "6+0": 8}

func (c *checker) raid() {
	raid := c.Spec.RAID
	if raid == nil {
		return
	}
	if len(raid.HardwareRAIDVolumes) > 0 && len(raid.SoftwareRAIDVolumes) > 0 {
		c.fail("raid", "give hardwareRAIDVolumes or softwareRAIDVolumes, not both")
	}
	for i, v := range raid.HardwareRAIDVolumes {
		field := fmt.Sprintf("raid.hardwareRAIDVolumes[%d]", i)
		c.volume(field, v.Level, v.SizeGibibytes, max(v.NumberOfPhysicalDisks, len(v.PhysicalDisks)))
		c.notNegative(field+".numberOfPhysicalDisks", v.NumberOfPhysicalDisks)
		if len(v.PhysicalDisks) > 0 && v.Controller == "" {
			c.missing(Error, field, "physicalDisks needs a controller")
		}
		if len(v.PhysicalDisks) > 0 && v.NumberOfPhysicalDisks > 0 && len(v.PhysicalDisks) != v.NumberOfPhysicalDisks {
			c.fail(field, "numberOfPhysicalDisks differs from the length of physicalDisks")
		}
	}
	c.softwareRAID(raid.SoftwareRAIDVolumes)
}

func (c *checker) softwareRAID(volumes []SoftwareVolume) {
	if len(volumes) > 2 {
		c.fail("raid.softwareRAIDVolumes", "Ironic builds at most two")
	}
	if len(volumes) == 2 && volumes[0].SizeGibibytes == 0 && volumes[1].SizeGibibytes == 0 {
		// The ramdisk refuses this only after it has deleted the old arrays.
		c.report(errorIf(!c.Spec.ExternallyProvisioned && !c.Spec.State.Ends()), "raid.softwareRAIDVolumes",
			"only one can take all the space; give the other a sizeGibibytes")
	}
	rootChosen := c.Spec.RootDeviceHints != nil
	for i, v := range volumes {
		field := fmt.Sprintf("raid.softwareRAIDVolumes[%d]", i)
		c.volume(field, v.Level, v.SizeGibibytes, len(v.PhysicalDisks))
		if i == 0 && v.Level != "" && v.Level != "1" {
			c.fail(field, "the first software volume must be level 1")
		}
		if v.Level == "0" && len(v.PhysicalDisks) == 1 {
			c.fail(field, "software RAID needs at least 2 disks")
		}
		if v.RootVolume && rootChosen {
			c.fail(field, "rootVolume can be set once, and not with rootDeviceHints")
		}
		rootChosen = rootChosen || v.RootVolume
		for j := range v.PhysicalDisks {
			c.hints(fmt.Sprintf("%s.physicalDisks[%d]", field, j), &v.PhysicalDisks[j])
		}
	}
}

func (c *checker) volume(field, level string, gibibytes, disks int) {
	if level == "" {
		c.missing(Error, field, "needs a level")
	} else if disks > 0 && disks < fewestDisks[level] {
		c.fail(field, fmt.Sprintf("level %s needs at least %d disks", level, fewestDisks[level]))
	}
	c.notNegative(field+".sizeGibibytes", gibibytes)
}

func (c *checker) firmware() {
	if len(c.Spec.FirmwareVersions) == 0 {
		return
	}
	c.Spec.FirmwareVersions = slices.Clone(c.Spec.FirmwareVersions) // a profile's list is shared
	seen := map[string]bool{}
	for i := range c.Spec.FirmwareVersions {
		f := &c.Spec.FirmwareVersions[i]
		field := fmt.Sprintf("firmwareVersions[%d]", i)
		isNIC := strings.HasPrefix(f.Component, "nic:") && f.Component != "nic:"
		switch {
		case f.Component != "bios" && f.Component != "bmc" && !isNIC:
			c.fail(field+".component", "expected bios, bmc or nic:ID"+yamldoc.Suggest(f.Component, []string{"bios", "bmc"}))
		case seen[f.Component]:
			c.fail(field+".component", quote(f.Component)+" is listed twice")
		case f.Version == "" && f.URL == "":
			c.missing(Error, field, "needs a version, a url or both")
		}
		seen[f.Component] = true
		if f.URL != "" {
			f.URL = c.checkedURL(field+".url", f.URL)
		}
		if problem := wrongScheme(f.URL, "firmware", firmwareSchemes); problem != "" {
			c.report(errorIf(!c.Spec.State.Ends()), field+".url", problem)
		}
	}
}
