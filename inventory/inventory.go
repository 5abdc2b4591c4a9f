// Package inventory reads declared hosts from files. The same files give the same result, unless a
// kustomization is near its limits. Every problem names its file and line, and a broken file
// affects only the hosts that it declares or that depend on it.
//
// Later releases may add fields to the structs, and constants to the string types. The wording of
// a Problem may change.
package inventory

import (
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/redact"
)

// Inventory is everything that a set of files declares, sorted. Its maps, lists and pointers may
// be shared between hosts and between the results of one Loader, so copy before changing them.
type Inventory struct {
	// Hosts has each name once, in order. It includes those with Errors, which must not be acted on.
	// It is nil under [Loader.OnlyStable].
	Hosts []Host `json:"hosts"`
	// Stable has the same hosts, each at an address that stays the same from one result of a Loader to
	// the next only while the host does. Whoever changes Hosts sets it to nil.
	Stable []*Host `json:"-"`
	// Problems is in order of file and line. It includes the Errors of every host.
	Problems []Problem `json:"problems"`
	// Grants is in order of host. A Grant document with an error adds none.
	Grants []Grant `json:"-"`
	// Profiles holds their names, in order.
	Profiles []string `json:"-"`
	// Promotions is in order of file.
	Promotions []Promotion `json:"-"`
	// Secrets is in order of namespace and name, without those that cannot be used.
	Secrets []Secret `json:"-"`
	// Unparsed lists the files that may declare something which is missing here.
	Unparsed []UnparsedFile `json:"-"`
}

// All returns the hosts, at their Stable addresses if they have any.
func (i *Inventory) All() []*Host {
	if i.Stable != nil {
		return i.Stable
	}
	all := make([]*Host, len(i.Hosts))
	for n := range all {
		all[n] = &i.Hosts[n]
	}
	return all
}

// HostAt returns one of Hosts, at its Stable address if it has one.
func (i *Inventory) HostAt(index int) *Host {
	if i.Stable != nil {
		return i.Stable[index]
	}
	return &i.Hosts[index]
}

// HasErrors reports whether any problem is more than a warning.
func (i *Inventory) HasErrors() bool {
	return slices.ContainsFunc(i.Problems, func(p Problem) bool { return p.Severity == Error })
}

// Host is one declared machine.
type Host struct {
	// Name is the node's name: "namespace~name" for a BareMetalHost with a namespace.
	Name string `json:"name"`
	// File is a path in the file system that was loaded. Lines count from one.
	File   string            `json:"file"`
	Line   int               `json:"line"`
	Labels map[string]string `json:"labels,omitempty"`
	Spec   Spec              `json:"spec"`

	// Namespace is where the secrets of a BareMetalHost are looked up first.
	Namespace string `json:"-"`
	// Address is Spec.BMC.Address, parsed. It is zero for a host without a BMC.
	Address Address `json:"-"`
	// Metal3 is nil unless a BareMetalHost declares the host.
	Metal3 *Metal3 `json:"-"`
	// Renderings are the parts of the config drive that templates make. A host with Errors may lack some.
	Renderings []Rendering `json:"-"`
	// Errors are the problems that make Spec unfit to act on.
	Errors []Problem `json:"-"`
	// Contested is set if its only errors are that another host claims its machine, so that Spec is whole.
	Contested bool `json:"-"`
}

// Severity tells a problem that blocks from one that does not.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is something wrong in a file.
type Problem struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
}

// String gives "file:line: severity: message", always on one line.
func (p Problem) String() string {
	return oneline.Escape(fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Severity, p.Message))
}

// UnparsedFile is a file whose documents are unknown.
type UnparsedFile struct {
	Path string
	// Ours is set when its text names one of our kinds. Otherwise it may be a template.
	Ours bool
}

// Grant is one entry of a Grant document: permission to destroy the contents of one machine.
// Only Token carries authority. The other fields are for the reviewer.
type Grant struct {
	Host     string `json:"host"`
	Machine  string `json:"machine,omitempty"`
	Contents string `json:"contents,omitempty"`
	Loses    string `json:"loses,omitempty"`
	Becomes  string `json:"becomes,omitempty"`
	Token    string `json:"token"`
	// Effect is Loses in words that hosts can share, and Disks names the disks that those leave out.
	Effect string `json:"effect,omitempty"`
	Disks  string `json:"disks,omitempty"`

	File string `json:"-"`
	Line int    `json:"-"`
}

// Secret is a Kubernetes Secret found beside the hosts.
type Secret struct {
	Namespace, Name string
	File            string
	Line            int
	Data            SecretData
	// Encryption names what hides the values ("SOPS", "SealedSecret"). Data is then empty.
	Encryption string
	// Withheld says for what other reason Data is empty, such as a placeholder among the values or
	// an operator that fetches them. It continues a sentence whose subject is the Secret.
	Withheld string
	// Verbatim is set if the Secret is annotated as having no placeholder, whatever it looks like.
	Verbatim bool
}

// SecretData holds a secret's values by key. It prints and marshals redacted.
type SecretData map[string][]byte

func (SecretData) String() string { return redact.Mask }

// GoString keeps the values out of %#v.
func (d SecretData) GoString() string { return d.String() }

// MarshalText keeps the values out of JSON and logs.
func (d SecretData) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Address is a parsed BMC address.
type Address struct {
	// Scheme is Metal3's, without "+http" or "+https": "redfish-virtualmedia", "ipmi" and so on.
	Scheme string
	// Origin is "https://host" or "http://host:8000" for a Redfish BMC, and empty for others.
	Origin string
	// Host is a name or an IP address, without brackets. Port is never zero.
	Host string
	Port int
	// System is the path of the Redfish system, or empty where the BMC has only one.
	System string
	// Privilege is the IPMI privilege level, if the address gives one.
	Privilege string
}

// Redfish reports whether the BMC can be read as a second witness.
func (a Address) Redfish() bool { return a.Origin != "" }
