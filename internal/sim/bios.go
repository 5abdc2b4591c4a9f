package sim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// attribute returns a BIOS value as Redfish gives it: typed, and null for a password.
func attribute(name, value string) any {
	if strings.HasSuffix(name, "Password") {
		return nil
	}
	if number, err := strconv.Atoi(value); err == nil && !strings.HasSuffix(name, "Tag") {
		return number
	}
	if value == "true" || value == "false" {
		return value == "true"
	}
	return value
}

func takesText(name, current string) bool {
	switch attribute(name, current).(type) {
	case int, bool:
		return false
	}
	return true
}

func attributes(values map[string]string) object {
	doc := object{}
	for name, value := range values {
		doc[name] = attribute(name, value)
	}
	return doc
}

// stageBIOS takes all of the settings for the next boot, or none.
func (b *bmc) stageBIOS(settings object) error {
	b.machine.state.Writes++
	staged := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		current, known := b.machine.state.BIOS[name]
		if !known {
			return refuse(http.StatusBadRequest, "The property %s is not in the list of valid properties for the resource.", name)
		}
		if _, isText := settings[name].(string); isText != takesText(name, current) {
			return refuse(http.StatusBadRequest,
				"The value %v for the property %s is of a different type than the property can accept.", settings[name], name)
		}
		staged[name] = fmt.Sprint(settings[name])
	}
	b.machine.state.PendingBIOS = merged(b.machine.state.PendingBIOS, staged)
	return nil
}

var errBIOSNotApplied = failf("Redfish BIOS apply_configuration step failed.")

// checkBIOS is Ironic's reading back, which no password passes. Its error quotes the values.
func checkBIOS(m *Machine, wanted object) error {
	var missed []string
	for name, value := range wanted {
		if fmt.Sprint(attribute(name, m.state.BIOS[name])) != fmt.Sprint(value) {
			missed = append(missed, pythonRepr(name)+": "+pythonRepr(value))
		}
	}
	if len(missed) > 0 {
		slices.Sort(missed)
		return failf("%w Attributes {%s} are not updated.", errBIOSNotApplied, strings.Join(missed, ", "))
	}
	return nil
}

func pythonRepr(value any) string {
	if o, isObject := value.(object); isObject {
		var items []string
		for _, key := range slices.Sorted(maps.Keys(o)) {
			items = append(items, pythonRepr(key)+": "+pythonRepr(o[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	s, isText := value.(string)
	if !isText {
		return strings.NewReplacer("true", "True", "false", "False").Replace(fmt.Sprint(value))
	}
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		return strconv.Quote(s)
	}
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'"
}
