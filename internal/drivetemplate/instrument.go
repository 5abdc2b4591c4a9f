package drivetemplate

import (
	"slices"
	"strconv"
	"text/template/parse"
	"unicode"
)

// These functions are added after parsing, so an author cannot call them.
const (
	printFunction = "_print"
	setFunction   = "_set"
	rangeFunction = "_range"
	enterFunction = "_enter"
)

// callSteps is the least that a call of a template costs, which keeps recursion shallow.
const callSteps = 20

// instrument has each value that a tree prints make a hole, and each loop and call pay before it runs.
// text/template has no limits of its own, and cannot be stopped from outside.
func (t *Template) instrument(tree *parse.Tree) {
	root := tree.Root
	enter := &parse.PipeNode{NodeType: parse.NodePipe, Pos: root.Pos}
	pipeInto(enter, enterFunction, callSteps+t.visit(root))
	root.Nodes = slices.Insert(root.Nodes, 0, parse.Node(&parse.ActionNode{NodeType: parse.NodeAction, Pos: root.Pos, Pipe: enter}))
}

// visit instruments a node, and returns the steps that running it once can take.
func (t *Template) visit(node parse.Node) int {
	steps := 1
	switch n := node.(type) {
	case *parse.ListNode:
		if n != nil {
			steps += t.visitEach(n.Nodes...)
		}
	case *parse.TextNode:
		if len(n.Text) > 0 {
			t.starts[&n.Text[0]] = int(n.Pos)
		}
	case *parse.ActionNode:
		if steps += t.visit(n.Pipe); len(n.Pipe.Decl) == 0 && !isLiteral(n.Pipe) {
			demandFields(n.Pipe)
			pipeInto(n.Pipe, printFunction)
		}
	case *parse.PipeNode:
		if n != nil {
			for _, command := range n.Cmds {
				steps += t.visitEach(command.Args...)
			}
		}
	case *parse.ChainNode:
		steps += t.visit(n.Node)
	case *parse.TemplateNode:
		steps += t.visit(n.Pipe)
	case *parse.IfNode:
		steps += t.visitEach(n.Pipe, n.List, n.ElseList)
	case *parse.WithNode:
		steps += t.visitEach(n.Pipe, n.List, n.ElseList)
	case *parse.RangeNode:
		steps += t.visitEach(n.Pipe, n.ElseList)
		pipeInto(n.Pipe, rangeFunction, t.visit(n.List))
	}
	return steps
}

func (t *Template) visitEach(nodes ...parse.Node) (steps int) {
	for _, node := range nodes {
		steps += t.visit(node)
	}
	return steps
}

// isLiteral finds {{ "{{" }} and the like, which are the author's own text.
func isLiteral(pipe *parse.PipeNode) bool {
	return len(pipe.Cmds) == 1 && len(pipe.Cmds[0].Args) == 1 && pipe.Cmds[0].Args[0].Type() == parse.NodeString
}

// tests are the functions that may be given what is not set, as in {{ or .Gateway "none" }}.
var tests = []string{"and", "or", "not", "eq", "ne", "lt", "le", "gt", "ge", "len"}

// demandFields refuses to print a field of the network that is not set, which would be empty text.
func demandFields(pipe *parse.PipeNode) {
	for i, command := range pipe.Cmds {
		if function, is := command.Args[0].(*parse.IdentifierNode); is && slices.Contains(tests, function.Ident) {
			continue
		}
		for j, arg := range command.Args {
			isCalled := j == 0 && (i > 0 || len(command.Args) > 1)
			if inner, is := arg.(*parse.PipeNode); is {
				demandFields(inner)
			} else if !isCalled && namesField(arg) {
				alone := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: arg.Position(), Args: []parse.Node{arg}}
				demanded := &parse.PipeNode{NodeType: parse.NodePipe, Pos: arg.Position(), Cmds: []*parse.CommandNode{alone}}
				pipeInto(demanded, setFunction)
				command.Args[j] = demanded
			}
		}
	}
}

// namesField leaves out variables and labels, which may be set to be empty.
func namesField(node parse.Node) bool {
	var names []string
	switch n := node.(type) {
	case *parse.FieldNode:
		names = n.Ident
	case *parse.VariableNode:
		names = n.Ident[1:]
	case *parse.ChainNode:
		names = n.Field
	}
	return len(names) > 0 && unicode.IsUpper(rune(names[len(names)-1][0])) && !slices.Contains(names, "Vars") && !slices.Contains(names, "Labels")
}

func pipeInto(pipe *parse.PipeNode, function string, numbers ...int) {
	command := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pipe.Pos, Args: []parse.Node{parse.NewIdentifier(function).SetPos(pipe.Pos)}}
	for _, n := range numbers {
		command.Args = append(command.Args, &parse.NumberNode{NodeType: parse.NodeNumber, Pos: pipe.Pos, IsInt: true, Int64: int64(n), Text: strconv.Itoa(n)})
	}
	pipe.Cmds = append(pipe.Cmds, command)
}
