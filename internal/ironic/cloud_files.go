package ironic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// cloudEntry is one cloud's settings as they are written, with "_" for "-" in the keys.
//
// The files are found and merged here, because gophercloud's reader would give many a working
// clouds.yaml another login or another Ironic than openstacksdk does. It passes over login keys
// outside "auth", hyphens, "regions", default domains and every baremetal_* key, and looks in fewer
// places. It also panics on a cloud without "auth", and quotes values in its errors.
type cloudEntry struct {
	Auth    map[string]string  `yaml:"auth"`
	Regions []region           `yaml:"regions"`
	Rest    map[string]setting `yaml:",inline"`
}

// setting is a value as text, so that a password such as 0123 stays what it is. Of a list it is
// the first item, and of a mapping nothing.
type setting string

func (s *setting) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		node = node.Content[0]
	}
	*s = setting(node.Value)
	return nil
}

// region is a name, or a name with settings of its own.
type region struct {
	Name   string
	Values cloudEntry
}

func (r *region) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&r.Name)
	}
	type plain region
	return node.Decode((*plain)(r))
}

// layered lays each entry over those before it.
func layered(entries ...cloudEntry) cloudEntry {
	all := cloudEntry{Auth: map[string]string{}, Rest: map[string]setting{}}
	for _, entry := range entries {
		for key, value := range entry.Auth {
			all.Auth[strings.ReplaceAll(key, "-", "_")] = value
		}
		for key, value := range entry.Rest {
			all.Rest[strings.ReplaceAll(key, "-", "_")] = value
		}
		if entry.Regions != nil {
			all.Regions = entry.Regions
		}
	}
	return all
}

// inRegion settles the region: the one in OS_REGION_NAME, or else the first that the cloud names.
func (e cloudEntry) inRegion() cloudEntry {
	first, _, _ := strings.Cut(string(e.Rest["region_name"]), ",")
	if len(e.Regions) > 0 && first == "" {
		first = e.Regions[0].Name
	}
	name := cmp.Or(os.Getenv("OS_REGION_NAME"), first)
	if i := slices.IndexFunc(e.Regions, func(r region) bool { return r.Name == name }); i >= 0 {
		e = layered(e, e.Regions[i].Values)
	}
	e.Rest["region_name"] = setting(name)
	return e
}

func cloudFromEnv() cloudEntry {
	entry := layered()
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if key, ok := strings.CutPrefix(name, "OS_"); ok && value != "" {
			entry.Rest[strings.ToLower(key)] = setting(value)
		}
	}
	return entry
}

// cloudFromFiles returns a cloud with its secure.yaml and its profile, and the file that has it.
func cloudFromFiles(name, path string) (string, cloudEntry, error) {
	if name == "" {
		return "", cloudEntry{}, errors.New("a clouds file is configured, but no cloud in it is named")
	}
	dirs := cloudDirs()
	if path = cmp.Or(path, os.Getenv("OS_CLIENT_CONFIG_FILE")); path != "" {
		// What goes with a file that was named is looked for beside it first.
		dirs = append([]string{filepath.Dir(path)}, dirs...)
	} else if path = firstFile(dirs, "clouds"); path == "" {
		return "", cloudEntry{}, errors.New("no clouds.yaml is in the working directory, ~/.config/openstack or /etc/openstack")
	}
	open, err := readCloudsFile(path)
	if err != nil {
		return "", cloudEntry{}, err
	}
	secure, err := readCloudsFile(cmp.Or(os.Getenv("OS_CLIENT_SECURE_FILE"), firstFile(dirs, "secure")))
	if err != nil {
		return "", cloudEntry{}, err
	}
	var entries []cloudEntry
	for _, file := range []cloudsFile{open, secure} {
		entry, found, err := file.entry(file.Clouds, name)
		if err != nil {
			return "", cloudEntry{}, err
		}
		if found {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return "", cloudEntry{}, fmt.Errorf("%s: there is no cloud named %q", path, name)
	}
	entry, err := withProfile(layered(entries...), dirs)
	return path, entry.inRegion(), err
}

// withProfile puts under a cloud the profile that it names, if clouds-public.yaml has it.
func withProfile(entry cloudEntry, dirs []string) (cloudEntry, error) {
	name := cmp.Or(entry.top("profile"), entry.top("cloud"))
	if name == "" {
		return entry, nil
	}
	file, err := readCloudsFile(firstFile(dirs, "clouds-public"))
	if err != nil {
		return entry, err
	}
	profile, _, err := file.entry(file.Profiles, name)
	return layered(profile, entry), err
}

// cloudDirs lists where openstacksdk looks, in its order.
func cloudDirs() []string {
	home, _ := os.UserHomeDir() // without one, that place is simply not found
	config := filepath.Join(home, ".config")
	site := filepath.SplitList(cmp.Or(os.Getenv("XDG_CONFIG_DIRS"), "/etc/xdg"))
	dirs := []string{"."}
	for _, dir := range slices.Concat([]string{cmp.Or(os.Getenv("XDG_CONFIG_HOME"), config), config}, site, []string{"/etc"}) {
		dirs = append(dirs, filepath.Join(dir, "openstack"))
	}
	return dirs
}

// firstFile passes over a file that is another user's to read, as openstacksdk does.
func firstFile(dirs []string, base string) string {
	for _, dir := range dirs {
		for _, suffix := range []string{".yaml", ".yml", ".json"} {
			path := filepath.Join(dir, base+suffix)
			file, err := os.Open(path)
			if err == nil {
				file.Close()
			}
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
				return path
			}
		}
	}
	return ""
}

// cloudsFile leaves its entries undecoded, so that a fault in one cloud does not stop the others.
type cloudsFile struct {
	path     string
	Clouds   map[string]yaml.Node `yaml:"clouds"`
	Profiles map[string]yaml.Node `yaml:"public-clouds"`
}

// readCloudsFile reads YAML or JSON. No path gives an empty file.
func readCloudsFile(path string) (cloudsFile, error) {
	file := cloudsFile{path: path}
	if path == "" {
		return file, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return file, fmt.Errorf("read the clouds file: %w", err)
	}
	err = yaml.Unmarshal(data, &file)
	var document any
	if err != nil && decodeJSON(data, &document) == nil {
		// JSON has escapes that the YAML library lacks, and that Go's encoder does not write.
		if plain, _ := json.Marshal(document); yaml.Unmarshal(plain, &file) == nil {
			return file, nil
		}
	}
	if err != nil {
		// The library names no cause for a tab or an odd space, and at times no line.
		if _, problem := yamldoc.Parse(data); problem != nil {
			return file, fmt.Errorf("%w (%w)", file.explain(err), problem)
		}
	}
	return file, file.explain(err)
}

func (f cloudsFile) entry(among map[string]yaml.Node, name string) (entry cloudEntry, found bool, err error) {
	node, found := among[name]
	if found {
		err = f.explain(node.Decode(&entry))
	}
	return entry, found, err
}

// quotedValue is how the YAML library shows a value that it cannot use, which may be a password.
var quotedValue = regexp.MustCompile("(?s)`.*`|'.*'")

func (f cloudsFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", f.path, oneLine(quotedValue.ReplaceAllString(err.Error(), "")))
}
