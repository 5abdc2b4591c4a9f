package inventory

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// applier is a document that has Flux, Argo CD or Helm apply a directory. None changes what we
// read, but each can make the cluster hold something other than the files say.
type applier struct {
	// dirs are where its path may lead. That starts at the top of the repository, which can be any
	// directory above the document.
	dirs []string
	// notes are warnings about its settings, for when it applies a BareMetalHost.
	notes []Problem
	// namespace is a warning for when that host has none.
	namespace *Problem
	// fills is what it would replace in the files, and filler names the setting that does so.
	fills  syntax
	filler string
	// leavesOut tells whether a file, named from one of dirs, is not applied. It may be nil.
	leavesOut func(name string) bool
	// amends is set if it applies nothing itself, and only changes what others apply.
	amends bool
	// helm is set for a chart or a release, and aboutHosts where its values seem to describe some.
	helm, aboutHosts bool
}

const fluxGroup = "kustomize.toolkit.fluxcd.io"

// applier reads a document if it is one, and reports whether it was.
func (r *reader) applier(root *yaml.Node, group, kind string) bool {
	spec := yamldoc.Find(root, "spec")
	switch {
	case group == fluxGroup:
		r.flux(r.named(root), spec)
	case group == "source.toolkit.fluxcd.io" && kind == "GitRepository":
		if a := r.named(root); r.note(a, spec, "ignore") {
			a.dirs, a.amends = []string{"."}, true
		}
	case group == "argoproj.io" && kind == "Application":
		r.argo(root, spec)
	case group == "argoproj.io" && kind == "ApplicationSet":
		r.argo(root, yamldoc.Find(spec, "template", "spec"))
	case kind == "HelmRelease", group == "helm.cattle.io" && kind == "HelmChart":
		r.helm(r.named(root), root)
	case kind == "" && path.Base(r.file) == "Chart.yaml":
		a := r.named(root)
		r.helm(a, root)
		a.dirs, a.fills, a.filler = []string{path.Join(path.Dir(r.file), "templates")}, braces, "the Helm chart at "+r.file
	default:
		return false
	}
	return true
}

// named adds an applier, and has the messages that follow name its document.
func (r *reader) named(root *yaml.Node) *applier {
	r.current.kind, r.current.name = yamldoc.Scalar(root, "kind"), yamldoc.Scalar(root, "metadata", "name")
	a := &applier{}
	r.declared.appliers = append(r.declared.appliers, a)
	return a
}

func (r *reader) fromTop(name string) (dirs []string) {
	for top := range above(r.file) {
		dirs = append(dirs, path.Join(top, name))
	}
	return dirs
}

func given(node *yaml.Node) bool {
	return !yamldoc.IsNull(node) && (node.Value != "" || len(node.Content) > 0)
}

// note gives an applier a warning for each of these settings that it has, and reports whether it has any.
func (r *reader) note(a *applier, settings *yaml.Node, keys ...string) (found bool) {
	for _, key := range keys {
		if given(yamldoc.Find(settings, key)) {
			found = true
			a.notes = append(a.notes, r.current.problem(Warning, yamldoc.Line(settings, key), key+": not acted on; hosts are read as their files and kustomizations have them"))
		}
	}
	return found
}

func (r *reader) flux(a *applier, spec *yaml.Node) {
	a.dirs = r.fromTop(yamldoc.Scalar(spec, "path"))
	r.note(a, spec, "targetNamespace", "namePrefix", "nameSuffix", "patches", "patchesStrategicMerge", "patchesJson6902", "components", "commonMetadata", "ignore")
	if strings.EqualFold(yamldoc.Scalar(spec, "suspend"), "true") {
		r.note(a, spec, "suspend")
	}
	if slices.ContainsFunc([]string{"substitute", "substituteFrom", "substituteStrategy"}, func(key string) bool { return given(yamldoc.Find(spec, "postBuild", key)) }) {
		note := r.current.problem(Warning, yamldoc.Line(spec, "postBuild"), "postBuild: not done; a host or Secret with a ${variable} is not used")
		a.notes, a.fills, a.filler = append(a.notes, note), dollars, "Flux's postBuild at "+note.place()
	}
	// A parent often gives postBuild to all the Kustomizations that it applies, wherever they lead.
	if patch := search(yamldoc.Find(spec, "patches"), func(n *yaml.Node) bool { return strings.Contains(n.Value, "postBuild") }); patch != nil {
		r.declared.appliers = append(r.declared.appliers, postBuildAnywhere(r.file, patch.Line))
	}
}

// postBuildAnywhere stands for a postBuild of which we cannot tell where it leads.
func postBuildAnywhere(file string, line int) *applier {
	return &applier{dirs: []string{"."}, amends: true, fills: dollars, filler: "Flux's postBuild at " + Problem{File: file, Line: line}.place()}
}

func (r *reader) argo(root, spec *yaml.Node) {
	sources := []*yaml.Node{yamldoc.Find(spec, "source")}
	if several := yamldoc.Find(spec, "sources"); given(several) {
		sources = several.Content
	}
	for _, source := range sources {
		if yamldoc.Find(source, "chart") != nil || yamldoc.Find(source, "helm") != nil {
			r.helm(r.named(root), source)
		} else if yamldoc.Find(source, "path") != nil {
			r.argoSource(r.named(root), spec, source)
		}
	}
}

func (r *reader) argoSource(a *applier, spec, source *yaml.Node) {
	// An ApplicationSet's path may lead anywhere below its fixed start.
	dir, _, templated := strings.Cut(yamldoc.Scalar(source, "path"), "{{")
	if templated {
		dir = path.Dir(dir)
	}
	a.dirs = r.fromTop(dir)
	if search(yamldoc.Find(spec, "ignoreDifferences"), func(n *yaml.Node) bool { return n.Value == kindMetal3Host }) != nil {
		r.note(a, spec, "ignoreDifferences")
	}
	if given(yamldoc.Find(spec, "destination", "namespace")) {
		a.namespace = new(r.current.problem(Warning, yamldoc.Line(spec, "destination", "namespace"),
			"destination.namespace: not acted on; give each BareMetalHost its namespace, which is part of its node's name"))
	}
	r.note(a, source, "kustomize")
	switch plugin := yamldoc.Find(source, "plugin"); {
	case plugin != nil:
		note := r.current.problem(Warning, yamldoc.Line(source, "plugin"), "plugin: not run; a host or Secret with a placeholder is not used")
		a.notes = append(a.notes, note)
		// The Vault plug-in's placeholders show by themselves. Any other may well run envsubst.
		if !vaultPlugin.MatchString(yamldoc.Scalar(plugin, "name")) {
			a.fills, a.filler = dollars, "the Argo CD plug-in at "+note.place()
		}
	case !templated:
		a.leavesOut = argoFilter(yamldoc.Find(source, "directory"))
	}
}

var vaultPlugin = regexp.MustCompile(`vault|avp`)

func argoFilter(directory *yaml.Node) func(name string) bool {
	recurse := strings.EqualFold(yamldoc.Scalar(directory, "recurse"), "true")
	include, exclude := glob(yamldoc.Scalar(directory, "include")), glob(yamldoc.Scalar(directory, "exclude"))
	return func(name string) bool {
		return !recurse && strings.Contains(name, "/") || include != nil && !include.MatchString(name) || exclude != nil && exclude.MatchString(name)
	}
}

var globSigns = strings.NewReplacer(`\*`, ".*", `\?`, ".", `\{`, "(?:", `\}`, ")", ",", "|", `\[!`, "[^", `\[`, "[", `\]`, "]")

// glob reads a pattern of Argo CD's, in which a star also matches slashes. It is nil for none or a bad one.
func glob(pattern string) *regexp.Regexp {
	if pattern == "" {
		return nil
	}
	compiled, _ := regexp.Compile("^(?:" + globSigns.Replace(regexp.QuoteMeta(pattern)) + ")$")
	return compiled
}

var hostWords = regexp.MustCompile(`(?i)baremetalhost|bootmac|^bmc|\bbmc\w*:|(redfish|ipmi|idrac)[\w+-]*://`)

func (r *reader) helm(a *applier, settings *yaml.Node) {
	a.helm = true
	a.aboutHosts = search(settings, func(n *yaml.Node) bool { return hostWords.MatchString(n.Value) }) != nil
	a.notes = []Problem{r.current.problem(Warning, settings.Line, `Helm is not rendered; commit what "helm template" prints`)}
}

// search returns the first node at or below one that passes a test, or nil.
func search(node *yaml.Node, test func(*yaml.Node) bool) *yaml.Node {
	if node == nil || test(node) {
		return node
	}
	for _, child := range node.Content {
		if found := search(child, test); found != nil {
			return found
		}
	}
	return nil
}

// skipMarks are the labels and annotations that keep a tool from applying a document as it is
// written. An empty value stands for any but "false".
var skipMarks = []struct{ key, value string }{
	{"config.kubernetes.io/local-config", ""},
	{"kustomize.toolkit.fluxcd.io/reconcile", "disabled"},
	{"kustomize.toolkit.fluxcd.io/ssa", "Ignore"},
	{"kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent"},
	{"argocd.argoproj.io/hook", ""},
	{"helm.sh/hook", ""},
}

// skipMarks only warns: a mark is also how a host that has been handed over is kept out of the cluster.
func (r *reader) skipMarks(root *yaml.Node) {
	for _, section := range []string{"labels", "annotations"} {
		for key, value := range yamldoc.Entries(yamldoc.Find(root, "metadata", section)) {
			for _, mark := range skipMarks {
				if key.Value == mark.key && (strings.EqualFold(value.Value, mark.value) || mark.value == "" && value.Value != "false") {
					r.report(Warning, key.Line, mark.key+": not acted on; this document is read like any other")
				}
			}
		}
	}
}
