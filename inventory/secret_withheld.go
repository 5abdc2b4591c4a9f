package inventory

import (
	"bytes"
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

const verbatimMark = "metalsync.io/verbatim"

func (s *Secret) unreadable() bool { return s.Encryption != "" || s.Withheld != "" }

func (s *declaredSecret) withhold(why string) { s.Data, s.Withheld, s.fault = nil, why, nil }

// judgeSecret withholds a Secret of which a value only stands in for the real one.
func (r *reader) judgeSecret(s *declaredSecret, root *yaml.Node) {
	j := judge{root}
	s.Verbatim = j.mark(verbatimMark) == "true"
	for _, key := range slices.Concat(loginKeys, dataKeys) {
		plain, encoded := yamldoc.Find(root, "stringData", key), yamldoc.Scalar(root, "data", key)
		value := s.Data[key]
		if plain != nil {
			value = []byte(plain.Value)
		}
		what := standin.Sealed(value)
		if !s.Verbatim {
			what = j.secretValue(key, value, encoded)
			// Tools replace text in the manifest, and so not what is in base64.
			if plain != nil {
				s.forms |= j.forms(plain.Value)
			}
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

// secretValue says what one value stands in for, or nothing. encoded is its text under data.
func (j judge) secretValue(key string, value []byte, encoded string) string {
	what := cmp.Or(j.forVault(string(value)), j.forVault(encoded))
	// A password is no document, and may have braces anywhere in it.
	if slices.Contains(loginKeys, key) && !bytes.Contains(value, []byte(standin.SOPS)) {
		what = cmp.Or(what, standin.Value(string(value)))
	} else {
		what = cmp.Or(what, standin.Document(value))
	}
	// A bare <word> under data is an example that was never finished, and stays a fault.
	if !strings.HasPrefix(encoded, "<") || strings.HasPrefix(encoded, "<path:") {
		what = cmp.Or(what, standin.Name(encoded))
	}
	return what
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
	candidates := c.res.withheld[name]
	if namespace != "" {
		// Each of thousands of sites may have a Secret of this name.
		candidates = []*declaredSecret{c.res.secrets[secretName{namespace, name}], c.res.secrets[secretName{"", name}]}
	}
	for _, s := range candidates {
		if s != nil && s.Withheld != "" {
			c.res.report(Problem{s.File, s.Line, Warning, "Secret " + quote(name) + " " + s.Withheld + "; another source of secrets must supply it"})
		}
	}
}
