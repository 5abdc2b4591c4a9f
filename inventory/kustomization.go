package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// role is what a kustomization uses a file for.
type role int

const (
	asResource role = iota
	asYAML          // a patch or configuration
	asData          // the input of a generator
)

// input is a path that a kustomization names.
type input struct {
	// asked is the path as kustomize will ask for it, and real is that with links resolved.
	asked, real string
	role        role
}

// kustomization is a kustomization file, checked before kustomize sees it: the library would
// fetch URLs and run git, and has no switch against that.
type kustomization struct {
	dir, file string
	text      []byte
	root      *yaml.Node
	component bool
	// links is set when one document can change another, so that they must be built together.
	links bool
	bases []input
	files []input
	fault *Problem
	// unread is set when not even the file's text is known.
	unread bool
}

func (k *kustomization) refuse(line int, message string) {
	if k.fault == nil {
		k.fault = &Problem{k.file, line, Error, message}
	}
}

func (k *kustomization) open(t *tree) ([]byte, error) {
	var found []string
	for _, name := range kustomizationNames {
		if file, _, err := t.follow(k.dir, name); err == nil {
			found = append(found, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("the directory needs one kustomization file, and has %d", len(found))
	}
	k.file = found[0]
	return t.read(k.file)
}

var listItem = regexp.MustCompile(`(?m)^\s*-\s*["']?([^\s"'#]+)`)

func (k *kustomization) read(t *tree) {
	data, err := k.open(t)
	if err != nil {
		k.unread = true
		k.refuse(1, "the kustomization cannot be read: "+cause(err))
		return
	}
	var spec types.Kustomization
	roots, problem := yamldoc.Parse(data)
	if problem != nil {
		k.refuse(problem.Line, problem.Message)
	} else {
		k.root = cmp.Or(append(roots, nil)...)
		k.text, _ = yamldoc.Text(data)
		if err := spec.Unmarshal(k.text); err != nil {
			k.refuseUnknown(err)
		}
	}
	if k.fault != nil {
		// Its bases must not pass for inventories of their own while it is broken.
		for _, item := range listItem.FindAllSubmatch(data, -1) {
			k.use(t, string(item[1]), asResource)
		}
		return
	}
	spec.FixKustomization()
	k.component = spec.Kind == types.ComponentKind
	k.links = len(spec.Replacements)+len(spec.Vars)+len(spec.Configurations)+len(spec.Crds) > 0 //nolint:staticcheck // deprecated, but in use
	k.refusePlugins(&spec)
	k.useAll(t, &spec)
}

var unknownKey = regexp.MustCompile(`unknown field "([\w.-]+)"`)

func (k *kustomization) refuseUnknown(err error) {
	if match := unknownKey.FindStringSubmatch(err.Error()); match != nil {
		k.refuse(yamldoc.Line(k.root, match[1]), "not a valid kustomization: "+match[0])
	} else {
		k.refuse(1, "not a valid kustomization: "+kustomizeCause(err))
	}
}

func (k *kustomization) refusePlugins(spec *types.Kustomization) {
	for _, f := range []struct {
		name  string
		count int
	}{
		{"generators", len(spec.Generators)}, {"transformers", len(spec.Transformers)}, {"validators", len(spec.Validators)},
		{"helmCharts", len(spec.HelmCharts)}, {"helmChartInflationGenerator", len(spec.HelmChartInflationGenerator)},
		{"openapi", len(spec.OpenAPI)}, // it would change every later rendering in this process
	} {
		if f.count > 0 {
			k.refuse(yamldoc.Line(k.root, f.name), f.name+": plug-ins, Helm and custom schemas are not supported; commit the rendered files")
		}
	}
}

// useAll goes through every field from which kustomize loads a path.
func (k *kustomization) useAll(t *tree, spec *types.Kustomization) {
	for _, name := range slices.Concat(spec.Resources, spec.Components) {
		k.use(t, name, asResource)
	}
	documents := slices.Concat(spec.Crds, spec.Configurations)
	for _, patch := range slices.Concat(spec.Patches, spec.PatchesJson6902) { //nolint:staticcheck // deprecated, but in use
		documents = append(documents, patch.Path)
		k.checkInline(patch.Patch)
	}
	for _, patch := range spec.PatchesStrategicMerge { //nolint:staticcheck // deprecated, but in use
		if text := string(patch); inlinePatch.MatchString(text) {
			k.checkInline(text)
		} else {
			documents = append(documents, text)
		}
	}
	for _, replacement := range spec.Replacements {
		documents = append(documents, replacement.Path)
	}
	for _, name := range documents {
		k.use(t, name, asYAML)
	}
	for _, generator := range spec.SecretGenerator {
		k.useSources(t, generator.KvPairSources)
	}
	for _, generator := range spec.ConfigMapGenerator {
		k.useSources(t, generator.KvPairSources)
	}
}

func (k *kustomization) useSources(t *tree, sources types.KvPairSources) {
	for _, source := range sources.FileSources {
		if _, name, keyed := strings.Cut(source, "="); keyed {
			source = name
		}
		k.use(t, source, asData)
	}
	for _, name := range sources.EnvSources {
		k.use(t, name, asData)
	}
}

// inlinePatch matches text that starts like a document, which no URL does.
var inlinePatch = regexp.MustCompile(`^(\s|[{#]|---|\$?\w+:\s)`)

func (k *kustomization) checkInline(patch string) {
	if _, problem := yamldoc.Parse([]byte(patch)); problem != nil {
		k.refuse(k.lineOf(patch), "in this patch, "+problem.Error())
	}
}

// remote matches whatever kustomize could take for a URL or a Git repository.
var remote = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]*:|[a-z][a-z0-9-]*@|github\.com/)`)

func (k *kustomization) use(t *tree, name string, as role) {
	if name == "" {
		return
	}
	if remote.MatchString(name) {
		k.refuse(k.lineOf(name), "remote bases and files are not fetched; copy them into the repository")
		return
	}
	found, mode, err := t.follow(k.dir, path.Clean(name))
	switch in := (input{path.Join(k.dir, name), found, as}); {
	case err != nil:
		k.refuse(k.lineOf(name), quote(name)+" cannot be read: "+cause(err))
	case mode.IsDir() && as == asResource:
		k.bases = append(k.bases, in)
	case mode.IsRegular():
		k.files = append(k.files, in)
	default:
		k.refuse(k.lineOf(name), quote(name)+" is not a file")
	}
}

// lineOf finds a value for the first fault. Later ones are not reported.
func (k *kustomization) lineOf(value string) int {
	var search func(node *yaml.Node) int
	search = func(node *yaml.Node) int {
		if node.Value == value || strings.HasSuffix(node.Value, "="+value) {
			return node.Line
		}
		for _, child := range node.Content {
			if line := search(child); line != 0 {
				return line
			}
		}
		return 0
	}
	if k.fault != nil || k.root == nil {
		return 1
	}
	return max(search(k.root), 1)
}
