package yamldoc

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	wholeNumber   = regexp.MustCompile(`^[-+]?(0|[1-9][0-9]*)$`)
	decimalNumber = regexp.MustCompile(`^[-+]?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
)

func (d *decoder) scalar(node *yaml.Node, v reflect.Value, enum []string) {
	if node.Kind != yaml.ScalarNode {
		d.fail(node, "expected a single value, found %s; text that starts with [ or { needs quotes", describe(node))
	} else if d.typedCleanly(node) {
		if err := setScalar(node.Value, v, enum); err != nil {
			d.fail(node, "%v", err)
		}
	}
}

// typedCleanly refuses what a word processor leaves around a value. Quoting keeps it.
func (d *decoder) typedCleanly(node *yaml.Node) bool {
	first, _ := utf8.DecodeRuneInString(node.Value)
	last, _ := utf8.DecodeLastRuneInString(node.Value)
	switch {
	case node.Style != 0:
	case strings.ContainsRune(smartQuotes, first):
		d.fail(node, smartQuoteAdvice)
		return false
	case strings.ContainsRune(oddSpaces, first), strings.ContainsRune(oddSpaces, last):
		d.fail(node, oddSpaceAdvice)
		return false
	}
	return true
}

func setScalar(text string, v reflect.Value, enum []string) error {
	switch t := v.Type(); {
	case t == durationType:
		return setDuration(text, v)
	case t == timeType:
		return setTime(text, v)
	case reflect.PointerTo(t).Implements(textType):
		return setUnmarshaled(text, v)
	case t.Kind() == reflect.String:
		return setString(text, v, enum)
	case t.Kind() == reflect.Bool:
		return setBool(text, v)
	case v.CanInt():
		return setInteger(text, v)
	}
	return fmt.Errorf("a %s cannot be set from a file", v.Type())
}

func setString(text string, v reflect.Value, enum []string) error {
	if len(enum) == 0 || text == "" {
		v.SetString(text)
		return nil
	}
	for _, allowed := range enum {
		if strings.EqualFold(text, allowed) {
			v.SetString(allowed)
			return nil
		}
	}
	return errors.New("expected one of " + strings.Join(enum, ", ") + Suggest(text, enum))
}

func setBool(text string, v reflect.Value) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		v.SetBool(true)
	case "false", "no", "off":
		v.SetBool(false)
	default:
		return errors.New("expected true or false")
	}
	return nil
}

func setInteger(text string, v reflect.Value) error {
	if !wholeNumber.MatchString(text) {
		return errors.New("expected a whole number, with no unit, separator or leading zero")
	}
	number, err := strconv.ParseInt(text, 10, v.Type().Bits())
	if err != nil {
		return errors.New("the number is out of range")
	}
	v.SetInt(number)
	return nil
}

func setDuration(text string, v reflect.Value) error {
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case err == nil:
		v.SetInt(int64(duration))
		return nil
	case decimalNumber.MatchString(text):
		return errors.New("a bare number is ambiguous; give a unit, such as 30s, 30m or 2h")
	}
	return errors.New("expected a duration in s, m or h, such as 90s or 1h30m")
}

func setTime(text string, v reflect.Value) error {
	spelt := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	spelt = strings.Replace(strings.ReplaceAll(spelt, " ", ""), "UTC", "Z", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", time.DateOnly} {
		if t, err := time.Parse(layout, spelt); err == nil {
			v.Set(reflect.ValueOf(t.UTC()))
			return nil
		}
	}
	return errors.New("expected a date such as 2030-01-31, or a time with its zone such as 2030-01-31T18:00:00Z")
}

// setUnmarshaled hides the text, which the errors of other packages tend to quote.
func setUnmarshaled(text string, v reflect.Value) error {
	target := reflect.New(v.Type())
	err := target.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	if err == nil {
		v.Set(target.Elem())
		return nil
	}
	message := strings.ReplaceAll(err.Error(), strconv.Quote(text), "the value")
	if len(text) > 3 { // anything shorter is also part of ordinary words
		message = strings.ReplaceAll(message, text, "the value")
	}
	return errors.New(message)
}

// untypedScalar gives a number only where printing it gives back what was typed.
func untypedScalar(node *yaml.Node) any {
	switch node.Tag {
	case "!!bool":
		return strings.EqualFold(node.Value, "true")
	case "!!int":
		if n, err := strconv.Atoi(node.Value); err == nil && strconv.Itoa(n) == node.Value {
			return n
		}
	case "!!float":
		f, err := strconv.ParseFloat(node.Value, 64)
		if err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) && strconv.FormatFloat(f, 'f', -1, 64) == node.Value {
			return f
		}
	}
	return node.Value
}
