package drivetemplate

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// style is the kind of place in which holes stand.
type style int

const (
	plain style = iota
	singleQuoted
	// alwaysQuoted is a string in double quotes.
	alwaysQuoted
	jsonValue
	literalBlock
	foldedBlock
	comment
	script
	// unknown is text whose structure cannot be read, such as a MIME archive or Jinja.
	unknown
)

// slot is a stretch of the outline that is written anew: a whole scalar, or else one hole.
type slot struct {
	style      style
	start, end int
	// first is the index of its first hole, and offset is where that is.
	first, offset int
	// written and meant are the text around its holes, as in the outline and as a parser reads it.
	written, meant []string
	key, inFlow    bool
	// indent is that of a block's lines.
	indent int
}

// fault is an error at a place in the outline.
type fault struct {
	offset  int
	message string
	ofText  bool
}

// layout is the structure of an outline. It does not change once it is made.
type layout struct {
	outline, digest string
	holes           int
	mapping, jinja  bool
	valueIsKey      bool
	slots           []slot
	fault           *fault
	// offsets says where each hole starts.
	offsets []int
}

// These are the starts by which cloud-init tells kinds of user data apart.
var (
	cloudConfig = regexp.MustCompile(`^\s*(?i:#cloud-config)`)
	cloudList   = regexp.MustCompile(`^\s*(?i:#cloud-config-(archive|jsonp))`)
	program     = regexp.MustCompile(`^\s*(?i:#!|#cloud-boothook|#ps1)`)
	archive     = regexp.MustCompile(`^\s*(?i:content-type:|mime-version:|from )`)
	jinja       = regexp.MustCompile(`^\s*(?i:##\s*template:\s*jinja)`)
)

func newLayout(outline string, holes int, mapping bool) *layout {
	l := &layout{outline: outline, digest: Digest(outline), holes: holes, mapping: mapping}
	if l.fault = l.read(); l.fault != nil {
		l.fault.ofText = true
	}
	slices.SortFunc(l.slots, func(a, b slot) int { return cmp.Compare(a.start, b.start) })
	l.valueIsKey = slices.ContainsFunc(l.slots, func(s slot) bool { return s.key })
	return l
}

func (l *layout) read() *fault {
	if strings.Count(l.outline, mark) != l.holes {
		return &fault{message: "the text " + mark + " is reserved"}
	}
	for from := 0; len(l.offsets) < l.holes; from += len(mark) {
		from += strings.Index(l.outline[from:], mark)
		l.offsets = append(l.offsets, from)
	}
	text := l.outline
	isObject := strings.HasPrefix(strings.TrimSpace(text), "{")
	switch {
	case isObject && json.Valid([]byte(withoutBareHoles(text))):
		l.readJSON()
		return checkDocument(withoutBareHoles(text), l.mapping)
	case l.mapping, cloudConfig.MatchString(text):
		if problem := checkDocument(text, l.mapping); problem != nil {
			return problem
		}
		return l.readYAML()
	case isObject:
		return jsonFault(text)
	case program.MatchString(text):
		l.placeRest(script)
	case !archive.MatchString(text) && !jinja.MatchString(text) && holdsMappings(text):
		return l.readYAML()
	default:
		l.jinja = jinja.MatchString(text)
		l.placeRest(unknown)
	}
	return nil
}

// placeRest gives each hole that has no slot one of its own.
func (l *layout) placeRest(s style) {
	placed := make([]bool, l.holes)
	for _, slot := range l.slots {
		for i := range len(slot.meant) - 1 {
			placed[slot.first+i] = true
		}
	}
	for i, offset := range l.offsets {
		if !placed[i] {
			l.slots = append(l.slots, slot{style: s, start: offset, end: offset + len(hole(i)), first: i, offset: offset, meant: []string{"", ""}})
		}
	}
}

// place adds a slot whose text a parser reads as meant. It reports whether both have the same holes.
func (l *layout) place(s slot, meant string) bool {
	written := l.outline[s.start:s.end]
	s.first, _ = slices.BinarySearch(l.offsets, s.start)
	holes := strings.Count(written, mark)
	for i := range holes {
		before, after, _ := strings.Cut(written, hole(s.first+i))
		s.written, written = append(s.written, before), after
		before, after, found := strings.Cut(meant, hole(s.first+i))
		if s.meant, meant = append(s.meant, before), after; !found {
			return false
		}
	}
	if holes > 0 {
		s.offset, s.written, s.meant = l.offsets[s.first], append(s.written, written), append(s.meant, meant)
		l.slots = append(l.slots, s)
	}
	return holes > 0
}

var (
	jsonToken = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|` + mark + `\d+Q`)
	jsonColon = regexp.MustCompile(`^\s*:`)
)

func withoutBareHoles(outline string) string {
	return jsonToken.ReplaceAllStringFunc(outline, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return `"` + token + `"`
	})
}

func (l *layout) readJSON() {
	for _, span := range jsonToken.FindAllStringIndex(l.outline, -1) {
		s, meant := slot{style: jsonValue, start: span[0], end: span[1], key: jsonColon.MatchString(l.outline[span[1]:])}, l.outline[span[0]:span[1]]
		if meant[0] == '"' {
			// The whole document is valid.
			_ = json.Unmarshal([]byte(meant), &meant)
			s.style = alwaysQuoted
		}
		l.place(s, meant)
	}
}

func jsonFault(outline string) *fault {
	text := withoutBareHoles(outline)
	problem := &fault{message: "the output starts with {, and is not JSON"}
	//nolint:errorlint // Unmarshal does not wrap it.
	if syntax, ok := json.Unmarshal([]byte(text), new(json.RawMessage)).(*json.SyntaxError); ok {
		problem.offset = startOfLine(outline, 1+strings.Count(text[:syntax.Offset], "\n"))
	}
	return problem
}

func startOfLine(text string, number int) (offset int) {
	for line := range strings.Lines(text) {
		if number--; number <= 0 {
			break
		}
		offset += len(line)
	}
	return offset
}

var anyHole = regexp.MustCompile(mark + `\d+Q`)

// checkDocument demands YAML or JSON with no key twice, of the form that its reader takes.
func checkDocument(text string, mapping bool) *fault {
	roots, problem := yamldoc.Parse([]byte(text))
	single := mapping || cloudConfig.MatchString(text)
	switch {
	case problem != nil, len(roots) == 0:
	case single && len(roots) > 1:
		problem = &yamldoc.Problem{Line: roots[1].Line, Message: "a second document starts here"}
	case mapping:
		if problems := yamldoc.Decode(roots[0], new(map[string]any)); len(problems) > 0 {
			problem = &problems[0]
		}
	case single && roots[0].Kind != yaml.MappingNode && !cloudList.MatchString(text):
		problem = &yamldoc.Problem{Line: roots[0].Line, Message: `expected "key: value" fields; a value cannot bring its own`}
	default:
		problem = repeatedKey(roots...)
	}
	if problem == nil {
		return nil
	}
	return &fault{offset: startOfLine(text, problem.Line), message: "the output does not parse: " + anyHole.ReplaceAllString(problem.Message, "VALUE")}
}

// repeatedKey matters because cloud-init would take the last without a word.
func repeatedKey(nodes ...*yaml.Node) *yamldoc.Problem {
	for _, node := range nodes {
		seen := map[string]bool{}
		for key := range yamldoc.Entries(node) {
			if seen[key.Value] && key.Kind == yaml.ScalarNode {
				return &yamldoc.Problem{Line: key.Line, Message: "the key " + doubleQuoted(key.Value[:min(len(key.Value), 100)]) + " is given twice"}
			}
			seen[key.Value] = true
		}
		if problem := repeatedKey(node.Content...); problem != nil {
			return problem
		}
	}
	return nil
}

// holdsMappings finds YAML that does not say what it is, such as Talos's.
func holdsMappings(text string) bool {
	roots, _ := yamldoc.Parse([]byte(text))
	return len(roots) > 0 && !slices.ContainsFunc(roots, func(root *yaml.Node) bool { return root.Kind != yaml.MappingNode })
}
