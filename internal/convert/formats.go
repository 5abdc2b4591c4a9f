package convert

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// readDocuments returns the name of the first format that it knows.
func (r *reader) readDocuments(roots []*yaml.Node) (format string) {
	var unknown []*yaml.Node
	for _, root := range roots {
		found := r.readDocument(root)
		if found == "" {
			unknown = append(unknown, root)
		}
		format = cmp.Or(format, found)
	}
	switch native := slices.IndexFunc(unknown, isNative); {
	case format != "":
		for _, root := range unknown {
			r.drop(root.Line, "a document of kind "+quote(yamldoc.Scalar(root, "kind")))
		}
	case native >= 0:
		r.fail(unknown[native].Line, "this file needs no conversion: Host and BareMetalHost documents are read as they are")
	case len(roots) == 0:
		r.fail(1, "the file is empty")
	default:
		r.fail(roots[0].Line, "this is not an install-config, SiteConfig, ClusterInstance, Bifrost inventory, instackenv, "+
			"\"baremetal create\" file, or CSV file with a header")
	}
	return format
}

func isNative(root *yaml.Node) bool {
	kind := yamldoc.Scalar(root, "kind")
	if items := yamldoc.Find(root, "items"); items != nil {
		return slices.ContainsFunc(items.Content, isNative)
	}
	return kind == "Host" || kind == "BareMetalHost"
}

func (r *reader) readDocument(root *yaml.Node) (format string) {
	switch kind := yamldoc.Scalar(root, "kind"); {
	case kind == "SiteConfig":
		r.siteConfig(root)
		return kind
	case kind == "ClusterInstance":
		r.cluster(root, yamldoc.Find(root, "spec"))
		return kind
	case kind == "List" && !isNative(root):
		if items := yamldoc.Find(root, "items"); items != nil {
			return r.readDocuments(items.Content)
		}
		return ""
	case kind != "":
		return ""
	case yamldoc.Find(root, "platform") != nil && yamldoc.Find(root, "apiVersion") != nil:
		r.installConfig(root)
		return "install-config"
	case isNode(root):
		r.node(root, "")
		return "Ironic node"
	case root.Kind == yaml.SequenceNode && slices.ContainsFunc(root.Content, isNode):
		return r.nodes(root)
	case yamldoc.Find(root, "nodes") != nil && !isNode(yamldoc.Find(root, "nodes")), yamldoc.Find(root, "chassis") != nil:
		return r.nodeFile(root)
	case slices.ContainsFunc(root.Content, isNode):
		r.nodes(root)
		return "Bifrost inventory"
	}
	return ""
}

func isNode(node *yaml.Node) bool {
	return yamldoc.Scalar(node, "driver") != "" || yamldoc.Find(node, "driver_info") != nil || isTripleO(node)
}

func isTripleO(node *yaml.Node) bool {
	return slices.ContainsFunc([]string{"pm_type", "pm_addr", "ipmi_ip"}, func(key string) bool { return yamldoc.Find(node, key) != nil })
}

// nodeFile reads an instackenv or a "baremetal create" file, whose nodes may sit under chassis.
func (r *reader) nodeFile(root *yaml.Node) (format string) {
	f := r.fields(root, "")
	defer f.close()
	for _, chassis := range f.list("chassis") {
		c := r.fields(chassis, "chassis.")
		_, nodes := c.take("nodes")
		r.nodes(nodes)
		c.close()
	}
	_, nodes := f.take("nodes")
	return r.nodes(nodes)
}

// nodes reads a list of nodes, or a map of them by name.
func (r *reader) nodes(nodes *yaml.Node) (format string) {
	format = `"baremetal create" file`
	read := func(node *yaml.Node, name string) {
		if isTripleO(node) {
			format = "instackenv"
		}
		r.node(node, name)
	}
	switch {
	case yamldoc.IsNull(nodes):
	case nodes.Kind == yaml.SequenceNode:
		for _, node := range nodes.Content {
			read(node, "")
		}
	case nodes.Kind == yaml.MappingNode:
		for key, node := range yamldoc.Entries(nodes) {
			read(node, key.Value)
		}
	default:
		r.fail(nodes.Line, "nodes: expected a list")
	}
	return format
}
