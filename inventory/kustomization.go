package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/metalsync/metalsync/internal/kustomize"
	"github.com/metalsync/metalsync/internal/textfile"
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
	spec      types.Kustomization
	// bases holds resources and components that are directories.
	bases []input
	files []input
	// builtinDirs hold the configuration of generators and transformers, whose files are among files.
	builtinDirs []input
	// replaces is set when one of those copies values between documents.
	replaces bool
	fault    *Problem
	// unread is set when nothing is known of what the file should say.
	unread bool
}

func (k *kustomization) component() bool { return k.spec.Kind == types.ComponentKind }

// linksDocuments reports whether one document can change another, so that they must be built together.
func (k *kustomization) linksDocuments() bool {
	return k.replaces || len(k.spec.Replacements)+len(k.spec.Vars)+len(k.spec.Configurations)+len(k.spec.Crds) > 0 //nolint:staticcheck // deprecated, but in use
}

func (k *kustomization) generators() []types.KvPairSources {
	var all []types.KvPairSources
	for _, generator := range k.spec.SecretGenerator {
		all = append(all, generator.KvPairSources)
	}
	for _, generator := range k.spec.ConfigMapGenerator {
		all = append(all, generator.KvPairSources)
	}
	return all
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

// listItem finds what a kustomization may name when it cannot be parsed.
var listItem = regexp.MustCompile(`(?m)^\s*-\s*["']?([^\s"'#]+)`)

func (k *kustomization) read(t *tree) {
	data, err := k.open(t)
	if err != nil {
		k.unread = true
		k.refuse(1, "the kustomization cannot be read: "+cause(err))
		return
	}
	k.parse(data)
	if k.fault != nil {
		// Its bases must not pass for inventories of their own while it is broken.
		for _, item := range listItem.FindAllSubmatch(data, -1) {
			k.use(t, string(item[1]), asResource)
		}
		return
	}
	k.checkKind()
	k.refusePlugins()
	k.useAll(t)
}

func (k *kustomization) parse(data []byte) {
	roots, problem := yamldoc.Parse(data)
	switch {
	case problem != nil:
		k.refuse(problem.Line, problem.Message)
		return
	case len(roots) == 0:
		// A failed export looks like this, and the hosts that it listed must not pass for deleted.
		k.unread = true
		k.refuse(1, "the kustomization is empty; list its resources, or remove it")
		return
	}
	k.root = roots[0]
	k.text, _ = textfile.Read(data) // Parse has accepted it
	if err := k.spec.Unmarshal(k.text); err != nil {
		k.refuseUnknown(err)
		return
	}
	k.spec.FixKustomization()
}

func (k *kustomization) checkKind() {
	version := types.KustomizationVersion
	if k.component() {
		version = types.ComponentVersion
	}
	switch {
	case !k.component() && k.spec.Kind != types.KustomizationKind:
		k.refuse(yamldoc.Line(k.root, "kind"), "kind: expected Kustomization or Component")
	case k.spec.APIVersion != version:
		k.refuse(yamldoc.Line(k.root, "apiVersion"), fmt.Sprintf("apiVersion: expected %q", version))
	}
}

var unknownKey = regexp.MustCompile(`unknown field "([\w.-]+)"`)

func (k *kustomization) refuseUnknown(err error) {
	if match := unknownKey.FindStringSubmatch(err.Error()); match != nil {
		k.refuse(yamldoc.Line(k.root, match[1]), "not a valid kustomization: "+match[0])
	} else {
		k.refuse(1, "not a valid kustomization: "+kustomize.Cause(err))
	}
}

func (k *kustomization) refusePlugins() {
	spec := &k.spec
	for _, f := range []struct {
		name  string
		count int
	}{
		{"validators", len(spec.Validators)},
		{"helmCharts", len(spec.HelmCharts)}, {"helmChartInflationGenerator", len(spec.HelmChartInflationGenerator)},
		{"openapi", len(spec.OpenAPI)}, // it would change every later build of the same child
	} {
		if f.count > 0 {
			k.refuse(yamldoc.Line(k.root, f.name), f.name+pluginsRefused)
		}
	}
}

// useAll goes through every field from which kustomize loads a path.
func (k *kustomization) useAll(t *tree) {
	spec := &k.spec
	for _, name := range slices.Concat(spec.Resources, spec.Components) {
		k.use(t, name, asResource)
	}
	patches := slices.Concat(spec.Patches, spec.PatchesJson6902) //nolint:staticcheck // deprecated, but in use
	for _, patch := range spec.PatchesStrategicMerge {           //nolint:staticcheck // deprecated, but in use
		patches = append(patches, asPatch(patch))
	}
	k.usePatches(t, patches)
	for _, name := range slices.Concat(spec.Crds, spec.Configurations) {
		k.use(t, name, asYAML)
	}
	for _, replacement := range spec.Replacements {
		k.use(t, replacement.Path, asYAML)
	}
	for _, generator := range k.generators() {
		k.useSources(t, generator)
	}
	k.useBuiltins(t, "generators", spec.Generators)
	k.useBuiltins(t, "transformers", spec.Transformers)
}

func (k *kustomization) usePatches(t *tree, patches []types.Patch) {
	for _, patch := range patches {
		k.use(t, patch.Path, asYAML)
		k.checkInline(patch.Patch)
	}
}

func (k *kustomization) useSources(t *tree, generator types.KvPairSources) {
	for _, source := range generator.FileSources {
		k.use(t, sourcePath(source), asData)
	}
	for _, name := range generator.EnvSources {
		k.use(t, name, asData)
	}
}

// sourcePath reads a generator's "key=path" or "path".
func sourcePath(source string) string {
	if _, name, keyed := strings.Cut(source, "="); keyed {
		return name
	}
	return source
}

// asPatch reads an item of patchesStrategicMerge, which is either a path or the patch itself.
func asPatch(item types.PatchStrategicMerge) types.Patch {
	if inlinePatch.MatchString(string(item)) {
		return types.Patch{Patch: string(item)}
	}
	return types.Patch{Path: string(item)}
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

// find resolves a path that the kustomization names. What is remote or absent is a fault.
func (k *kustomization) find(t *tree, name string) (_ input, _ fs.FileMode, ok bool) {
	if remote.MatchString(name) {
		k.refuse(k.lineOf(name), "remote bases and files are not fetched; copy them into the repository")
		return input{}, 0, false
	}
	found, mode, err := t.follow(k.dir, path.Clean(name))
	if err != nil {
		k.refuse(k.lineOf(name), quote(name)+" cannot be read: "+cause(err))
	}
	return input{asked: path.Join(k.dir, name), real: found}, mode, err == nil
}

func (k *kustomization) use(t *tree, name string, as role) {
	if name == "" {
		return
	}
	in, mode, ok := k.find(t, name)
	in.role = as
	switch {
	case !ok:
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
	if k.fault != nil {
		return 1
	}
	return max(yamldoc.Line(search(k.root, func(n *yaml.Node) bool { return n.Value == value || strings.HasSuffix(n.Value, "="+value) })), 1)
}
