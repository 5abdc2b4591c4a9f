package demo

import (
	"fmt"
	"io"
	"strings"

	"github.com/metalsync/metalsync/internal/render"
)

const (
	// widest keeps the narration readable in a wide terminal or a pipe.
	widest    = 100
	narrowest = 40
	indent    = "    "
)

// Renditions of the terminal.
const (
	cyan     = "36"
	boldCyan = "1;36"
)

// narrator keeps the telling apart from the agent's own output, which is indented.
type narrator struct {
	out   io.Writer
	width int
	// style is for the agent's output.
	style render.Style
	// quoted is set while the last thing written is output.
	quoted bool
}

func newNarrator(out io.Writer, style render.Style) *narrator {
	width := widest
	if style.Width > 0 {
		width = min(max(style.Width, narrowest), widest)
	}
	return &narrator{out: out, width: width, style: render.Style{Colour: style.Colour, Width: width - len(indent)}}
}

func (n *narrator) paint(rendition, text string) string {
	if !n.style.Colour {
		return text
	}
	return "\x1b[" + rendition + "m" + text + "\x1b[0m"
}

func (n *narrator) heading(title string) {
	n.quoted = false
	fmt.Fprintf(n.out, "\n%s\n", n.paint(boldCyan, title))
}

func (n *narrator) say(text string) {
	if n.quoted {
		fmt.Fprintln(n.out)
	}
	n.quoted = false
	n.wrap("", text)
}

// wrap writes text after a prefix, with a hanging indent.
func (n *narrator) wrap(prefix, text string) {
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(prefix)+len(line)+len(word) >= n.width {
			fmt.Fprintln(n.out, prefix+line)
			prefix = strings.Repeat(" ", len(prefix))
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	fmt.Fprintln(n.out, prefix+line)
}

func (n *narrator) command(line string) { fmt.Fprintln(n.out, "  "+n.paint(cyan, "$ "+line)) }

// quote writes output without its blank lines.
func (n *narrator) quote(output string) {
	n.quoted = true
	for line := range strings.SplitSeq(output, "\n") {
		if line != "" {
			fmt.Fprintln(n.out, indent+line)
		}
	}
}
