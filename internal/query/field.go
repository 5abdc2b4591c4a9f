// Package query picks hosts from a report by what it says of them, and lays them out as rows. It is pure.
package query

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// Field is one thing that a report says of a host, named by its path in the report's JSON.
type Field struct {
	// Name is as it was typed.
	Name string
	leaf
	// key is the rest of the path, where the leaf is a map.
	key string
}

// leaf is a path that ends in a value, a list of values or a map of them.
type leaf struct {
	path string
	// list leads to the list of objects that the path goes through, if any, and index on from there.
	list, index []int
	kind        kind
	isMap       bool
}

type kind uint8

const (
	textKind kind = iota
	versionKind
	numberKind
	boolKind
	timeKind
)

// leaves is worked out from the report's types, so that a new field of theirs can be asked for.
var leaves = func() map[string]leaf {
	all := map[string]leaf{}
	addLeaves(all, reflect.TypeFor[drift.HostReport](), leaf{})
	return all
}()

func addLeaves(all map[string]leaf, t reflect.Type, at leaf) {
	switch t.Kind() {
	case reflect.Pointer:
		addLeaves(all, t.Elem(), at)
		return
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Struct && at.list != nil {
			return
		} else if t.Elem().Kind() == reflect.Struct {
			at.list, at.index = at.index, nil
		}
		addLeaves(all, t.Elem(), at)
		return
	case reflect.Struct:
		if at.kind = timeKind; t != reflect.TypeFor[time.Time]() {
			addMembers(all, t, at)
			return
		}
	case reflect.Bool:
		at.kind = boolKind
	case reflect.Int, reflect.Int64:
		at.kind = numberKind
	default:
		at.isMap = t.Kind() == reflect.Map
		if name := strings.ToLower(at.path); strings.HasSuffix(name, "version") || strings.HasSuffix(name, "firmware") {
			at.kind = versionKind
		}
	}
	all[at.path] = at
}

func addMembers(all map[string]leaf, t reflect.Type, at leaf) {
	for member := range t.Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "-" && name != "" {
			path := strings.TrimPrefix(at.path+"."+name, ".")
			addLeaves(all, member.Type, leaf{path: path, list: at.list, index: slices.Concat(at.index, member.Index)})
		}
	}
}

// groups may be left out of a path. The first that has the rest counts, unless there is an alias.
var (
	groups  = []string{"", "machine.", "node.", "wanted."}
	aliases = map[string]string{
		"state": "wanted.state", "bmc": "wanted.bmc", "power": "machine.powerState", "bmcVersion": "machine.firmware.bmc",
	}
)

// FieldNamed returns an error that suggests the right name. The hosts lend it their labels.
func FieldNamed(name string, hosts []drift.HostReport) (Field, error) {
	if f, found := findField(name); found {
		return f, nil
	}
	names := slices.Collect(maps.Keys(aliases))
	for path := range leaves {
		for _, group := range groups {
			if short, cut := strings.CutPrefix(path, group); cut {
				names = append(names, short)
			}
		}
	}
	slices.Sort(names)
	labels := LabelKeys(hosts)
	stem, key, _ := strings.Cut(name, ".")
	guess := yamldoc.Closest(name, names)
	if label := yamldoc.Closest(name, labels); label == name || label != "" && guess == "" {
		guess = "labels." + label
	} else if f, _ := findField(yamldoc.Closest(stem, names) + "." + key); guess == "" && f.key != "" {
		guess = f.Name
	} else if i := slices.IndexFunc(names, func(n string) bool { return strings.HasPrefix(strings.ToLower(n), strings.ToLower(name)) }); guess == "" && i >= 0 {
		guess = names[i]
	}
	if _, whole := findField(guess); guess != "" && !whole {
		guess += ".NAME"
	}
	if guess == "" {
		return Field{}, fmt.Errorf("unknown field %q; a field is a path in the JSON, such as verdict, machine.model or labels.rack", name)
	}
	return Field{}, fmt.Errorf("unknown field %q; did you mean %q?", name, guess)
}

func findField(name string) (Field, bool) {
	path := name
	if full, short := aliases[name]; short {
		path = full
	}
	for _, group := range groups {
		if l, found := leaves[group+path]; found && !l.isMap {
			return Field{Name: name, leaf: l}, true
		}
		// A key may have dots of its own.
		for i := range len(path) - 1 {
			if l := leaves[group+path[:i]]; path[i] == '.' && l.isMap {
				return Field{Name: name, leaf: l, key: path[i+1:]}, true
			}
		}
	}
	return Field{}, false
}

// LabelKeys returns, sorted, each that some host has.
func LabelKeys(hosts []drift.HostReport) []string {
	return Field{leaf: leaves["labels"]}.keys(hosts)
}

// keys returns those that the hosts have in the field's map.
func (f Field) keys(hosts []drift.HostReport) []string {
	found := map[string]bool{}
	for i := range hosts {
		for _, item := range f.items(&hosts[i]) {
			if m := follow(item, f.index); m.IsValid() {
				for _, key := range m.MapKeys() {
					found[key.String()] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// follow returns the zero Value where the way leads through nothing.
func follow(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		if v.IsValid() {
			v = reflect.Indirect(v.Field(i))
		}
	}
	return v
}

// lasting is true of what a BMC said that is still worth showing once it has died.
func (f Field) lasting() bool {
	name, ofMachine := strings.CutPrefix(f.path, "machine.")
	return ofMachine && !slices.Contains([]string{"powerState", "health", "healthRollup", "state"}, name)
}

// ofParts is true of what a report has only once parts are added.
func (f Field) ofParts() bool {
	return strings.Contains(f.path, "machine.parts.") || strings.HasSuffix(f.path, "machine.unreadParts") || strings.HasPrefix(f.path, "partChanges.")
}

// items returns the objects that hold the field: those of its list, or else the host.
func (f Field) items(h *drift.HostReport) []reflect.Value {
	if f.path == "machine.firmware" && f.key == "bmc" && h.BMCVersion != "" && (h.Machine == nil || h.Machine.Firmware["bmc"] == "") {
		h = &drift.HostReport{Machine: &drift.Machine{Firmware: map[string]string{"bmc": h.BMCVersion}}}
	}
	if h.Machine == nil && h.LastKnown != nil && f.lasting() {
		h = &drift.HostReport{Machine: h.LastKnown.Machine}
	}
	host := reflect.ValueOf(h).Elem()
	if f.list == nil {
		return []reflect.Value{host}
	}
	var items []reflect.Value
	if list := follow(host, f.list); list.IsValid() {
		for i := range list.Len() {
			items = append(items, list.Index(i))
		}
	}
	return items
}

// valuesIn returns the field of one item as text, without what is not known.
func (f Field) valuesIn(item reflect.Value) (values []string) {
	v := follow(item, f.index)
	if f.isMap && v.IsValid() {
		v = v.MapIndex(reflect.ValueOf(f.key).Convert(v.Type().Key()))
	}
	switch {
	case !v.IsValid():
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			values = append(values, fmt.Sprint(v.Index(i)))
		}
	case f.kind == boolKind:
		values = []string{strconv.FormatBool(v.Bool())}
	case v.IsZero() && (f.kind != numberKind || f.zeroIsUnknown()):
	case f.kind == timeKind:
		values = []string{v.Interface().(time.Time).UTC().Format(time.RFC3339)}
	case v.Kind() == reflect.String:
		values = []string{v.String()}
	default:
		values = []string{fmt.Sprint(v)}
	}
	return values
}

// zeroIsUnknown is true of what a BMC measures. Only its count of disks can tell none from unknown.
func (f Field) zeroIsUnknown() bool {
	return strings.Contains(f.path, "machine.") && !strings.HasSuffix(f.path, "machine.disks")
}

// Text returns the field's values for a host, each once, with commas between them.
func (f Field) Text(h *drift.HostReport) string {
	items := f.items(h)
	if len(items) == 1 {
		return strings.Join(f.valuesIn(items[0]), ",")
	}
	var values []string
	for _, item := range items {
		for _, value := range f.valuesIn(item) {
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	return strings.Join(values, ",")
}
