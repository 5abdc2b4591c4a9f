package review

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

const (
	commandWord = "/metalsync"
	// maxCommandComment is in bytes. Anyone can comment, and some Markdown is slow to parse.
	maxCommandComment = 16 << 10
)

var quotationFence = regexp.MustCompile(`(?m)^ *>>>`)

func mayCommand(body string) bool {
	return len(body) <= maxCommandComment && strings.Contains(body, commandWord)
}

// commandsIn returns the words that follow commandWord on each line that starts with it, and that a
// reader would take for the commenter's own words: not in a quotation, a list or code.
func commandsIn(body string) (commands [][]string) {
	if !mayCommand(body) {
		return nil
	}
	source := []byte(strings.ReplaceAll(body, "\r\n", "\n"))
	// Markdown does not know where GitLab's ">>>" ends a quotation, nor where HTML ends one.
	if fence := quotationFence.FindIndex(source); fence != nil {
		source = source[:fence[0]]
	}
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.HTMLBlock, *ast.RawHTML:
			return ast.WalkStop, nil
		case *ast.Text:
			if words := lineAt(node, source); entering && len(words) > 0 && words[0] == commandWord {
				commands = append(commands, words[1:])
			}
		}
		return ast.WalkContinue, nil
	})
	return commands
}

// lineAt returns the words of the line that some plain text begins, in a paragraph of the top level.
func lineAt(plain *ast.Text, source []byte) []string {
	paragraph := plain.Parent()
	if paragraph.Kind() != ast.KindParagraph || paragraph.Parent().Kind() != ast.KindDocument || plain.Segment.IsEmpty() {
		return nil
	}
	start := plain.Segment.Start
	if start > 0 && source[start-1] != '\n' {
		return nil
	}
	line, _, _ := bytes.Cut(source[start:], []byte("\n"))
	return strings.Fields(string(line))
}
