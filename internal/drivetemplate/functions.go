package drivetemplate

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"
)

// value is what fills a hole. A secret is only ever held in one, which text/template can neither
// compare, measure nor cut, so that a rendering takes the same way with a mask as with the value.
type value struct {
	_    [0]func()
	text string
	// secret is set if text holds one or its mask.
	secret bool
	// quoted asks for double quotes. bare is a number, true or false.
	quoted, bare bool
}

// Format keeps the text out of text/template's errors.
func (value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "a secret or quoted text") }

// written is the value as a part of a longer text.
func (v value) written() string {
	if v.quoted {
		return doubleQuoted(v.text)
	}
	return v.text
}

// result is what a function returns: ordinary text stays a string, for eq and the like.
func (v value) result() any {
	if v.secret || v.quoted {
		return v
	}
	return v.text
}

func valueOf(given any) (value, error) {
	if v, is := given.(value); is {
		return v, nil
	}
	switch v := reflect.Indirect(reflect.ValueOf(given)); {
	case v.Kind() == reflect.String:
		return value{text: v.String()}, nil
	case v.CanInt(), v.CanUint(), v.CanFloat(), v.Kind() == reflect.Bool:
		return value{text: fmt.Sprint(v), bare: true}, nil
	case !v.IsValid():
		return value{}, errors.New("the value is not set")
	}
	return value{}, errors.New("a list or a group of fields is no text; name one field, or use range or join")
}

// functions replaces those of text/template's own that have no limit, or give "" for what is missing.
func (r *runner) functions() template.FuncMap {
	return template.FuncMap{
		"secret": r.secret, "quote": r.quote, "shellQuote": r.encoder("shellQuote", shellQuoted),
		"b64enc":   r.encoder("b64enc", func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
		"urlquery": r.encoder("urlquery", url.QueryEscape),
		"lower":    r.editor(strings.ToLower), "upper": r.editor(strings.ToUpper),
		"html": r.editor(template.HTMLEscapeString), "js": r.editor(template.JSEscapeString),
		"replace": r.replace, "split": r.split, "join": r.join, "int": wholeNumber, "bool": boolean,
		"hasKey": hasKey, "index": index, "printf": r.printf,
		"print": func(args ...any) (any, error) { return r.printf(strings.Repeat("%v", len(args)), args...) },
		"println": func(args ...any) (any, error) {
			return r.printf(strings.TrimSuffix(strings.Repeat("%v ", len(args)), " ")+"\n", args...)
		},
	}
}

// secretPart is a name or a key. It is one path element, and neither hidden nor a flag.
var secretPart = regexp.MustCompile(`^\w[\w.~-]*$`)

func (r *runner) secret(name, key string) (value, error) {
	const longest, most = 253, 32
	if len(name) > longest || len(key) > longest || !secretPart.MatchString(name) || !secretPart.MatchString(key) || strings.Contains(key, "~") {
		return value{}, errors.New("expected the name of a secret and of its key: letters, digits and _ . -, with no dot or dash first")
	}
	used := SecretKey{name, key}
	if !slices.Contains(r.secrets, used) {
		if len(r.secrets) == most {
			return value{}, fmt.Errorf("a template may use %d secrets", most)
		}
		r.secrets = append(r.secrets, used)
	}
	if r.options.Secret == nil {
		return value{text: "[secret " + name + "/" + key + "]", secret: true}, nil
	}
	return value{text: r.options.Secret(used), secret: true}, nil
}

func (r *runner) quote(given any) (value, error) {
	v, err := valueOf(given)
	if err == nil {
		err = r.build(len(v.text))
	}
	return value{text: v.written(), secret: v.secret, quoted: true}, err
}

// encoder makes a function that also takes secrets. It names itself in a mask, and leaves that readable.
func (r *runner) encoder(name string, encode func(string) string) func(any) (any, error) {
	return func(given any) (any, error) {
		v, err := valueOf(given)
		if err != nil {
			return nil, err
		}
		encoded := value{secret: v.secret}
		if v.secret && r.options.Secret == nil {
			encoded.text = "[" + name + " " + v.written() + "]"
		} else {
			encoded.text = encode(v.written())
		}
		return encoded.result(), r.build(len(encoded.text))
	}
}

func (r *runner) editor(edit func(string) string) func(string) (string, error) {
	return func(text string) (string, error) {
		text = edit(text)
		return text, r.build(len(text))
	}
}

func (r *runner) replace(old, with, text string) (string, error) {
	if err := r.build(len(text) + strings.Count(text, old)*len(with)); err != nil {
		return "", err
	}
	return strings.ReplaceAll(text, old, with), nil
}

func (r *runner) split(separator, text string) ([]string, error) {
	const itemSize = 16
	if err := r.build(len(text) + strings.Count(text, separator)*itemSize); err != nil || text == "" {
		return nil, err
	}
	return strings.Split(text, separator), nil
}

func (r *runner) join(separator string, items []string) (string, error) {
	size := len(items) * (len(separator) + 1)
	for _, item := range items {
		size += len(item)
	}
	if err := r.build(size); err != nil {
		return "", err
	}
	return strings.Join(items, separator), nil
}

var (
	verb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]?`)
	// boundedVerb has a short width and precision, and takes the next argument.
	boundedVerb = regexp.MustCompile(`^%[-+# 0]?\d{0,2}(\.\d{1,2})?[a-zA-Z]$`)
)

// printf refuses what fmt would write into the text as an error.
func (r *runner) printf(format string, args ...any) (any, error) {
	if format == "%q" && len(args) == 1 {
		return r.quote(args[0])
	}
	var result value
	failure := r.build(len(format))
	if failure != nil {
		return nil, failure
	}
	result.text = verb.ReplaceAllStringFunc(format, func(verb string) (text string) {
		switch {
		case verb == "%%":
			return "%"
		case failure != nil:
		case len(args) == 0:
			failure = errors.New("the format has more verbs than there are values")
		default:
			var v value
			if v, failure = formatted(verb, args[0]); failure == nil {
				failure = r.build(len(v.text))
			}
			args, result.secret, text = args[1:], result.secret || v.secret, v.text
		}
		return text
	})
	if failure == nil && len(args) > 0 {
		failure = errors.New("there are more values than the format has verbs")
	}
	return result.result(), failure
}

func formatted(verb string, arg any) (value, error) {
	v, err := valueOf(arg)
	switch {
	case err != nil:
		return v, err
	case verb == "%s", verb == "%v":
		return value{text: v.written(), secret: v.secret}, nil
	case v.secret, v.quoted:
		return v, errors.New("a secret or quoted text takes only %s")
	case !boundedVerb.MatchString(verb):
		return v, errors.New("a verb may have one flag, and a width and a precision of two digits")
	}
	text := fmt.Sprintf(verb, reflect.Indirect(reflect.ValueOf(arg)))
	if strings.HasPrefix(text, "%!") && !strings.HasPrefix(v.text, "%!") {
		return v, fmt.Errorf("%s does not suit the value; int makes a number of text", verb)
	}
	return value{text: text}, nil
}

func wholeNumber(text string) (int, error) {
	const longest = len("-9223372036854775808")
	if len(text) <= longest {
		if n, err := strconv.Atoi(text); err == nil {
			return n, nil
		}
	}
	return 0, errors.New("the value is not a whole number")
}

func boolean(text string) (bool, error) {
	if text != "true" && text != "false" {
		return false, errors.New("the value is neither true nor false")
	}
	return text == "true", nil
}

func hasKey(in any, key string) (bool, error) {
	v := reflect.ValueOf(in)
	if v.Kind() != reflect.Map {
		return false, errors.New("expected a map, such as .Vars, and then a key")
	}
	return v.MapIndex(reflect.ValueOf(key)).IsValid(), nil
}

func index(in any, keys ...any) (any, error) {
	for _, key := range keys {
		var found reflect.Value
		name, isName := key.(string)
		i, isNumber := key.(int)
		switch v := reflect.ValueOf(in); {
		case v.Kind() == reflect.Map && isName:
			if found = v.MapIndex(reflect.ValueOf(name)); !found.IsValid() {
				return nil, fmt.Errorf("there is no %q", name)
			}
		case v.Kind() == reflect.Slice && isNumber:
			if i < 0 || i >= v.Len() {
				return nil, fmt.Errorf("the list has no item %d", i)
			}
			found = v.Index(i)
		default:
			return nil, errors.New("expected a map and a key, or a list and a number")
		}
		in = found.Interface()
	}
	return in, nil
}

func shellQuoted(text string) string {
	if isSimple(text) && !strings.ContainsAny(text, " =") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// doubleQuoted reads the same in JSON, YAML 1.1 and YAML 1.2. It leaves bytes that are not UTF-8
// as they are, for the output to be refused.
func doubleQuoted(text string) string {
	quoted := append(make([]byte, 0, len(text)+2), '"')
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"', r == '\\':
			quoted = append(quoted, '\\', byte(r))
		case r == '\n':
			quoted = append(quoted, `\n`...)
		case isControl(r):
			quoted = fmt.Appendf(quoted, `\u%04x`, r)
		default:
			quoted = append(quoted, text[:size]...)
		}
		text = text[size:]
	}
	return string(append(quoted, '"'))
}

// isControl includes all that YAML takes for a line break, or allows only as an escape.
func isControl(r rune) bool {
	return r < ' ' || r >= 0x7f && r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfeff || r == 0xfffe || r == 0xffff
}
