package yamldoc

import (
	"bytes"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"
)

// pieceSize is how much YAML is parsed at once, where it can be cut.
const pieceSize = 64 << 10

// unseen is what the parser takes for the end of a line, or passes over at the start of a piece.
var unseen = []string{"\r", "\u0085", "\u2028", "\u2029", "\ufeff"}

// cutter has the parser read YAML in pieces, since the library can only build a whole document's
// tree. It cuts between the entries of a block, which it finds by their indentation. A cut inside
// quotes or brackets, or between an anchor and its alias, leaves a piece that does not parse, and
// the cutter gives up.
type cutter struct {
	size    int
	aliases *expander
	yield   func(*yaml.Node) bool
}

func yamlTokens(text []byte, size int) tokens {
	return func(yield func(*yaml.Node) bool) {
		if slices.ContainsFunc(unseen, func(s string) bool { return bytes.Contains(text, []byte(s)) }) {
			return
		}
		c := cutter{size, newExpander(len(text)), yield}
		// The copy is for entry, which writes in it.
		for document := range cutBefore(bytes.Clone(text), isMarker) {
			if !c.document(document) {
				return
			}
		}
		yield(nil)
	}
}

func (c *cutter) document(text []byte) bool {
	if first, rest, _ := bytes.Cut(text, []byte("\n")); isMarker(first) {
		if !bytes.HasPrefix(first, []byte("---")) || !isBlank(first[3:]) || bytes.HasPrefix(first, []byte("---#")) {
			return false
		}
		text = rest
	}
	if firstLine(text) == nil {
		return c.piece(text, 0, 1)
	}
	return c.block(text, 1)
}

// block yields a mapping or a list in block style.
func (c *cutter) block(text []byte, depth int) bool {
	base, isList := indent(firstLine(text)), isItem(firstLine(text))
	kind, tag := yaml.MappingNode, "!!map"
	if isList {
		kind, tag = yaml.SequenceNode, "!!seq"
	}
	if !c.yield(&yaml.Node{Kind: kind, Tag: tag}) {
		return false
	}
	// A list may stand as far left as its key.
	startsEntry := func(line []byte) bool {
		return !isBlank(line) && (indent(line) < base || indent(line) == base && (isList || !isItem(line)))
	}
	waiting := 0
	for entry := range cutBefore(text, startsEntry) {
		line := firstLine(entry)
		switch {
		case line != nil && indent(line) != base:
			return false
		case waiting+len(entry) <= c.size:
			waiting += len(entry)
		case c.piece(text[:waiting], kind, depth) && c.entry(entry, kind, depth):
			text, waiting = text[waiting+len(entry):], 0
		default:
			return false
		}
	}
	return c.piece(text, kind, depth) && c.yield(nil)
}

// entry yields one item, or one key with its value, and cuts further if that is large and a block.
func (c *cutter) entry(text []byte, kind yaml.Kind, depth int) bool {
	head, rest, _ := bytes.Cut(text, []byte("\n"))
	switch {
	case len(text) <= c.size:
	case kind == yaml.SequenceNode && isItem(head) && mayBeBlock(text[indent(head)+1:]):
		text[indent(head)] = ' '
		return c.block(text, depth+1)
	case kind == yaml.MappingNode && bytes.HasSuffix(head, []byte(":")) && mayBeBlock(rest):
		pair := c.parse(head, kind, depth)
		if len(pair) == 2 && pair[0].Kind == yaml.ScalarNode && IsNull(pair[1]) && pair[1].Value == "" && !bytes.ContainsAny(head, "?&!#") {
			return c.tree(pair[0]) && c.block(rest, depth+1)
		}
	}
	return c.piece(text, kind, depth)
}

func (c *cutter) piece(text []byte, kind yaml.Kind, depth int) bool {
	if firstLine(text) == nil {
		var nothing yaml.Node
		return yaml.Unmarshal(text, &nothing) == nil
	}
	content := c.parse(text, kind, depth)
	return content != nil && c.trees(content)
}

// parse returns what some entries of a block hold, or nil if they cannot stand alone.
func (c *cutter) parse(text []byte, kind yaml.Kind, depth int) (content []*yaml.Node) {
	// To clear the map would cost what its largest piece did, for every piece.
	defer func() { c.aliases.anchored = map[*yaml.Node]extent{} }()
	for document, err := range Documents(yaml.NewDecoder(bytes.NewReader(text))) {
		if err != nil || content != nil {
			return nil
		}
		root := document.Content[0]
		// What a merge key adds depends on the other pieces.
		if root.Kind != kind || root.Style != 0 || root.Anchor != "" || Find(root, "<<") != nil {
			return nil
		}
		if _, _, problem := c.aliases.expand(root, depth); problem != nil {
			return nil
		}
		content = root.Content
	}
	return content
}

func (c *cutter) tree(node *yaml.Node) bool {
	start := *node
	start.Content = nil
	return c.yield(&start) && (node.Kind == yaml.ScalarNode || c.trees(node.Content) && c.yield(nil))
}

func (c *cutter) trees(nodes []*yaml.Node) bool {
	return !slices.ContainsFunc(nodes, func(node *yaml.Node) bool { return !c.tree(node) })
}

// cutBefore yields all of a text, cut before each line that starts something.
func cutBefore(text []byte, starts func(line []byte) bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		from, to := 0, 0
		for line := range bytes.Lines(text) {
			if to > 0 && starts(line) {
				if !yield(text[from:to]) {
					return
				}
				from = to
			}
			to += len(line)
		}
		yield(text[from:])
	}
}

func firstLine(text []byte) []byte {
	for line := range bytes.Lines(text) {
		if !isBlank(line) {
			return line
		}
	}
	return nil
}

func mayBeBlock(text []byte) bool {
	line := bytes.Trim(firstLine(text), " \n")
	hasKey := bytes.Contains(line, []byte(": ")) || bytes.HasSuffix(line, []byte(":"))
	return isItem(line) || hasKey && !bytes.ContainsAny(line[:1], "[{|>&!*")
}

func indent(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

func isBlank(line []byte) bool {
	line = bytes.TrimLeft(line, " \n")
	return len(line) == 0 || line[0] == '#'
}

func isItem(line []byte) bool {
	rest, dash := bytes.CutPrefix(line[indent(line):], []byte("-"))
	return dash && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\n')
}

// isMarker finds each line that may start or end a document, or be a directive.
func isMarker(line []byte) bool {
	return bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("...")) || bytes.HasPrefix(line, []byte("%"))
}
