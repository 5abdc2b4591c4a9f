package inventory

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// sopsPrefix starts every value that SOPS has encrypted.
const sopsPrefix = "ENC["

type declaredSecret struct {
	Secret
	// fault says why the secret cannot be used. It is an error only for the hosts that name it,
	// since a repository holds other programs' secrets too.
	fault *Problem
	// forms are in its values, and renderedBy is the kustomization that it came through, if any.
	forms      syntax
	renderedBy string
}

type secretName struct{ namespace, name string }

func (r *reader) newSecret(root *yaml.Node) declaredSecret {
	r.current.kind, r.current.name = "Secret", yamldoc.Scalar(root, "metadata", "name")
	return declaredSecret{renderedBy: r.renderedBy, Secret: Secret{
		Namespace: yamldoc.Scalar(root, "metadata", "namespace"), Name: r.current.name, File: r.file, Line: root.Line,
	}}
}

func (r *reader) sealedSecret(root *yaml.Node) {
	s := r.newSecret(root)
	s.Encryption = "SealedSecret"
	r.declared.secrets = append(r.declared.secrets, s)
}

func (r *reader) secret(root *yaml.Node) {
	s := r.newSecret(root)
	var problem *yamldoc.Problem
	if encryptedBySOPS(root) {
		s.Encryption = "SOPS"
	} else if s.Data, problem = secretData(root); problem != nil {
		s.fault = new(r.current.problem(Warning, problem.Line, problem.Message))
	}
	if s.Encryption == "" {
		r.judgeSecret(&s, root)
	}
	r.declared.secrets = append(r.declared.secrets, s)
}

func encryptedBySOPS(root *yaml.Node) bool {
	for _, section := range []string{"data", "stringData"} {
		for _, value := range yamldoc.Entries(yamldoc.Find(root, section)) {
			if strings.HasPrefix(value.Value, sopsPrefix+"AES") {
				return true
			}
		}
	}
	return yamldoc.Find(root, "sops") != nil
}

// secretData lets stringData win over data, as Kubernetes does.
func secretData(root *yaml.Node) (SecretData, *yamldoc.Problem) {
	var encoded, plain map[string]string
	problems := append(
		yamldoc.Decode(yamldoc.Find(root, "data"), &encoded, "data"),
		yamldoc.Decode(yamldoc.Find(root, "stringData"), &plain, "stringData")...)
	if len(problems) > 0 {
		return nil, &problems[0]
	}
	data := SecretData{}
	for _, key := range slices.Sorted(maps.Keys(encoded)) {
		value, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded[key]), ""))
		if err != nil {
			return nil, &yamldoc.Problem{Line: yamldoc.Line(root, "data", key), Message: "data: this value is not base64; plain text goes under stringData"}
		}
		data[key] = value
	}
	for key, value := range plain {
		data[key] = []byte(value)
	}
	return data, nil
}

// collectSecrets leaves out what is faulty, or declared twice with different values.
func (res *resolver) collectSecrets(declared []declaredSecret) {
	res.secrets = make(map[secretName]*declaredSecret, len(declared))
	for i := range declared {
		s := &declared[i]
		res.withholdFilled(s)
		key := secretName{s.Namespace, s.Name}
		first := res.secrets[key]
		switch {
		case s.Name == "":
			continue
		case first == nil, first.unreadable() && !s.unreadable():
			res.secrets[key] = s
		case !s.unreadable() && first.fault == nil && !maps.EqualFunc(first.Data, s.Data, bytes.Equal):
			s.fault = &Problem{s.File, s.Line, Warning, fmt.Sprintf("Secret %s: also declared at %s:%d, with other values", quote(s.Name), first.File, first.Line)}
			res.secrets[key] = s
		}
		if s.fault != nil {
			res.report(*s.fault)
		}
	}
	res.withheld = map[string][]*declaredSecret{}
	for _, s := range res.secrets {
		if s.Withheld != "" {
			res.withheld[s.Name] = append(res.withheld[s.Name], s)
		}
		if s.fault == nil {
			res.Secrets = append(res.Secrets, s.Secret)
		}
	}
	slices.SortFunc(res.Secrets, func(a, b Secret) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
}

// secretNames checks the secrets that a host names. One that is absent may be in another store.
func (c *checker) secretNames() {
	spec := &c.Spec
	if s := c.secret("bmc.credentialsName", c.Namespace, spec.BMC.CredentialsName); s != nil && !s.unreadable() {
		for _, key := range loginKeys {
			if len(s.Data[key]) == 0 {
				c.warn("bmc.credentialsName", fmt.Sprintf("the Secret at %s:%d has no %s", s.File, s.Line, key))
			}
		}
	}
	c.secret("preprovisioningNetworkDataName", c.Namespace, spec.PreprovisioningNetworkDataName)
	if spec.Image != nil {
		c.secret("image.ociAuthSecretName", c.Namespace, spec.Image.OCIAuthSecretName)
	}
	for field, ref := range spec.configDrive() {
		if ref.Name == "" && ref.Template == "" {
			c.missing(Error, field, "needs the name of a secret, or a template")
		}
		if strings.ContainsAny(ref.Namespace, "/\\.") {
			c.fail(field+".namespace", "expected the name of a namespace, not a path")
		}
		c.secret(field+".name", cmp.Or(ref.Namespace, c.Namespace), ref.Name)
	}
}

// secret checks one name, and returns the Secret if it is declared and can be used.
func (c *checker) secret(field, namespace, name string) *declaredSecret {
	if name == "" {
		return nil
	}
	if strings.ContainsAny(name, "/\\\x00\n") || strings.HasPrefix(name, ".") {
		c.fail(field, "expected the name of a secret, not a path")
	}
	c.warnOfWithheld(namespace, name)
	s := cmp.Or(c.res.secrets[secretName{namespace, name}], c.res.secrets[secretName{"", name}])
	if s != nil && s.fault != nil {
		c.fail(field, fmt.Sprintf("the Secret cannot be used; see %s:%d", s.fault.File, s.fault.Line))
		return nil
	}
	return s
}

// configDrive yields the parts of the config drive that are set, by field name.
func (s *Spec) configDrive() iter.Seq2[string, *SecretRef] {
	fields := []string{"userData", "networkData", "metaData"}
	return func(yield func(string, *SecretRef) bool) {
		for i, ref := range []*SecretRef{s.UserData, s.NetworkData, s.MetaData} {
			if ref != nil && !yield(fields[i], ref) {
				return
			}
		}
	}
}
