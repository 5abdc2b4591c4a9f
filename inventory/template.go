package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/drivetemplate"
	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

const kindTemplate = "Template"

// Template is a document from which hosts make a part of their config drives.
type Template struct {
	Name, File string
	// firstLine is where the text starts, and inLines is set if its lines are the file's.
	firstLine int
	inLines   bool
	// render is a function so that a deep comparison of two hosts stops here, short of what renderings share.
	render func(drivetemplate.Data, drivetemplate.Options) (drivetemplate.Output, *drivetemplate.Error)
}

// lineOf turns a line of the text into one of the file.
func (t *Template) lineOf(problem *drivetemplate.Error) int {
	if t.inLines {
		return t.firstLine + problem.Line - 1
	}
	return t.firstLine
}

type templateSpec struct {
	Text string `json:"text"`
}

// declaredTemplate has no render if its document has errors.
type declaredTemplate struct {
	Template
	document *layer
}

// isOthersTemplate tells OpenShift's, which once had the apiVersion v1, from one of ours that is mistyped.
func isOthersTemplate(root *yaml.Node, group, kind string) bool {
	return kind == kindTemplate && !strings.EqualFold(group, "metalsync") && yamldoc.Find(root, "spec", "text") == nil
}

func (r *reader) template(root, node *yaml.Node) {
	var spec templateSpec
	r.decode(node, &spec, "spec")
	t := &declaredTemplate{Template{Name: r.current.name, File: r.file, firstLine: yamldoc.Line(root, "spec", "text")}, r.current}
	r.declared.templates = append(r.declared.templates, t)
	if text := yamldoc.Find(node, "text"); text != nil && text.Style&yaml.LiteralStyle != 0 && r.renderedBy == "" {
		t.firstLine, t.inLines = text.Line+1, true
	}
	parsed, problem := drivetemplate.Parse(spec.Text)
	switch sealed := standin.Sealed([]byte(spec.Text)); {
	case len(r.current.errors) > 0:
	case strings.TrimSpace(spec.Text) == "":
		r.report(Error, t.firstLine, "spec.text: is required")
	case sealed != "":
		r.report(Error, t.firstLine, "spec.text: it "+sealed)
	case problem != nil:
		r.report(Error, t.lineOf(problem), "spec.text: "+problem.Message)
	default:
		t.render = parsed.Render
	}
}

// templates finds each by its name.
type templates struct {
	byName map[string]*declaredTemplate
	// errors has one for each template that cannot be used, which is enough to tell a host why it is blocked.
	errors map[string]Problem
	names  []string
}

func (res *resolver) collectTemplates(declared []*declaredTemplate) {
	all := templates{byName: map[string]*declaredTemplate{}, errors: map[string]Problem{}}
	for _, t := range declared {
		if first := all.byName[t.Name]; first != nil {
			all.errors[t.Name] = res.declaredTwice(first.document, t.document)[0]
		} else if all.byName[t.Name] = t; t.render == nil {
			all.errors[t.Name] = t.document.errors[0]
		}
	}
	all.names = slices.Sorted(maps.Keys(all.byName))
	res.templates = all
}

// templateFor returns nil, and gives the host an error, unless a field's template can be used.
func templateFor(c *checker, field, name string) *declaredTemplate {
	all := &c.res.templates
	if problem, broken := all.errors[name]; broken {
		c.Errors = append(c.Errors, problem)
		return nil
	}
	t := all.byName[name]
	if t == nil {
		advice := ""
		if len(all.names) <= maxSuggestions {
			advice = yamldoc.Suggest(name, all.names)
		}
		if i := slices.IndexFunc(c.res.Unparsed, func(f UnparsedFile) bool { return f.Ours }); advice == "" && i >= 0 {
			advice = "; it may be in " + c.res.Unparsed[i].Path + ", which could not be read in full"
		}
		c.fail(field+".template", fmt.Sprintf("there is no Template %s%s", quote(name), advice))
	}
	return t
}
