package query

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

const fieldAndOperator = `\s*([A-Za-z][\w./:-]*)\s*(==|!=|<=|>=|=~|!~|=|<|>|~)`

var (
	conditionForm = regexp.MustCompile(`(?s)^` + fieldAndOperator + `(.*)$`)
	// A comma parts two conditions only before a field and an operator, since "Dell, Inc." is one value.
	conjunction = regexp.MustCompile(`(?i)(,|&&|\|\||\sand\s|\sor\s)` + fieldAndOperator)
)

// condition is FIELD OPERATOR VALUE.
type condition struct {
	Field
	operator, value string
	// compare orders a host's value against the condition's. It is false where they have no order.
	compare func(have string) (int, bool)
	pattern *regexp.Regexp
}

func parseConditions(text string, hosts []drift.HostReport) ([]condition, error) {
	var conditions []condition
	for text != "" || conditions == nil {
		one, rest := text, ""
		if at := conjunction.FindStringSubmatchIndex(text); at != nil {
			if word := strings.ToLower(strings.TrimSpace(text[at[2]:at[3]])); word == "or" || word == "||" {
				return nil, errors.New(`there is no "or"; for one of several values write FIELD=~a|b`)
			}
			one, rest = text[:at[2]], text[at[3]:]
		}
		c, err := parseCondition(one, hosts)
		if err != nil {
			return nil, err
		}
		conditions, text = append(conditions, c), rest
	}
	return conditions, nil
}

func parseCondition(text string, hosts []drift.HostReport) (c condition, err error) {
	m := conditionForm.FindStringSubmatch(text)
	if m == nil {
		return c, errors.New("expected a field, one of = != < <= > >= =~ !~, and a value, as in biosVersion<2.10.0")
	}
	if c.Field, err = FieldNamed(m[1], hosts); err != nil {
		return c, err
	}
	if c.isMap {
		if keys := c.keys(hosts); !slices.Contains(keys, c.key) && yamldoc.Closest(c.key, keys) != "" {
			return c, fmt.Errorf("no host has %s%s", c.Name, yamldoc.Suggest(c.key, keys))
		}
	}
	c.operator, c.value = cmp.Or(map[string]string{"==": "=", "~": "=~"}[m[2]], m[2]), strings.TrimSpace(m[3])
	if n := len(c.value); n > 0 && strings.Contains("=<>", c.value[:1]) {
		return c, fmt.Errorf("unknown operator %q; use one of = != < <= > >= =~ !~", m[2]+c.value[:1])
	} else if n >= 2 && c.value[0] == c.value[n-1] && strings.Contains(`"'`, c.value[:1]) {
		c.value = c.value[1 : n-1]
	}
	switch {
	case strings.HasSuffix(c.operator, "~"):
		c.pattern, err = regexp.Compile("(?i)" + c.value)
	case c.value != "" || c.orders():
		c.compare, err = c.comparison()
	}
	return c, err
}

func (c condition) orders() bool { return c.operator[0] == '<' || c.operator[0] == '>' }

// oncePerValue is for versions, which are slow to compare and few in a fleet.
func oncePerValue(compare func(string) (int, bool)) func(string) (int, bool) {
	type result struct {
		order int
		ok    bool
	}
	results := map[string]result{}
	return func(have string) (int, bool) {
		r, known := results[have]
		if !known {
			r.order, r.ok = compare(have)
			results[have] = r
		}
		return r.order, r.ok
	}
}

func (c condition) comparison() (func(string) (int, bool), error) {
	switch c.kind {
	case versionKind:
		if !c.orders() {
			return oncePerValue(equalBy(func(have string) bool { return drift.SameVersion(c.value, have) })), nil
		} else if _, ok := parseVersion(c.value); !ok {
			return nil, fmt.Errorf("%q is not a version, such as 2.10.0", c.value)
		}
		return oncePerValue(func(have string) (int, bool) { return compareVersions(have, c.value) }), nil
	case numberKind:
		want, err := strconv.ParseFloat(c.value, 64)
		if err != nil || math.IsNaN(want) {
			return nil, fmt.Errorf("%s is a number, and %q is not", c.Name, c.value)
		}
		return func(text string) (int, bool) {
			have, err := strconv.ParseFloat(text, 64)
			return cmp.Compare(have, want), err == nil
		}, nil
	case timeKind:
		want, err := time.Parse(time.RFC3339, c.value)
		if err != nil {
			if want, err = time.Parse(time.DateOnly, c.value); err != nil {
				return nil, fmt.Errorf("%s is a time, such as 2030-01-07 or 2030-01-07T18:00:00Z, and %q is not", c.Name, c.value)
			}
		}
		return func(have string) (int, bool) { return strings.Compare(have, want.UTC().Format(time.RFC3339)), true }, nil
	case boolKind, textKind:
	}
	if c.orders() {
		return nil, fmt.Errorf("%s is neither a number, a version nor a time, so it has no order; use =, != or =~", c.Name)
	}
	same := func(have string) bool { return strings.EqualFold(have, c.value) }
	if allowed := c.allowed(); allowed != nil && !slices.ContainsFunc(allowed, same) {
		return nil, fmt.Errorf("%s is one of %s%s", c.Name, strings.Join(allowed, ", "), yamldoc.Suggest(c.value, allowed))
	}
	return equalBy(same), nil
}

func equalBy(same func(string) bool) func(string) (int, bool) {
	return func(have string) (int, bool) {
		if same(have) {
			return 0, true
		}
		return 1, true
	}
}

// allowed lists the field's values, where a misspelt one would pass for "no host is". Otherwise it is nil.
func (f Field) allowed() (values []string) {
	if f.kind == boolKind {
		return []string{"true", "false"}
	}
	if f.path == "verdict" {
		for _, verdict := range drift.Verdicts() {
			values = append(values, string(verdict))
		}
	}
	return values
}

// answer is ordered so that the answer to "all of these" is the least, and to "any" the greatest.
type answer uint8

const (
	no answer = iota
	// unknown is for an order that is asked of a value which is missing, or has none.
	unknown
	yes
)

func answerIf(holds bool) answer {
	if holds {
		return yes
	}
	return no
}

// test says whether any of the values meets the condition.
func (c condition) test(values []string) (best answer) {
	negated := c.operator[0] == '!'
	switch {
	case c.compare == nil && c.pattern == nil:
		return answerIf(len(values) == 0 != negated)
	case len(values) == 0 && c.orders():
		return unknown
	case len(values) == 0:
		// A host of unknown health is not OK. But many parts that are sound give none.
		return answerIf(negated && c.list == nil)
	}
	for _, value := range values {
		if c.pattern != nil {
			best = max(best, answerIf(c.pattern.MatchString(value) != negated))
		} else if order, ok := c.compare(value); !ok {
			best = max(best, unknown)
		} else {
			best = max(best, answerIf(strings.Contains(c.operator, "<=>"[order+1:order+2]) != negated))
		}
	}
	return best
}
