package nodespec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// Live reports whether the host boots an ISO instead of a disk.
func Live(spec *inventory.Spec) bool {
	return spec.Image != nil && spec.Image.Format == inventory.LiveISO
}

// autodetect is the deploy interface that Ironic replaces with another from a deployment or an
// adoption until the node is next at rest.
const autodetect = "autodetect"

// declaredDeploy returns the deploy interface that a node shows when it has the declared one.
func (in Input) declaredDeploy() string {
	return in.shownDeploy(in.Host.Spec.Ironic.Interfaces["deploy"])
}

func (in Input) shownDeploy(declared string) string {
	if declared != autodetect || in.Node == nil || slices.Contains([]string{"", "enroll", "manageable", "available"}, in.Node.ProvisionState) {
		return declared
	}
	return cmp.Or(in.Node.Interfaces["deploy"], declared)
}

func (in Input) deployInterface() (string, error) {
	switch spec := &in.Host.Spec; {
	case spec.CustomDeploy != nil:
		return in.Interface("deploy", "custom-agent")
	case Live(spec):
		return in.Interface("deploy", "ramdisk")
	}
	return in.Interface("deploy", cmp.Or(in.NamedDeploy(), "direct"))
}

// NamedDeploy returns the deploy interface that the host names, or that a BareMetalHost's disk image
// would have under Metal3, where that is not direct. Metal3 leaves the choice to an Ironic that tells
// a bootable container from a disk image.
func (in Input) NamedDeploy() string {
	spec := &in.Host.Spec
	if named := spec.Ironic.Interfaces["deploy"]; named != "" || in.Host.Metal3 == nil || spec.Image == nil || Live(spec) || spec.CustomDeploy != nil {
		return named
	}
	var own string
	if in.Node != nil {
		own = in.Node.Interfaces["deploy"]
	}
	inRegistry := schemeOf(spec.Image) == "oci"
	switch {
	case own == autodetect, inRegistry && slices.Contains(in.Capabilities.Drivers[in.Driver()].Enabled["deploy"], autodetect):
		return autodetect
	case inRegistry && own == "bootc":
		return own
	}
	return ""
}

// Deployment returns what a node must hold before it is deployed or adopted.
// rootDevice is the node's root_device, as RootDevice gives it.
func (in Input) Deployment(rootDevice map[string]any) ([]Field, error) {
	deploy, err := in.deployInterface()
	if err != nil {
		return nil, err
	}
	spec := &in.Host.Spec
	var capabilities any
	if spec.BootMode == inventory.UEFISecureBoot {
		capabilities = map[string]any{"secure_boot": "true"}
	}
	var root any
	if len(rootDevice) > 0 && !Live(spec) {
		root = rootDevice
	}
	fields := Source(spec.Image)
	if in.mayBeRedirected() {
		fields[slices.IndexFunc(fields, func(f Field) bool { return f.Path == "/instance_info/"+sentSource })].Value = spec.Image.URL
	}
	if strings.HasPrefix(schemeOf(spec.Image), "http") && !Live(spec) {
		// Ironic would infer this. Before API 1.102 it crashes on a redirect as it does so.
		fields = append(fields, Field{Path: "/instance_info/image_type", Value: "whole-disk"})
	}
	if deploy == autodetect {
		deploy = in.shownDeploy(deploy)
		if Live(spec) {
			// Without this, Ironic takes it for a disk image whose URL is missing.
			fields = append(fields, Field{Path: "/instance_info/ironic_ramdisk_deploy", Value: true})
		}
	}
	return append(fields,
		Field{"/deploy_interface", deploy, true},
		Field{Path: "/instance_info/root_device", Value: root},
		Field{Path: "/instance_info/capabilities", Value: capabilities},
		in.BootMode(),
	), nil
}

// BootMode returns the field from which Ironic takes the boot mode.
func (in Input) BootMode() Field {
	return Field{Path: "/properties/capabilities", Value: in.capabilities()}
}

// sentSource is a key of our own in instance_info. Ironic replaces image_source with the target of
// a redirect, and with no digest to go by, only this shows that the deployment was ours. An undeploy
// erases it, and so does Source, so that it vouches for no later deployment.
const sentSource = "metalsync_image_source"

func (in Input) mayBeRedirected() bool {
	spec := &in.Host.Spec
	deploys := in.Node != nil && (in.Node.ProvisionState == "available" || in.Node.ProvisionState == "deploy failed")
	return deploys && strings.HasPrefix(schemeOf(spec.Image), "http") && !Live(spec) && strings.Contains(spec.Image.Checksum, "/")
}

// SentImageURL returns the URL that a node was deployed with, where Ironic may have replaced it, or "".
func SentImageURL(node *drift.Node) string {
	sent, _ := node.InstanceInfo[sentSource].(string)
	return sent
}

// Source returns the instance_info fields that name an image. Those of other kinds must be absent.
func Source(image *inventory.Image) []Field {
	values := map[string]any{}
	switch {
	case image == nil:
	case image.Format == inventory.LiveISO:
		values["boot_iso"] = image.URL
	default:
		values["image_source"] = image.URL
		if image.Format != "" {
			values["image_disk_format"] = image.Format
		}
		if algorithm := algorithmOf(image); algorithm == "sha256" || algorithm == "sha512" {
			values["image_os_hash_algo"] = algorithm
			values["image_os_hash_value"] = image.Checksum
		} else if image.Checksum != "" {
			values["image_checksum"] = image.Checksum
		}
		if image.OCIAuthSecretName != "" && schemeOf(image) == "oci" {
			values["image_pull_secret"] = PullSecret
		}
	}
	// A deployment adds up to six.
	fields := make([]Field, len(sourcePaths), len(sourcePaths)+6)
	for i, path := range sourcePaths {
		fields[i] = Field{Path: path, Value: values[strings.TrimPrefix(path, "/instance_info/")]}
	}
	return fields
}

var sourcePaths = []string{
	"/instance_info/boot_iso", "/instance_info/image_source", "/instance_info/image_disk_format", "/instance_info/image_checksum",
	"/instance_info/image_os_hash_algo", "/instance_info/image_os_hash_value", "/instance_info/image_pull_secret", "/instance_info/" + sentSource,
}

// algorithmOf tells the algorithm by the digest's length where the host names none, because
// older Ironics take a bare image_checksum for MD5.
func algorithmOf(image *inventory.Image) string {
	if image.ChecksumType != "" && image.ChecksumType != "auto" {
		return image.ChecksumType
	}
	if strings.Contains(image.Checksum, "/") {
		return ""
	}
	return map[int]string{32: "md5", 64: "sha256", 128: "sha512"}[len(image.Checksum)]
}

// capabilities returns properties.capabilities for a deployment: with the boot mode set.
func (in Input) capabilities() string {
	declared, _ := in.Host.Spec.Ironic.Properties["capabilities"].(string)
	entries := in.capabilitiesWith(declared)
	switch mode := in.Host.Spec.BootMode; {
	case mode == "" && strings.Contains(entries, "boot_mode:"):
		return entries
	case mode == inventory.UEFISecureBoot:
		return mergeCapabilities(entries, "boot_mode:uefi,secure_boot:true")
	case mode == inventory.Legacy:
		return mergeCapabilities(entries, "boot_mode:bios,secure_boot")
	}
	return mergeCapabilities(entries, "boot_mode:uefi,secure_boot")
}

// capabilitiesWith returns the node's capabilities with the declared ones among them. Inspection
// and deployments add others, which are not drift. bootMode decides its own entries.
func (in Input) capabilitiesWith(declared string) string {
	var current string
	if in.Node != nil {
		current, _ = in.Node.Properties["capabilities"].(string)
	}
	if in.Host.Spec.BootMode != "" {
		declared = mergeCapabilities(declared, "boot_mode,secure_boot")
	}
	return mergeCapabilities(current, declared)
}

// mergeCapabilities sets "key:value" entries in a list, in place. An entry without a value removes its key.
func mergeCapabilities(list, changes string) string {
	split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) }
	entries := split(list)
	for _, change := range split(changes) {
		key, _, sets := strings.Cut(change, ":")
		switch i := slices.IndexFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, key+":") }); {
		case i >= 0 && sets:
			entries[i] = change
		case i >= 0:
			entries = slices.Delete(entries, i, i+1)
		case sets:
			entries = append(entries, change)
		}
	}
	return strings.Join(entries, ",")
}

// RootDevice renders hints in Ironic's syntax.
func RootDevice(hints *inventory.RootDeviceHints) map[string]any {
	if hints == nil {
		return nil
	}
	device := map[string]any{}
	set := func(key, operator, value string) {
		if value != "" {
			device[key] = operator + value
		}
	}
	if strings.HasPrefix(hints.DeviceName, "/dev/disk/by-path/") {
		set("by_path", "s== ", hints.DeviceName)
	} else {
		set("name", "s== ", hints.DeviceName)
	}
	set("hctl", "s== ", hints.HCTL)
	set("serial", "s== ", hints.SerialNumber)
	set("wwn", "s== ", hints.WWN)
	set("wwn_with_extension", "s== ", hints.WWNWithExtension)
	set("wwn_vendor_extension", "s== ", hints.WWNVendorExtension)
	set("model", "<in> ", hints.Model)
	set("vendor", "<in> ", hints.Vendor)
	if hints.MinSizeGigabytes > 0 {
		set("size", ">= ", strconv.Itoa(hints.MinSizeGigabytes))
	}
	if hints.Rotational != nil {
		set("rotational", "", strconv.FormatBool(*hints.Rotational))
	}
	return device
}

// DescribeRootDevice words a root_device so that equal hints read the same, with or without
// their default operator.
func DescribeRootDevice(device map[string]any) string {
	parts := make([]string, 0, len(device))
	for key, value := range device {
		text := strings.TrimPrefix(strings.TrimPrefix(fmt.Sprint(value), "s== "), "<in> ")
		if key == "rotational" {
			text = strings.ToLower(text)
		}
		parts = append(parts, key+" "+text)
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// NodeImage returns the image that a node's instance_info names, or nil.
func NodeImage(node *drift.Node) *inventory.Image {
	text := func(key string) string { s, _ := node.InstanceInfo[key].(string); return s }
	iso, source := text("boot_iso"), text("image_source")
	switch {
	case iso != "" && (source == "" || node.Interfaces["deploy"] == "ramdisk"):
		return &inventory.Image{URL: iso, Format: inventory.LiveISO}
	case source == "":
		return nil
	}
	image := &inventory.Image{URL: source, Format: text("image_disk_format"), Checksum: text("image_checksum")}
	if value := text("image_os_hash_value"); value != "" {
		image.Checksum, image.ChecksumType = value, text("image_os_hash_algo")
	}
	return image
}

// Converted reports whether a node looks as it does once the conductor has turned its image into
// a raw one, for file:// or image_download_source=local. The node's digest is then the raw copy's.
func Converted(node *drift.Node) bool {
	checksum, set := node.InstanceInfo["image_checksum"]
	return set && checksum == nil && node.InstanceInfo["image_disk_format"] == "raw"
}
