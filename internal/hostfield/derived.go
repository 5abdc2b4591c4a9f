package hostfield

import (
	"maps"
	"reflect"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// Deployable reports whether a host asks for a deployment of ours.
func Deployable(s *inventory.Spec) bool {
	return s.State == inventory.Active && !s.ExternallyProvisioned && drift.WantedPower(s) != "off"
}

// RAID is a digest of the declared volumes, or "" when RAID is left alone. The choice of root volume
// follows the hints, and is no reason to rebuild.
func RAID(s *inventory.Spec) string {
	if nodespec.RAIDOf(s) == nil || s.State.Ends() {
		return ""
	}
	return journal.Digest(s.RAID)
}

// OpenBIOS leaves out the secret attributes, of which the journal must hold no plain hash.
func OpenBIOS(s *inventory.Spec) map[string]string {
	settings := maps.Clone(s.BIOS)
	maps.DeleteFunc(settings, func(name, _ string) bool { return redact.SecretAttribute(name) })
	return settings
}

// blankSecretBIOS keeps only the names of those attributes.
func blankSecretBIOS(s *spec) {
	s.BIOS = maps.Clone(s.BIOS)
	for name := range s.BIOS {
		if redact.SecretAttribute(name) {
			s.BIOS[name] = ""
		}
	}
}

// Intent returns the two digests by which a grant names a change. Committed grants and stored
// operations hold them, so they must be the same in every release.
func Intent(s *inventory.Spec, image nodespec.Image) (intent, details string) {
	var intents, rest []any
	for i := range table {
		if f := &table[i]; f.intent != nil {
			intents = append(intents, f.intent(s, image)...)
		}
		if f := &table[i]; f.details != nil {
			rest = append(rest, f.details(s)...)
		}
	}
	return journal.Digest(intents...), journal.Digest(rest...)
}

// Attempt returns the spec without what cannot cure a failure.
func Attempt(s inventory.Spec) *inventory.Spec {
	for i := range table {
		if leaveOut := table[i].incidental; leaveOut != nil {
			leaveOut(&s)
		}
	}
	return &s
}

// Declaration is a digest that changes with any edit that could call a granted repair off.
func Declaration(host *inventory.Host) string {
	s := host.Spec
	for i := range table {
		if leaveOut := table[i].unrelated; leaveOut != nil {
			leaveOut(&s)
		}
	}
	// Of the BMC only the scheme counts, since it chooses the driver and the way to boot.
	return journal.Digest(append([]any{&s, host.Address.Scheme}, Rendered(host)...)...)
}

// Deployment is what the settings of a deployment are worked out from.
type Deployment struct {
	Spec *inventory.Spec
	// RootDevice is the host's hints, or those of its last deployment if it has none.
	RootDevice map[string]any
	// Versions are those of the config drive's secrets, by field.
	Versions map[string]string
	// Renderings are the host's.
	Renderings []inventory.Rendering
}

// VersionMark stands between a secret's name and its version in a setting.
const VersionMark = " version "

// Settings returns, by field, what only another deployment can change.
func (d Deployment) Settings() map[string]string {
	settings := map[string]string{}
	for i := range table {
		if f := &table[i]; f.setting != nil {
			if value := f.setting(d); value != "" {
				settings[f.name] = value
			}
		} else if ref := f.drive(d.Spec); ref != nil {
			settings[f.name] = ref.Name + VersionMark + d.Versions[f.name]
		}
	}
	for i := range d.Renderings {
		r := &d.Renderings[i]
		settings[r.Field] = templatedSetting(r, d.Versions[r.Field])
	}
	return settings
}

// drive returns the secret that the field puts on the config drive, or nil. A live ISO has no such drive.
func (f *field) drive(s *spec) *inventory.SecretRef {
	if f.configDrive == nil || nodespec.Live(s) {
		return nil
	}
	ref := f.configDrive(s)
	return only(ref != nil && ref.Name != "", ref)
}

// ConfigDrive returns the secrets that make up a host's config drive, by field.
func ConfigDrive(s *inventory.Spec) map[string]inventory.SecretRef {
	refs := map[string]inventory.SecretRef{}
	for i := range table {
		if ref := table[i].drive(s); ref != nil {
			refs[table[i].name] = *ref
		}
	}
	return refs
}

// Secret is a secret with the keys of which it must have one. An empty Namespace is the host's.
type Secret struct {
	Namespace, Name string
	Keys            [2]string
}

// Secrets returns those that are read for a host, besides its BMC's credentials.
func Secrets(s *inventory.Spec) (secrets []Secret) {
	if s.State.Ends() {
		return nil
	}
	for i := range table {
		f := &table[i]
		if ref := f.drive(s); ref != nil && !s.ExternallyProvisioned {
			if secret := (Secret{ref.Namespace, ref.Name, [2]string{f.name, "value"}}); !slices.Contains(secrets, secret) {
				secrets = append(secrets, secret)
			}
		} else if f.secret != nil && f.secret(s).Name != "" {
			secrets = append(secrets, f.secret(s))
		}
	}
	return secrets
}

// Parts returns what must be read of a host's machine besides the system itself.
func Parts(s *inventory.Spec) []drift.Part {
	if s.State == inventory.Abandoned || s.State == inventory.Released {
		return nil
	}
	parts := []drift.Part{drift.PartNICs, drift.PartMedia}
	if s.BootMode != "" && s.State == inventory.Active {
		parts = append(parts, drift.PartBootMode)
	}
	for i := range table {
		if part := table[i].part; part != nil && part(s) != "" {
			parts = append(parts, part(s))
		}
	}
	return parts
}

// SameReading reports whether a reading of one host's BMC and secrets holds for the other.
func SameReading(a, b *inventory.Host) bool {
	for i := range table {
		f := &table[i]
		if f.reading != nil && !reflect.DeepEqual(f.reading(&a.Spec), f.reading(&b.Spec)) ||
			f.configDrive != nil && !reflect.DeepEqual(f.configDrive(&a.Spec), f.configDrive(&b.Spec)) {
			return false
		}
	}
	return (len(a.Errors) > 0) == (len(b.Errors) > 0) && a.Namespace == b.Namespace && slices.Equal(Parts(&a.Spec), Parts(&b.Spec)) && SameRenderings(a, b)
}

// PerHost reports whether a key stays in each host's own document, even if all hosts share its value.
func PerHost(key string) bool {
	return key != "" && slices.ContainsFunc(table, func(f field) bool { return f.perHost == key })
}
