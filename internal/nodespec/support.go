package nodespec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// Changes of Ironic that have no microversion of their own. Each is the first microversion that
// no release has without the change.
const (
	vendorStepsSince   = 86
	firmwareStepsSince = 87
	registriesSince    = 96
	nicFirmwareSince   = 99
	// ZstdSince is when the conductor began to unpack the images that it downloads.
	ZstdSince = 96
	// RedirectsSince is when Ironic began to follow every redirect of an image.
	RedirectsSince = 102
	// TaggedManifestsSince is when a tag could first name one manifest rather than an index.
	// Some earlier releases got that in a patch, which the API does not show.
	TaggedManifestsSince = 102
	// RegistryUsersSince is when Ironic began to send a registry a user name with the password.
	RegistryUsersSince = 105
	// ArtifactsOnlySince is when Ironic began to take every manifest but an artifact's for a container.
	ArtifactsOnlySince = 109
	fileSharesSince    = 110
	// ejectPowersOffSince is when Ironic began to power a machine off before it ejects the ramdisk.
	ejectPowersOffSince = 113
)

// CannotDeploy says why this Ironic would fail the host's deployment, or returns nil. Ironic finds
// most of these out only once the old system is gone. An adoption needs none of them.
func (in Input) CannotDeploy() error {
	deploy, err := in.deployInterface()
	if err != nil {
		return err
	}
	spec := &in.Host.Spec
	if spec.DisablePowerOff && (Live(spec) || deploy == "ramdisk") {
		return errors.New("a live ISO cannot go with disablePowerOff: Ironic always powers the machine off to boot one")
	}
	for _, err := range []error{in.cannotFetch(), unsuitable(deploy, spec.Image), in.cannotRunSteps(), in.CannotBootRamdisk()} {
		if err != nil {
			return err
		}
	}
	return nil
}

func schemeOf(image *inventory.Image) string {
	if image == nil {
		return ""
	}
	scheme, _, found := strings.Cut(image.URL, "://")
	if !found {
		return "glance"
	}
	return strings.ToLower(scheme)
}

func (in Input) cannotFetch() error {
	switch scheme := schemeOf(in.Host.Spec.Image); scheme {
	case "oci":
		return in.Needs(registriesSince, "an oci:// image")
	case "nfs", "cifs", "smb":
		return in.Needs(fileSharesSince, "an image at "+scheme+"://")
	}
	return nil
}

// unsuitable is for a deploy interface that the host names itself.
func unsuitable(deploy string, image *inventory.Image) error {
	live := image != nil && image.Format == inventory.LiveISO
	var needs string
	switch {
	case deploy == "direct" && (image == nil || live):
		needs = "a disk image"
	case deploy == "bootc" && (schemeOf(image) != "oci" || live):
		needs = "a container image at oci://"
	case deploy == "ramdisk" && !live && schemeOf(image) != "glance":
		needs = "a live ISO"
	case deploy == autodetect && image == nil:
		needs = "an image"
	default:
		return nil
	}
	return fmt.Errorf("the deploy interface %s needs %s; remove ironic.interfaces.deploy to have one chosen", deploy, needs)
}

// conductorSteps are run by the conductor itself, whatever interface they name.
var conductorSteps = []string{"power_on", "power_off", "reboot", "hold", "wait"}

func (in Input) cannotRunSteps() error {
	spec := &in.Host.Spec
	since := map[string]int{"vendor": vendorStepsSince, "firmware": firmwareStepsSince}
	// The planner chooses these interfaces itself for a host that declares their settings.
	planned := map[string]bool{"raid": spec.RAID != nil, "bios": len(spec.BIOS) > 0, "firmware": len(spec.FirmwareVersions) > 0}
	for _, step := range spec.DeploySteps {
		kind := step.Interface
		name := "the deploy step " + kind + "." + step.Step
		if err := in.Needs(since[kind], name); err != nil {
			return err
		}
		chosen := spec.Ironic.Interfaces[kind]
		if chosen == "" && in.Node != nil && !planned[kind] {
			chosen = in.Node.Interfaces[kind]
		}
		if chosen == "no-"+kind && !slices.Contains(conductorSteps, step.Step) {
			return fmt.Errorf("%s cannot run with the interface %s; name another in ironic.interfaces.%s", name, chosen, kind)
		}
	}
	return nil
}

// CannotBootRamdisk says why the ramdisk cannot be booted to deploy, clean or inspect, or returns nil.
func (in Input) CannotBootRamdisk() error {
	if !in.Host.Spec.DisablePowerOff {
		return nil
	}
	if boot, _ := in.bootInterface(); isVirtualMedia(boot) || boot == "redfish-https" {
		return fmt.Errorf("disablePowerOff needs network boot: with the boot interface %s, Ironic always powers the machine off to boot its ramdisk", boot)
	}
	return nil
}

// CannotUndeploy says why Ironic would leave the host's node in error if it were undeployed, or returns nil.
func (in Input) CannotUndeploy() error {
	if !in.Host.Spec.DisablePowerOff || in.Node == nil || in.Capabilities.Microversion < ejectPowersOffSince {
		return nil
	}
	if isVirtualMedia(in.Node.Interfaces["boot"]) {
		return fmt.Errorf("it cannot be undeployed with disablePowerOff: since API 1.%d, Ironic powers a machine off to eject its virtual media", ejectPowersOffSince)
	}
	return nil
}

func isVirtualMedia(boot string) bool { return strings.HasSuffix(boot, "redfish-virtual-media") }

// CannotFlash says why this Ironic would refuse a firmware update, or returns nil.
func (in Input) CannotFlash(update inventory.Firmware) error {
	if strings.HasPrefix(update.Component, "nic:") {
		return in.Needs(nicFirmwareSince, "flashing a NIC")
	}
	return nil
}
