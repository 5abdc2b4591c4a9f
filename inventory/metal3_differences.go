package inventory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	kubernetes "sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/annotation"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// warnOfMetal3Differences warns of each thing that Metal3 would do otherwise with this BareMetalHost.
func warnOfMetal3Differences(c *checker) {
	if c.Metal3 == nil || c.Spec.State.Ends() {
		return
	}
	if writesDisk(c) {
		warnOfDiskDifferences(c)
		warnOfDriveDifferences(c)
	}
	s := &c.Spec
	if s.RAID != nil {
		warnOfRAIDDifferences(c)
	}
	if s.Architecture == "" && s.InspectionMode == InspectDisabled && !s.ExternallyProvisioned {
		c.warn("architecture", "not set, and inspection is disabled; Metal3 assumes the operator's own, and metalsync gives a new node none; set it")
	}
	for field, policy := range map[string]UpdatePolicy{"bios": c.Metal3.BIOS, "firmwareVersions": c.Metal3.Firmware} {
		if policy == OnReboot {
			c.warn(field, "Metal3 would apply this whenever the host is switched on; metalsync does so when "+annotation.Prefix+"reboot changes")
		}
	}
	if !s.TakeOver {
		return
	}
	if s.ExternallyProvisioned && s.Image != nil {
		c.warn("externallyProvisioned", "if you remove this, Metal3 would take the host to run its image; metalsync asks for a grant to reimage it")
	}
	if c.Metal3.Firmware != "" {
		c.warn("firmwareVersions", "a node that is taken over counts as flashed with these; let Metal3 finish any update first")
	}
	if s.Hold != nil && strings.HasSuffix(s.Hold.Reason, "metal3.io/detached") {
		c.warn("hold", "Metal3 deletes the node of a detached host; metalsync keeps it, and takes nothing over until the annotation is gone from Git")
	}
}

func warnOfRAIDDifferences(c *checker) {
	raid := c.Spec.RAID
	if raid.HardwareRAIDVolumes != nil && raid.SoftwareRAIDVolumes != nil && len(raid.SoftwareRAIDVolumes) == 0 {
		c.warn("raid.hardwareRAIDVolumes", "metalsync acts on this list, and Metal3 ignores it beside softwareRAIDVolumes; remove one of them")
	}
	if len(raid.HardwareRAIDVolumes)+len(raid.SoftwareRAIDVolumes) > 0 && c.Spec.State != Active {
		c.warn("raid", "if its idle node has no record of these volumes, Metal3 trusts the host's status; metalsync reports drift, and builds them again with a grant")
	}
}

func writesDisk(c *checker) bool {
	return c.deploys() && (c.Spec.Image == nil || c.Spec.Image.Format != LiveISO)
}

func warnOfDiskDifferences(c *checker) {
	s := &c.Spec
	if root := c.Metal3.DefaultRoot; root != "" {
		c.warn("rootDeviceHints", "not set, so Metal3 would write to "+root+"; metalsync does so only where it has seen Metal3's node, "+
			"and elsewhere lets Ironic choose; name the disk by serialNumber or wwn")
	}
	if s.TakeOver && s.AutomatedCleaningMode != CleanDisabled && givenBy(c, "reimage") == nil {
		c.warn("automatedCleaningMode", "Metal3 cleans every disk at a reimage, and metalsync keeps the data disks; say which you want with "+
			annotation.Prefix+"reimage: full or root")
	}
}

func warnOfDriveDifferences(c *checker) {
	for field, ref := range c.Spec.configDrive() {
		if c.RefusesSecret(*ref) {
			c.warn(field+".namespace", "Metal3 takes a secret only from the host's own namespace, so this host is not deployed; move the secret there")
			continue
		}
		data := declaredData(c, cmp.Or(ref.Namespace, c.Namespace), ref.Name, field)
		if field != "userData" {
			warnOfRetyping(c, field, data)
		} else if c.Namespace == "" && strings.Contains(string(data), "metal3-namespace") {
			c.warn(field, `it uses metal3-namespace, and the host has no namespace; that of Metal3's node is taken, or else "default"`)
		}
	}
	if c.Spec.NetworkData == nil {
		warnOfRetyping(c, "preprovisioningNetworkDataName", declaredData(c, c.Namespace, c.Spec.PreprovisioningNetworkDataName, "networkData"))
	}
}

// RefusesSecret reports whether a BareMetalHost names a secret of another namespace. Whoever may edit
// a host could otherwise have any tenant's secret written to a machine of their own.
func (h *Host) RefusesSecret(ref SecretRef) bool {
	return h.Metal3 != nil && h.Namespace != "" && ref.Namespace != "" && ref.Namespace != h.Namespace
}

// secretInClear returns a Secret whose values are in the inventory, or nil.
func secretInClear(c *checker, namespace, name string) *declaredSecret {
	s := cmp.Or(c.res.secrets[secretName{namespace, name}], c.res.secrets[secretName{"", name}])
	if s == nil || s.fault != nil || len(s.Data) == 0 {
		return nil
	}
	return s
}

func declaredData(c *checker, namespace, name, key string) []byte {
	s := secretInClear(c, namespace, name)
	if s == nil {
		return nil
	}
	if data, has := s.Data[key]; has {
		return data
	}
	return s.Data["value"]
}

// warnOfNetworkKeys warns of a network secret that has only keys which are not read, such as OpenShift's nmstate.
func warnOfNetworkKeys(c *checker) {
	check := func(field string, ref SecretRef) {
		s := secretInClear(c, cmp.Or(ref.Namespace, c.Namespace), ref.Name)
		if s == nil {
			return
		}
		_, named := s.Data["networkData"]
		if _, plain := s.Data["value"]; !named && !plain {
			keys := quote(strings.Join(slices.Sorted(maps.Keys(s.Data)), ", "))
			c.warn(field, fmt.Sprintf("the Secret at %s:%d has no key networkData, and its %s is not acted on; no disk is deployed without its network data", s.File, s.Line, keys))
		}
	}
	check("preprovisioningNetworkDataName", SecretRef{Name: c.Spec.PreprovisioningNetworkDataName})
	if ref := c.Spec.NetworkData; ref != nil {
		check("networkData", *ref)
	}
}

// warnOfRetyping warns of a mapping that Metal3's parser, which follows YAML 1.1, reads otherwise than ours.
func warnOfRetyping(c *checker, field string, data []byte) {
	// Parsing twice is slow, and most secrets have no such word.
	words := strings.FieldsFunc(string(data), func(r rune) bool { return r <= ' ' || strings.ContainsRune(",[]{}", r) })
	if !slices.ContainsFunc(words, mayBeRetyped) {
		return
	}
	var theirs, ours map[string]any
	documents, problem := yamldoc.Parse(data)
	if problem != nil || len(documents) != 1 || len(yamldoc.Decode(documents[0], &ours)) > 0 || kubernetes.Unmarshal(data, &theirs) != nil {
		return
	}
	// Both hold only what JSON can.
	theirText, _ := json.Marshal(theirs)
	ourText, _ := json.Marshal(ours)
	if string(theirText) != string(ourText) {
		c.warn(field, "its Secret has a value such as no, 0123 or 1.10, which stays text here, where Metal3 makes it false, 83 or 1.1; quote it, or write the value that is meant")
	}
}

func mayBeRetyped(word string) bool {
	if word = strings.TrimSuffix(word, ":"); word == "" {
		return false
	}
	if first := word[0]; first != '+' && first != '-' && first != '.' && (first < '0' || first > '9') {
		return len(word) <= len("off") && slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(word))
	}
	if number, err := strconv.ParseFloat(word, 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64) != word
	}
	_, err := strconv.ParseInt(word, 0, 64)
	return err == nil
}
