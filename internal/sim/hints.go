package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// This file is the language of root device hints, which Ironic checks and the ramdisk applies.

var (
	textHints = []string{"model", "wwn", "serial", "vendor", "wwn_with_extension", "wwn_vendor_extension", "name", "hctl", "by_path"}
	// hintOperators has each operator before any that is a prefix of it.
	hintOperators = []string{"<or>", "<in>", "==", "!=", ">=", "<=", "=", ">", "<", "s==", "s!=", "s<=", "s<", "s>=", "s>"}
	// orders gives the results of a comparison that satisfy an operator. A lone "=" means "at least".
	orders = map[string][]int{"==": {0}, "!=": {-1, 1}, ">=": {0, 1}, "=": {0, 1}, "<=": {-1, 0}, ">": {1}, "<": {-1}}
)

// rootHints returns the hints that count: the instance's replace the node's whole.
func rootHints(instance, properties object) object {
	if hints := child(instance["root_device"]); len(hints) > 0 {
		return hints
	}
	return child(properties["root_device"])
}

// splitHint lowers the case, which no hint heeds.
func splitHint(hint any) (operator string, values []string) {
	expression := strings.ToLower(strings.TrimSpace(fmt.Sprint(hint)))
	for _, operator := range hintOperators {
		if rest, found := strings.CutPrefix(expression, operator); found {
			for value := range strings.SplitSeq(rest, operator) {
				values = append(values, strings.TrimSpace(value))
			}
			return operator, values
		}
	}
	return "", []string{expression}
}

func checkHints(hints object) error {
	for _, name := range slices.Sorted(maps.Keys(hints)) {
		hint := hints[name]
		_, values := splitHint(hint)
		_, isText := hint.(string)
		_, isFlag := asFlag(hint)
		switch {
		case name == "size":
			for _, value := range values {
				if size, err := strconv.Atoi(value); err != nil {
					return failf(`Root device hint "size" is not an integer value. Current value: %v`, hint)
				} else if size <= 0 {
					return failf(`Root device hint "size" should be a positive integer. Current value: %v`, hint)
				}
			}
		case name == "rotational":
			if !isFlag {
				return failf(`Root device hint "rotational" is not a Boolean value. Current value: %v`, hint)
			}
		case !slices.Contains(textHints, name):
			return failf(`The hints "%s" are invalid. Valid hints are: "size, rotational, %s"`, name, strings.Join(textHints, ", "))
		case !isText:
			return failf(`Root device hint "%s" is not a string value. Hint expression: %v`, name, hint)
		case values[0] == "":
			return failf(`Root device hint "%s" expression is empty`, name)
		}
	}
	return nil
}

// matches reports whether a device fits all of the hints.
func (d device) matches(hints object) bool {
	facts := d.document()
	facts["size"] = float64(d.bytes) / gibibyte
	for name, hint := range hints {
		if facts[name] == nil || !satisfies(strings.ToLower(fmt.Sprint(facts[name])), hint) {
			return false
		}
	}
	return true
}

func satisfies(fact string, hint any) bool {
	operator, values := splitHint(hint)
	switch operator {
	case "", "<or>":
		return slices.Contains(values, fact)
	case "<in>":
		return strings.Contains(fact, values[0])
	}
	if order, onText := strings.CutPrefix(operator, "s"); onText {
		return slices.Contains(orders[order], strings.Compare(fact, values[0]))
	}
	has, factErr := strconv.ParseFloat(fact, 64)
	wanted, hintErr := strconv.ParseFloat(values[0], 64)
	return factErr == nil && hintErr == nil && slices.Contains(orders[operator], cmp.Compare(has, wanted))
}
