package inventory

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/annotation"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// writtenSpec is a spec as documents give it, with the fields of a BareMetalHost that Spec lacks.
type writtenSpec struct {
	Spec
	HardwareProfile   string     `json:"hardwareProfile"`
	ConsumerRef       *yaml.Node `json:"consumerRef"`
	Firmware          *yaml.Node `json:"firmware"`
	NetworkInterfaces *yaml.Node `json:"networkInterfaces"`
	Taints            *yaml.Node `json:"taints"`
}

// ownFields are the fields of Spec that a BareMetalHost does not have.
var ownFields = func() (names []string) {
	for field := range reflect.TypeFor[Spec]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Tag.Get("metal3") == "-" {
			names = append(names, name)
		}
	}
	return names
}()

// hardwareProfiles are Metal3's fixed root device hints.
var hardwareProfiles = map[string]struct{ hint, value string }{
	"unknown":   {"deviceName", "/dev/sda"},
	"libvirt":   {"deviceName", "/dev/vda"},
	"openstack": {"deviceName", "/dev/vdb"},
	"dell":      {"hctl", "0:0:0:0"},
	"dell-raid": {"hctl", "0:2:0:0"},
}

func (r *reader) spec(node *yaml.Node) {
	var written writtenSpec
	r.decode(node, &written, "spec")
	r.current.record(node, reflect.ValueOf(&written.Spec).Elem(), specFields)
	for key, value := range yamldoc.Entries(node) {
		switch name := key.Value; {
		case yamldoc.IsNull(value):
		case name == "consumerRef", name == "networkInterfaces", name == "taints":
			r.report(Warning, key.Line, "spec."+name+": not acted on")
		case name == "firmware":
			r.legacyFirmware(key, value)
		case name == "hardwareProfile" && written.RootDeviceHints != nil:
			r.report(Warning, key.Line, "spec.hardwareProfile: not acted on, because rootDeviceHints is set")
		case name == "hardwareProfile":
			r.hardwareProfile(written.HardwareProfile, key.Line)
		case r.current.kind == kindMetal3Host && slices.Contains(ownFields, name):
			r.report(Warning, key.Line, "spec."+name+": metalsync acts on this field, but Kubernetes refuses it in a BareMetalHost")
		}
	}
}

// legacyFirmware only warns: each vendor has its own names for these switches.
func (r *reader) legacyFirmware(key, value *yaml.Node) {
	const advice = ": not acted on; give the vendor's own setting in spec.bios or a HostFirmwareSettings, and versions in spec.firmwareVersions"
	if value.Kind != yaml.MappingNode {
		r.report(Warning, key.Line, "spec.firmware"+advice)
	}
	for name := range yamldoc.Entries(value) {
		r.report(Warning, name.Line, "spec.firmware."+name.Value+advice)
	}
}

func (r *reader) hardwareProfile(name string, line int) {
	if profile, known := hardwareProfiles[name]; known {
		r.set("rootDeviceHints."+profile.hint, text(profile.value, line))
	} else if name != "" && name != "empty" {
		r.report(Warning, line, "spec.hardwareProfile: not acted on, because Metal3 has no such profile; use rootDeviceHints")
	}
}

// set reads a value from elsewhere in a document as if the spec gave it at path.
func (r *reader) set(path string, value *yaml.Node) {
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		value = &yaml.Node{Kind: yaml.MappingNode, Line: value.Line, Content: []*yaml.Node{text(key, value.Line), value}}
	}
	var spec Spec
	r.decode(value, &spec)
	r.current.record(value, reflect.ValueOf(&spec).Elem(), specFields)
}

func (r *reader) metal3(root *yaml.Node, version, kind string) {
	if !slices.Contains(metal3Kinds, kind) {
		r.otherMetal3Kind(root, kind)
		return
	}
	doc, named := r.open(root, kind)
	if !named {
		return
	}
	switch line := yamldoc.Line(root, "apiVersion"); version {
	case metal3Version:
	case metalkubeVersion:
		r.report(Warning, line, fmt.Sprintf("apiVersion: %s is the old name of %s, and is read as that", version, metal3Version))
	default:
		r.report(Error, line, fmt.Sprintf("apiVersion: expected %q", metal3Version))
	}
	switch kind {
	case kindMetal3Host:
		r.bareMetalHost(root, doc.Spec)
	case kindUpdatePolicy:
		r.updatePolicy(doc.Spec)
	case kindSettings:
		r.firmwareSettings(doc.Spec)
	case kindComponents:
		r.firmwareComponents(doc.Spec)
	}
	r.keep()
}

func (r *reader) otherMetal3Kind(root *yaml.Node, kind string) {
	line := yamldoc.Line(root, "kind")
	switch guess := yamldoc.Suggest(kind, metal3Kinds); {
	case slices.Contains(ownKinds, kind):
		r.lose(line, fmt.Sprintf("kind %s needs apiVersion %q", kind, APIVersion))
	case guess != "", kind == "", yamldoc.Find(root, "spec", "bmc") != nil:
		r.lose(line, "kind: missing or unknown"+guess)
	case kind != "FirmwareSchema": // which asks for nothing
		r.report(Warning, line, "kind "+quote(kind)+": not acted on")
	}
}

// Metal3 makes an empty companion of each kind for every host, so an empty one sets nothing.

func (r *reader) firmwareSettings(node *yaml.Node) {
	var spec struct {
		Settings map[string]string `json:"settings"`
	}
	r.decode(node, &spec, "spec")
	if len(spec.Settings) > 0 && dropNulls(yamldoc.Find(node, "settings"), reflect.ValueOf(spec.Settings)) {
		r.current.settings = []setting{{specFields.members["bios"], yamldoc.Line(node, "settings"), spec.Settings}}
	}
}

func (r *reader) firmwareComponents(node *yaml.Node) {
	var spec struct {
		Updates []Firmware `json:"updates"`
	}
	r.decode(node, &spec, "spec")
	if len(spec.Updates) > 0 {
		r.current.settings = []setting{{specFields.members["firmwareVersions"], yamldoc.Line(node, "updates"), spec.Updates}}
	}
}

const (
	pausedAnnotation   = "baremetalhost.metal3.io/paused"
	detachedAnnotation = "baremetalhost.metal3.io/detached"
	inspectAnnotation  = "inspect.metal3.io"
)

func (r *reader) annotations(root *yaml.Node) {
	for key, value := range yamldoc.Entries(yamldoc.Find(root, "metadata", "annotations")) {
		name := key.Value
		domain, _, _ := strings.Cut(name, "/")
		switch short, ours := strings.CutPrefix(name, annotation.Prefix); {
		case ours && annotation.Field(short) != "":
			r.set(annotation.Field(short), value)
		case ours:
			r.report(Error, key.Line, "unknown annotation "+quote(name)+yamldoc.Suggest(short, annotation.Names()))
		case name == pausedAnnotation, name == detachedAnnotation:
			r.set("hold.reason", text("annotation "+name, key.Line))
		case name == inspectAnnotation && strings.EqualFold(value.Value, string(InspectDisabled)):
			r.set("inspectionMode", value)
		case name == inspectAnnotation:
			r.report(Warning, key.Line, "annotation "+name+": not acted on; change "+annotation.Prefix+"reinspect to inspect again")
		case domain == "reboot.metal3.io":
			r.report(Warning, key.Line, "annotation "+name+": not acted on; change "+annotation.Prefix+"reboot to reboot, or set online to false")
		case strings.HasSuffix("."+domain, ".metal3.io"):
			r.report(Warning, key.Line, "annotation "+name+": not acted on"+yamldoc.Suggest(name, []string{pausedAnnotation, detachedAnnotation}))
		}
	}
}
