package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// syntax is a set of forms that are honest text, unless a tool that replaces them applies the file.
type syntax uint8

const (
	dollars syntax = 1 << iota // ${NAME}, and the $$ that Flux turns into one dollar sign
	braces                     // {{ .Name }}
)

// placeholder is a value of a spec that is not, or may not be, what is meant.
type placeholder struct {
	field string
	line  int
	// what says why it is none. If that is empty, forms decide.
	what  string
	forms syntax
}

// judge looks at the values of one document.
type judge struct{ root *yaml.Node }

func (j judge) mark(key string) string {
	return cmp.Or(yamldoc.Scalar(j.root, "metadata", "annotations", key), yamldoc.Scalar(j.root, "metadata", "labels", key))
}

const noSubstitution = "kustomize.toolkit.fluxcd.io/substitute"

func (j judge) forms(text string) (forms syntax) {
	if (strings.Contains(text, "${") || strings.Contains(text, "$$")) && j.mark(noSubstitution) != "disabled" {
		forms |= dollars
	}
	if strings.Contains(text, "{{") {
		forms |= braces
	}
	return forms
}

var inAngles = regexp.MustCompile(`<[^<>\n]+>`)

// forVault knows that argocd-vault-plugin fills in any <word> of a document that names a path.
func (j judge) forVault(text string) string {
	if strings.Contains(text, "<") && j.mark("avp.kubernetes.io/path") != "" && inAngles.MatchString(text) {
		return "has a placeholder for argocd-vault-plugin"
	}
	return ""
}

// proseFields reach no machine, and textFields may hold a command line or a password.
var (
	proseFields = []string{"description", "reason", "hold", "retry", "reboot", "reinspect", "consumerRef", "taints"}
	textFields  = []string{"bios", "settings", "ironic", "deploySteps", "vars"}
)

// placeholders notes the suspect values of a spec. Whether some are honest depends on other files.
func (r *reader) placeholders(root *yaml.Node) {
	j := judge{root}
	for key, value := range yamldoc.Entries(yamldoc.Find(root, "spec")) {
		if slices.Contains(proseFields, key.Value) {
			continue
		}
		test := standin.Name
		if slices.Contains(textFields, key.Value) {
			test = standin.Value
		}
		search(value, func(n *yaml.Node) bool {
			if n.Value == "" {
				return false
			}
			if key.Value == "vars" && strings.HasPrefix(n.Value, "{{") {
				// It may be meant for a program on the machine.
				r.report(Warning, n.Line, "spec.vars: a value looks like a template, and is used as it is")
			} else if what, forms := cmp.Or(test(n.Value), j.forVault(n.Value)), j.forms(n.Value); what != "" || forms != 0 {
				r.current.placeholders = append(r.current.placeholders, placeholder{key.Value, n.Line, what, forms})
			}
			return false
		})
	}
}

func wouldChange(filler string) string {
	return "has text that " + filler + " would replace, which metalsync does not do"
}

func (c *checker) placeholders() {
	for _, l := range c.layers {
		for _, p := range l.placeholders {
			what := p.what
			if filler := c.res.appliers.filler(l.file, l.renderedBy, p.forms); filler != "" {
				what = wouldChange(filler)
			}
			if what != "" {
				c.Errors = append(c.Errors, c.res.report(l.problem(Error, p.line, fmt.Sprintf("spec.%s: a value %s; write the value itself", p.field, what))))
			}
		}
	}
}
