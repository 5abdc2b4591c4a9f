package yamldoc

import (
	"bytes"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/textfile"
)

const (
	oddSpaces        = "\u00a0\u2007\u202f\u200b\u3000"
	oddSpaceAdvice   = "this line has a non-breaking or invisible space; retype it with ordinary spaces"
	smartQuotes      = "“”„‘’"
	smartQuoteAdvice = `this line has curly quotes; use straight ones (")`
)

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// explain turns the decoder's error into the right line and something to do about it.
func explain(text []byte, decoder *yaml.Decoder, err error) *Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause := parts[2]
	// For an open quote or key, its start is the better line.
	if !strings.Contains(cause, "end of stream") && !strings.Contains(cause, "expected ':'") {
		line = max(line, stoppedAt(text, decoder))
	}
	line = max(1, min(line, textfile.LineAt(text, max(len(text)-1, 0))))
	switch {
	case strings.HasPrefix(cause, "unknown anchor"): // its name may be a password
		return &Problem{line, "a value that starts with * is an alias, and this one has no anchor; put it in quotes"}
	case strings.HasSuffix(cause, "alphabetic or numeric character"): // after the sign of an alias or anchor
		return &Problem{line, "a value that starts with * or &, such as a schedule or a pattern, must be in quotes"}
	case strings.HasPrefix(cause, "exceeded max depth"):
		return &Problem{line, tooDeep}
	}
	// The parser may notice a line late.
	for _, suspect := range []int{line, line - 1, line - 2} {
		if advice := adviceFor(lineText(text, suspect)); advice != "" {
			return &Problem{suspect, advice}
		}
	}
	switch {
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "expected '-'"):
		cause += "; check the indentation and the quotes"
	case strings.Contains(cause, "mapping values are not allowed"):
		cause += `; check the indentation, the space after each colon, and that a value with ": " is in quotes`
	case strings.Contains(cause, "cannot start any token"):
		cause += "; put a value that starts with @, ` or % in quotes"
	case strings.Contains(cause, "end of stream"), strings.Contains(cause, "document indicator"):
		cause += "; a quote is not closed"
	}
	return &Problem{line, "not valid YAML: " + cause}
}

// strayText notices a comment or title before compact JSON. YAML takes both for one long word,
// and the file would seem to declare nothing.
func strayText(root *yaml.Node) *Problem {
	if root.Kind != yaml.ScalarNode || root.Style != 0 || !strings.Contains(root.Value, `{"`) {
		return nil
	}
	return &Problem{root.Line, "there is text before the JSON, which has no comments; remove it"}
}

// stoppedAt returns the line on which a decoder gave up. Its message names the start of the
// enclosing block, or no line, and the library exports nothing better. Should its fields change,
// this finds no line and the tests say so.
func stoppedAt(text []byte, decoder *yaml.Decoder) int {
	field := func(names ...string) int {
		v := reflect.ValueOf(decoder)
		for _, name := range names {
			if v = reflect.Indirect(v); v.Kind() == reflect.Struct {
				v = v.FieldByName(name)
			}
		}
		if !v.CanInt() {
			return 0
		}
		return int(v.Int())
	}
	// A character that YAML forbids has only an offset, and an unknown anchor only its event.
	return max(
		field("parser", "parser", "problem_mark", "line")+1,
		textfile.LineAt(text, min(field("parser", "parser", "problem_offset"), len(text))),
		field("parser", "event", "start_mark", "line")+1,
	)
}

func lineText(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}

func adviceFor(line string) string {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " -"), "\t"):
		return "this line is indented with a tab; YAML needs spaces"
	case strings.HasPrefix(strings.TrimSpace(line), "#"):
		return ""
	case strings.HasPrefix(line, "```"):
		return "this is a Markdown code fence; remove it"
	case strings.HasPrefix(strings.TrimSpace(line), "//"):
		return "JSON has no comments, and in YAML they start with #"
	case strings.ContainsAny(line, oddSpaces):
		return oddSpaceAdvice
	case strings.ContainsAny(line, smartQuotes):
		return smartQuoteAdvice
	case strings.Contains(line, "{{"), strings.Contains(line, "{%"):
		return "this looks like a template; render it first"
	}
	return ""
}
