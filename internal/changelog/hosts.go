package changelog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// longestValue bounds what is quoted from a file or a commit.
const longestValue = 300

func bounded(text string) string { return oneline.Fit(oneline.Mark(text), longestValue) }

// changedHosts returns the site's hosts whose declarations differ, or that have a new grant.
func (s Source) changedHosts(before, after *inventory.Inventory) (changed []*drift.HostChange) {
	old, granted := map[string]*inventory.Host{}, newGrants(before, after)
	for i := range before.Hosts {
		old[before.Hosts[i].Name] = &before.Hosts[i]
	}
	for i := range after.Hosts {
		is := &after.Hosts[i]
		was := old[is.Name]
		delete(old, is.Name)
		if !s.Selects(is) && (was == nil || !s.Selects(was)) {
			continue
		}
		h := drift.HostChange{Name: is.Name, Granted: granted[is.Name]}
		switch {
		case was == nil && unparsed(before, is.File) && len(is.Errors) == 0:
			h.Declaration = "corrected"
		case was == nil:
			h.Declaration = "added"
		case len(is.Errors) > 0 && len(was.Errors) == 0:
			h.Declaration = "broken"
		case len(is.Errors) == 0 && len(was.Errors) > 0:
			h.Declaration = "corrected"
		default:
			h.Fields = changedFields(was, is)
		}
		if h.Declaration != "" || h.Granted != "" || h.Fields != nil {
			changed = append(changed, new(h))
		}
	}
	for _, was := range old {
		if s.Selects(was) && unparsed(after, was.File) {
			changed = append(changed, &drift.HostChange{Name: was.Name, Declaration: "broken"})
		} else if s.Selects(was) {
			changed = append(changed, &drift.HostChange{Name: was.Name, Declaration: "removed"})
		}
	}
	return changed
}

func unparsed(inv *inventory.Inventory, file string) bool {
	return slices.ContainsFunc(inv.Unparsed, func(u inventory.UnparsedFile) bool { return u.Path == file })
}

// newGrants says by host what each lets it lose.
func newGrants(before, after *inventory.Inventory) map[string]string {
	had, granted := map[string]bool{}, map[string]string{}
	for _, g := range before.Grants {
		had[g.Token] = true
	}
	for _, g := range after.Grants {
		if !had[g.Token] {
			granted[g.Host] = bounded(cmp.Or(g.Effect, g.Loses, "what its grant names"))
		}
	}
	return granted
}

func changedFields(was, is *inventory.Host) (changes []drift.FieldChange) {
	if !hostfield.SameRenderings(was, is) {
		changes = append(changes, drift.FieldChange{Field: "what its templates render"})
	}
	if reflect.DeepEqual(&was.Spec, &is.Spec) && maps.Equal(was.Labels, is.Labels) {
		return changes
	}
	before, after := fieldsOf(was), fieldsOf(is)
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, field := range slices.Sorted(maps.Keys(both)) {
		from, to := before[field], after[field]
		if reflect.DeepEqual(from, to) {
			continue
		}
		change := drift.FieldChange{Field: bounded(field)}
		// A list may hold anything, such as the arguments of a deploy step.
		if _, isList := both[field].([]any); !isList && !redact.SecretAttribute(field) {
			change.From, change.To = valueText(from), valueText(to)
		}
		changes = append(changes, change)
	}
	return changes
}

func valueText(value any) string {
	if value == nil {
		return ""
	}
	return bounded(redact.Text(fmt.Sprint(value)))
}

// fieldsOf returns a host's values by their dotted paths. A list is one value.
func fieldsOf(h *inventory.Host) map[string]any {
	// A spec holds only what JSON can.
	text, _ := json.Marshal(h.Spec)
	var spec map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&spec)

	fields := map[string]any{}
	var add func(prefix string, object map[string]any)
	add = func(prefix string, object map[string]any) {
		for key, value := range object {
			if inner, isObject := value.(map[string]any); isObject {
				add(prefix+key+".", inner)
			} else {
				fields[prefix+key] = value
			}
		}
	}
	add("", spec)
	for key, value := range h.Labels {
		fields["labels."+key] = value
	}
	return fields
}

// asksForWork is false of an edit that only describes a host, to which no step can belong.
func asksForWork(h *drift.HostChange) bool {
	return h.Declaration != "" || h.Granted != "" || slices.ContainsFunc(h.Fields, func(c drift.FieldChange) bool {
		return c.Field != "description" && !strings.HasPrefix(c.Field, "labels.")
	})
}
