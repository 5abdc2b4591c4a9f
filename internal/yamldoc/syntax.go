package yamldoc

import (
	"bytes"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	oddSpaces        = "\u00a0\u2007\u202f\u200b\u3000"
	oddSpaceAdvice   = "this line has a non-breaking or invisible space; retype it with ordinary spaces"
	smartQuotes      = "“”„‘’"
	smartQuoteAdvice = `this line has curly quotes; use straight ones (")`
)

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

func splitError(err error) (line int, cause string) {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	return max(line, 1), parts[2]
}

// explain turns the parser's error into the right line and something to do about it.
func explain(text []byte, err error) *Problem {
	line, cause := splitError(err)
	line = locate(text, line, cause)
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

// locate finds the first line that brings the error about. The parser names the start of the
// enclosing block, or no line at all. The search is skipped where it would be slow.
func locate(text []byte, reported int, cause string) int {
	const maxSearched = 1 << 20
	// Only the document with the error is searched: its first line, its offset, and where its lines end.
	first, start := 1, 0
	var ends []int
	number, offset := 0, 0
	for line := range bytes.Lines(text) {
		number++
		if number <= reported && bytes.HasPrefix(line, []byte("---")) && !strings.Contains(cause, "document indicator") {
			first, start, ends = number, offset, ends[:0]
		}
		offset += len(line)
		if offset-start <= maxSearched {
			ends = append(ends, offset)
		}
	}
	if strings.Contains(cause, "end of stream") || strings.Contains(cause, "expected ':'") {
		return min(reported, max(number, 1)) // the start of the open quote or key is the better line
	}
	found := sort.Search(len(ends), func(i int) bool {
		for _, err := range documents(text[start:ends[i]]) {
			if err != nil {
				return strings.HasSuffix(err.Error(), cause)
			}
		}
		return false
	})
	if found == len(ends) {
		return reported
	}
	return first + found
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
