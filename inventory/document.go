package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// APIVersion is that of Host, Profile, Template, Grant and Promotion documents.
const APIVersion = "metalsync/v1"

const (
	metal3Version    = "metal3.io/v1alpha1"
	metalkubeVersion = "metalkube.org/v1alpha1" // Metal3's first name

	kindHost       = "Host"
	kindProfile    = "Profile"
	kindGrant      = "Grant"
	kindPromotion  = "Promotion"
	kindMetal3Host = "BareMetalHost"
	kindSettings   = "HostFirmwareSettings"
	kindComponents = "HostFirmwareComponents"
)

var (
	ownKinds     = []string{kindHost, kindProfile, kindGrant, kindPromotion, kindTemplate}
	metal3Kinds  = []string{kindMetal3Host, kindSettings, kindComponents, kindUpdatePolicy}
	laterVersion = regexp.MustCompile(`^metalsync/v([2-9]|[1-9][0-9])\w*$`)
)

// envelope is what every document has around its spec.
type envelope struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Metadata   metadata   `json:"metadata"`
	Spec       *yaml.Node `json:"spec"`
	Status     *yaml.Node `json:"status"`
}

type metadata struct {
	Name        string                `json:"name"`
	Namespace   string                `json:"namespace"`
	Labels      map[string]string     `json:"labels"`
	Annotations map[string]*yaml.Node `json:"annotations"`

	// Kubernetes keeps these for itself.
	CreationTimestamp          *yaml.Node `json:"creationTimestamp"`
	DeletionGracePeriodSeconds *yaml.Node `json:"deletionGracePeriodSeconds"`
	DeletionTimestamp          *yaml.Node `json:"deletionTimestamp"`
	Finalizers                 *yaml.Node `json:"finalizers"`
	GenerateName               *yaml.Node `json:"generateName"`
	Generation                 *yaml.Node `json:"generation"`
	ManagedFields              *yaml.Node `json:"managedFields"`
	OwnerReferences            *yaml.Node `json:"ownerReferences"`
	ResourceVersion            *yaml.Node `json:"resourceVersion"`
	SelfLink                   *yaml.Node `json:"selfLink"`
	UID                        *yaml.Node `json:"uid"`
}

// reader adds the documents of one file to declared.
type reader struct {
	declared *declarations
	file     string
	// renderedBy is the kustomization that the documents came through, if any.
	renderedBy string
	// generatedFrom finds the file that gave a value. It is nil unless kustomize generated the document.
	generatedFrom func(value []byte) string
	// current is the document being read. Its errors block whatever depends on it.
	current      *layer
	warnedStatus bool
	// claimed is set once a document has been of a kind that is read.
	claimed bool
}

func (r *reader) report(severity Severity, line int, message string) {
	problem := r.current.problem(severity, line, message)
	r.declared.problems = append(r.declared.problems, problem)
	if severity == Error {
		r.current.errors = append(r.current.errors, problem)
	}
}

func (r *reader) decode(node *yaml.Node, into any, at ...string) {
	for _, problem := range yamldoc.Decode(node, into, at...) {
		r.report(Error, problem.Line, withNetplanAdvice(problem.Message))
	}
}

// lose reports a document that is meant for us, but of which we cannot tell what it declares.
func (r *reader) lose(line int, message string) {
	r.report(Error, line, message)
	r.declared.unparsed = append(r.declared.unparsed, UnparsedFile{Path: r.file, Ours: true})
}

func (r *reader) document(root *yaml.Node) {
	r.current = &layer{file: r.file, line: root.Line, renderedBy: r.renderedBy}
	version, kind := yamldoc.Scalar(root, "apiVersion"), yamldoc.Scalar(root, "kind")
	group, _, _ := strings.Cut(version, "/")
	switch {
	case root.Kind == yaml.SequenceNode:
		r.items(root, "", "")
		return
	case secondKind(root) != 0:
		r.lose(secondKind(root), `"kind" is given twice; put a line of --- between documents`)
	case strings.HasSuffix(kind, "List") && yamldoc.Find(root, "items") != nil:
		r.list(root, version, strings.TrimSuffix(kind, "List"))
		return
	case isOurs(group, kind) && !isOthersTemplate(root, group, kind):
		r.own(root, version, kind)
	case group == "metal3.io", slices.Contains(metal3Kinds, kind):
		r.metal3(root, version, kind)
	case kind == "Secret" && (version == "v1" || version == ""):
		r.secret(root)
	case kind == "SealedSecret" && group == "bitnami.com":
		r.sealedSecret(root)
	case secretMakers[kind] != nil, kind == "SopsSecret":
		r.madeSecret(root, kind)
	case !r.applier(root, group, kind):
		r.foreign(root, kind)
		return
	}
	r.claimed = true
}

// isOurs also catches the ways in which our apiVersion is mistyped.
func isOurs(group, kind string) bool {
	if strings.EqualFold(group, "metalsync") {
		return true
	}
	mistyped := group == "" || group == "v1" || yamldoc.Closest(group, []string{"metalsync", "metalsync.io"}) != ""
	return mistyped && slices.Contains(ownKinds, kind)
}

// secondKind returns the line at which a second document seems to run into the first, or zero.
func secondKind(root *yaml.Node) int {
	var lines []int
	ours := false
	for key, value := range yamldoc.Entries(root) {
		if key.Value == "kind" {
			lines = append(lines, key.Line)
			ours = ours || slices.Contains(ownKinds, value.Value) || slices.Contains(metal3Kinds, value.Value)
		}
	}
	if !ours || len(lines) < 2 {
		return 0
	}
	return lines[1]
}

func (r *reader) list(root *yaml.Node, version, itemKind string) {
	items := yamldoc.Find(root, "items")
	group, _, _ := strings.Cut(version, "/")
	switch {
	case items.Kind == yaml.SequenceNode:
		r.items(items, version, itemKind)
	case yamldoc.IsNull(items):
	// Another API group may have a kind such as AllowList, whose items are its own affair.
	case itemKind == "", isOurs(group, itemKind), slices.Contains(metal3Kinds, itemKind):
		r.lose(yamldoc.Line(root, "items"), "items: expected a list; start each item with a dash")
	}
}

// items reads a list of documents. In a typed list, such as a BareMetalHostList, they may lack a kind.
func (r *reader) items(list *yaml.Node, version, kind string) {
	for _, item := range list.Content {
		if kind != "" && item.Kind == yaml.MappingNode && yamldoc.Find(item, "kind") == nil {
			typed := *item
			typed.Content = append(slices.Clip(item.Content), text("kind", item.Line), text(kind, item.Line))
			if yamldoc.Find(item, "apiVersion") == nil {
				typed.Content = append(typed.Content, text("apiVersion", item.Line), text(version, item.Line))
			}
			item = &typed
		}
		r.document(item)
	}
}

func (r *reader) own(root *yaml.Node, version, kind string) {
	versionLine := yamldoc.Line(root, "apiVersion")
	switch {
	case laterVersion.MatchString(version):
		// Its fields may mean something else, so only the name is taken.
		r.lose(versionLine, fmt.Sprintf("apiVersion %s is newer than this metalsync, which reads %s; upgrade metalsync", version, APIVersion))
		r.current.kind, r.current.name = kind, yamldoc.Scalar(root, "metadata", "name")
		r.keep()
		return
	case !slices.Contains(ownKinds, kind):
		r.lose(yamldoc.Line(root, "kind"), "kind: expected Host, Profile, Template, Grant or Promotion"+yamldoc.Suggest(kind, ownKinds))
		return
	}
	doc, named := r.open(root, kind)
	if version != APIVersion {
		r.report(Error, versionLine, fmt.Sprintf("apiVersion: expected %q", APIVersion))
	}
	switch {
	case kind == kindGrant:
		r.grant(doc.Spec)
	case kind == kindPromotion:
		r.promotion(root, doc.Spec)
	case named && kind == kindTemplate:
		r.template(root, doc.Spec)
	case named:
		r.spec(doc.Spec)
		r.annotations(root)
		r.keep()
	}
}

// open reads the envelope, and reports whether the document has a name.
func (r *reader) open(root *yaml.Node, kind string) (doc envelope, named bool) {
	l := r.current
	l.kind, l.name = kind, yamldoc.Scalar(root, "metadata", "name")
	l.nameLine = yamldoc.Line(root, "metadata", "name")
	l.namespace = yamldoc.Scalar(root, "metadata", "namespace")
	if l.name != "" && l.namespace != "" && slices.Contains(metal3Kinds, kind) {
		l.name = l.namespace + "~" + l.name
	}
	r.decode(root, &doc)
	l.labels = doc.Metadata.Labels
	if l.name == "" && !printedByUs(kind) {
		r.lose(l.nameLine, fmt.Sprintf("this %s has no metadata.name; is it a patch or a template?", kind))
		return doc, false
	}
	if !printedByUs(kind) {
		r.placeholders(root)
	}
	if slices.Contains(metal3Kinds, kind) {
		r.skipMarks(root)
	}
	if doc.Status != nil && !r.warnedStatus {
		r.warnedStatus = true // once is enough for a dump of a whole fleet
		r.report(Warning, yamldoc.Line(root, "status"), "status: not acted on anywhere in this file; Ironic and the BMC are asked instead")
	}
	if doc.Metadata.DeletionTimestamp != nil {
		r.report(Warning, yamldoc.Line(root, "metadata", "deletionTimestamp"), "metadata.deletionTimestamp: not acted on; removal is a declared state")
	}
	return doc, true
}

// printedByUs reports whether a kind is one that people commit but do not write. Its name means nothing.
func printedByUs(kind string) bool { return kind == kindGrant || kind == kindPromotion }

// keep files the current document under its kind.
func (r *reader) keep() {
	l, d := r.current, r.declared
	l.settings = slices.Clone(l.settings) // without spare capacity
	switch {
	case l.name == "":
	case l.kind == kindHost, l.kind == kindMetal3Host:
		d.hosts = append(d.hosts, l)
	case l.kind == kindProfile:
		d.profiles = append(d.profiles, l)
	case l.kind == kindSettings, l.kind == kindComponents, l.kind == kindUpdatePolicy:
		d.firmware = append(d.firmware, l)
	}
}

// text makes a string value.
func text(value string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Line: line}
}

// quote keeps a name from the files short and on one line.
func quote(name string) string {
	const longest = 100
	if len(name) > longest {
		name = name[:longest] + "..."
	}
	return strconv.Quote(name)
}
