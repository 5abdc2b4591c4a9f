package facts

import (
	"cmp"
	"strings"
)

// Architecture is the declared one, or else the one that an inspection found. It may be empty.
func (f *Facts) Architecture() string {
	var found string
	if f.Node != nil {
		found, _ = f.Node.Properties["cpu_arch"].(string)
	}
	return cmp.Or(f.Spec().Architecture, found, f.Record.Node.Properties["cpu_arch"])
}

// SiteDriverInfo is what the site adds to the host's node.
func (f *Facts) SiteDriverInfo() map[string]any {
	if len(f.DriverInfoFor) > 0 {
		if info := f.DriverInfoFor[f.Architecture()]; info != nil {
			return info
		}
	}
	return f.DriverInfo
}

// NodeName is the name that the node should have. A BareMetalHost without a namespace was given one
// as it was applied, and Metal3 has put that in the name.
func (f *Facts) NodeName() string {
	if host := f.Host; host.Metal3 != nil && host.Namespace == "" && f.Node != nil && strings.HasSuffix(f.Node.Name, "~"+host.Name) {
		return f.Node.Name
	}
	return f.Host.Name
}
