package inventory

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// These are the keys of a Secret that a host can use. Any other may hold anything.
var (
	loginKeys = []string{"username", "password"}
	dataKeys  = []string{"userData", "networkData", "metaData", "value", ".dockerconfigjson", ".dockercfg"}
)

func (s *Secret) unreadable() bool { return s.Encryption != "" || s.Withheld != "" }

func (s *declaredSecret) withhold(why string) { s.Data, s.Withheld, s.fault = nil, why, nil }

// judgeSecret withholds a Secret of which a value only stands in for the real one.
func (r *reader) judgeSecret(s *declaredSecret, root *yaml.Node) {
	j := judge{root}
	for _, key := range slices.Concat(loginKeys, dataKeys) {
		plain, encoded := yamldoc.Find(root, "stringData", key), yamldoc.Scalar(root, "data", key)
		value := s.Data[key]
		if plain != nil {
			// Tools replace text in the manifest, and so not what is in base64.
			value, s.forms = []byte(plain.Value), s.forms|j.forms(plain.Value)
		}
		what := cmp.Or(j.forVault(string(value)), j.forVault(encoded), standin.Document(value))
		if slices.Contains(loginKeys, key) {
			what = cmp.Or(what, standin.Value(string(value)))
		}
		// A bare <word> under data is an example that was never finished, and stays a fault.
		if !strings.HasPrefix(encoded, "<") || strings.HasPrefix(encoded, "<path:") {
			what = cmp.Or(what, standin.Name(encoded))
		}
		if what != "" {
			if r.generatedFrom != nil && r.generatedFrom(value) != "" {
				s.File, s.Line = r.generatedFrom(value), 1
			}
			s.withhold("is not used, because its " + key + " " + what)
			return
		}
	}
}

// secretMakers are the kinds from which an operator makes a Secret, with where they name it.
var secretMakers = map[string][]string{
	"ExternalSecret":    {"spec", "target", "name"},
	"VaultStaticSecret": {"spec", "destination", "name"},
	"OnePasswordItem":   {"metadata", "name"},
}

func (r *reader) madeSecret(root *yaml.Node, kind string) {
	add := func(name string) {
		s := r.newSecret(root)
		s.Name = cmp.Or(name, s.Name)
		s.withhold("is made in the cluster from this " + kind + ", which metalsync does not read")
		r.declared.secrets = append(r.declared.secrets, s)
	}
	if kind != "SopsSecret" {
		add(yamldoc.Scalar(root, secretMakers[kind]...))
	} else if templates := yamldoc.Find(root, "spec", "secretTemplates"); templates != nil {
		for _, template := range templates.Content {
			add(yamldoc.Scalar(template, "name"))
		}
	}
}

// withholdFilled is for a Secret whose text is honest only as long as no tool would change it.
func (res *resolver) withholdFilled(s *declaredSecret) {
	if filler := res.appliers.filler(s.File, s.renderedBy, s.forms); filler != "" && !s.unreadable() {
		s.withhold("is not used, because it " + wouldChange(filler))
	}
}

// warnOfWithheld speaks only of Secrets that a host names: a repository has other programs' too.
func (c *checker) warnOfWithheld(namespace, name string) {
	for _, s := range c.res.withheld[name] {
		if namespace == "" || s.Namespace == "" || s.Namespace == namespace {
			c.res.report(Problem{s.File, s.Line, Warning, "Secret " + quote(name) + " " + s.Withheld + "; another source of secrets must supply it"})
		}
	}
}
