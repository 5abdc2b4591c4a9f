package convert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/metalsync/metalsync/internal/hostfield"
)

// tree is a spec as JSON.
type tree = map[string]any

// sections are shared key by key. Anything else is shared whole or not at all.
var sections = []string{"bmc", "ironic", "interfaces", "properties"}

// factor moves what hosts of one group have in common into a profile. It returns what is left of
// each spec, and the Profile documents.
func factor(hosts []*host) (specs []tree, profiles []byte, err error) {
	specs = make([]tree, len(hosts))
	groups := map[string][]int{}
	for i, h := range hosts {
		if specs[i], err = treeOf(h); err != nil {
			return nil, nil, err
		}
		key := groupOf(h)
		groups[key] = append(groups[key], i)
	}
	var taken names
	var documents [][]byte
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		group := groups[key]
		members := make([]tree, len(group))
		for j, i := range group {
			members[j] = specs[i]
		}
		if len(members) < 2 {
			continue
		}
		shared := extractShared(members, "")
		if len(shared) == 0 {
			continue
		}
		first := hosts[group[0]].spec.Ironic
		name := taken.unique(safeName(cmp.Or(first.ResourceClass, first.Driver, "common")))
		for _, member := range members {
			member["profile"] = name
		}
		document, err := marshal("Profile", name, nil, shared)
		if err != nil {
			return nil, nil, err
		}
		documents = append(documents, document)
	}
	return specs, bytes.Join(documents, []byte("---\n")), nil
}

// groupOf is equal for hosts that may share a profile.
func groupOf(h *host) string {
	n := h.spec.Ironic
	return n.ResourceClass + "\x00" + n.Driver + "\x00" + n.ConductorGroup + "\x00" + h.spec.BMC.CredentialsName
}

func treeOf(h *host) (spec tree, err error) {
	data, err := json.Marshal(h.spec)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&spec)
	return spec, err
}

// extractShared takes the values that all members have out of them, and returns those.
func extractShared(members []tree, section string) tree {
	shared := tree{}
	userKeys := section == "properties"
	for _, key := range slices.Sorted(maps.Keys(members[0])) {
		value := members[0][key]
		switch {
		case !userKeys && hostfield.PerHost(key):
		case !userKeys && slices.Contains(sections, key):
			children := make([]tree, len(members))
			for i, member := range members {
				children[i], _ = member[key].(tree)
			}
			if inner := extractShared(children, key); len(inner) > 0 {
				shared[key] = inner
			}
			for i, member := range members {
				// An empty section would replace the profile's.
				if len(children[i]) == 0 {
					delete(member, key)
				}
			}
		case allHave(members, key, value):
			shared[key] = value
			for _, member := range members {
				delete(member, key)
			}
		}
	}
	return shared
}

func allHave(members []tree, key string, value any) bool {
	for _, member := range members {
		if !reflect.DeepEqual(member[key], value) {
			return false
		}
	}
	return true
}
