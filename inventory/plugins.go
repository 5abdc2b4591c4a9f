package inventory

import (
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	jsonyaml "sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

const pluginsRefused = ": plug-ins, Helm and custom schemas are not supported; commit the rendered files"

// builtin has each field from which one of kustomize's own generators or transformers loads a path
// or a patch. It is decoded as kustomize does, to which the case of a key is nothing.
type builtin struct {
	types.KvPairSources
	Path           string                      `json:"path"`
	Paths          []types.PatchStrategicMerge `json:"paths"`
	TargetFilePath string                      `json:"targetFilePath"`
	Replacements   []struct{ Path string }     `json:"replacements"`
	Patch          string                      `json:"patch"`
	Patches        string                      `json:"patches"`
	JSONOp         string                      `json:"jsonOp"`
}

// useBuiltins lets through the generators and transformers that are part of kustomize. Each entry
// is their configuration, or a file or directory that holds it.
func (k *kustomization) useBuiltins(t *tree, field string, entries []string) {
	for _, entry := range entries {
		if inlinePatch.MatchString(entry) {
			k.checkInline(entry)
			k.checkBuiltins(t, field, []byte(entry))
		} else {
			k.useBuiltinsAt(t, field, entry)
		}
	}
}

func (k *kustomization) useBuiltinsAt(t *tree, field, name string) {
	in, mode, ok := k.find(t, name)
	switch {
	case !ok, slices.Contains(k.builtinDirs, in):
	case mode.IsDir():
		k.useBuiltinsIn(t, field, name, in)
	default:
		k.use(t, name, asYAML)
		data, _ := t.read(in.real) // staging reads it again, and says why it cannot
		k.checkBuiltins(t, field, data)
	}
}

// useBuiltinsIn takes a directory whose kustomization only lists files. With anything more, it could
// change a configuration after that has been checked.
func (k *kustomization) useBuiltinsIn(t *tree, field, name string, dir input) {
	inner := &kustomization{dir: dir.real}
	data, err := inner.open(t)
	if err == nil {
		inner.parse(data)
	}
	onlyLists := err == nil && inner.fault == nil && dir.asked == dir.real
	for key := range yamldoc.Entries(inner.root) {
		onlyLists = onlyLists && slices.Contains([]string{"apiVersion", "kind", "resources"}, key.Value)
	}
	if !onlyLists || slices.ContainsFunc(inner.spec.Resources, remote.MatchString) {
		k.refuse(k.lineOf(name), field+": "+quote(name)+" must be a directory, not a link, whose kustomization has only local resources")
		return
	}
	k.builtinDirs = append(k.builtinDirs, input{asked: dir.asked, real: dir.real})
	k.files = append(k.files, input{asked: path.Join(dir.asked, kustomizationNames[0]), real: inner.file, role: asYAML})
	for _, resource := range inner.spec.Resources {
		k.useBuiltinsAt(t, field, path.Join(name, resource))
	}
}

func (k *kustomization) checkBuiltins(t *tree, field string, data []byte) {
	line := yamldoc.Line(k.root, field)
	roots, _ := yamldoc.Parse(data) // what is no YAML is refused inline, or as its file is staged
	for _, root := range roots {
		for _, config := range flatten(root) {
			kind := yamldoc.Scalar(config, "kind")
			harmless := strings.HasSuffix(kind, "Transformer") || kind == "SecretGenerator" || kind == "ConfigMapGenerator"
			var b builtin
			if text, _ := yaml.Marshal(copyAsTyped(config)); !harmless || yamldoc.Scalar(config, "apiVersion") != "builtin" {
				k.refuse(line, field+pluginsRefused)
			} else if jsonyaml.Unmarshal(text, &b) != nil {
				k.refuse(line, field+": a value of this "+quote(kind)+" has the wrong type")
			}
			k.useBuiltin(t, b)
		}
	}
}

func (k *kustomization) useBuiltin(t *tree, b builtin) {
	patches := []types.Patch{{Path: b.Path, Patch: b.Patch}, {Path: b.TargetFilePath, Patch: b.Patches}, {Patch: b.JSONOp}}
	for _, item := range b.Paths {
		patches = append(patches, asPatch(item))
	}
	for _, replacement := range b.Replacements {
		patches = append(patches, types.Patch{Path: replacement.Path})
		k.replaces = true
	}
	k.usePatches(t, patches)
	k.useSources(t, b.KvPairSources)
}
