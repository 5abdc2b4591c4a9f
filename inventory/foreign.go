package inventory

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// foreign passes over a document of no kind that we read, with a word if it seems to describe hosts.
// Each key that it looks at must be in outline.
func (r *reader) foreign(root *yaml.Node, kind string) {
	switch format := otherFormat(root, kind); {
	case format != "":
		r.report(Warning, root.Line, fmt.Sprintf(`passed over: this looks like %s; "metalsync convert" turns it into Host documents`, format))
	case kind == "" && yamldoc.Find(root, "provision_state") != nil:
		r.report(Warning, root.Line, `passed over: this looks like an Ironic node; "metalsync import" writes Host documents from Ironic itself`)
	case strings.HasPrefix(cmp.Or(kind, yamldoc.Scalar(root, "data")), sopsPrefix):
		r.report(Warning, root.Line, "skipped: SOPS has encrypted even the kind of this document; encrypt only data and stringData")
		r.declared.unparsed = append(r.declared.unparsed, UnparsedFile{Path: r.file})
	case kind == "" && yamldoc.Find(root, "spec", "bmc") != nil:
		r.lose(root.Line, fmt.Sprintf(`this looks like a host, but has no kind; start it with "apiVersion: %s" and "kind: Host"`, APIVersion))
	case kind != "":
		if inner := search(root, holdsHost); inner != nil {
			r.report(Warning, inner.Line, "skipped: a BareMetalHost inside a "+quote(kind)+" is not read; give it a document of its own")
		}
	}
}

// holdsHost finds a host that a policy, a template or a ConfigMap wraps, as a document or as text.
func holdsHost(node *yaml.Node) bool {
	return yamldoc.Scalar(node, "kind") == kindMetal3Host && yamldoc.Find(node, "spec") != nil ||
		strings.Contains(node.Value, "kind: "+kindMetal3Host) && strings.Contains(node.Value, "bmc:")
}

// otherFormat names the inventory format of another tool that a document is in, or returns "".
func otherFormat(root *yaml.Node, kind string) string {
	switch {
	case kind == "SiteConfig" || kind == "ClusterInstance":
		return "a " + kind
	case kind != "":
		return ""
	case yamldoc.Find(root, "platform", "baremetal") != nil:
		return "an OpenShift install-config"
	case yamldoc.Find(root, "nodes") != nil, yamldoc.Find(root, "chassis") != nil:
		return "a list of nodes for another tool"
	}
	for _, value := range yamldoc.Entries(root) {
		if yamldoc.Find(value, "driver_info") != nil {
			return "a Bifrost inventory"
		}
	}
	return ""
}
