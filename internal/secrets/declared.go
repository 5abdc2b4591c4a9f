package secrets

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/inventory"
)

// declaredSource holds the Secrets beside the hosts, by name.
type declaredSource map[string][]inventory.Secret

func newDeclaredSource(declared []inventory.Secret) declaredSource {
	byName := make(declaredSource, len(declared))
	for _, secret := range declared {
		byName[secret.Name] = append(byName[secret.Name], secret)
	}
	return byName
}

// matching prefers the same namespace. A manifest without one gets it when it is applied, so it
// may belong to any.
func (d declaredSource) matching(ref reference) []inventory.Secret {
	var same, possible []inventory.Secret
	for _, secret := range d[ref.name] {
		if secret.Namespace == ref.namespace {
			same = append(same, secret)
		} else if secret.Namespace == "" || ref.namespace == "" {
			possible = append(possible, secret)
		}
	}
	if len(same) > 0 {
		return same
	}
	return possible
}

func (d declaredSource) place(ref reference) string {
	if secrets := d.matching(ref); len(secrets) > 0 {
		return location(secrets[0])
	}
	return "the inventory"
}

func location(s inventory.Secret) string { return fmt.Sprintf("%s:%d", s.File, s.Line) }

func (d declaredSource) read(_ context.Context, ref reference, _ []string) (fields, error) {
	secrets := d.matching(ref)
	if len(secrets) == 0 {
		return nil, nil
	}
	first := secrets[0]
	secrets = slices.DeleteFunc(secrets, func(s inventory.Secret) bool { return s.Encryption+s.Withheld != "" })
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%w in the clear: %s %s; "+
			"supply it through the secrets directory, the environment, an age file or a command",
			ErrNotFound, location(first), cmp.Or(first.Withheld, "is encrypted ("+first.Encryption+")"))
	}
	for _, other := range secrets[1:] {
		if !maps.EqualFunc(secrets[0].Data, other.Data, bytes.Equal) {
			return nil, fmt.Errorf("%s and %s declare it with different values", location(secrets[0]), location(other))
		}
	}
	return fields(secrets[0].Data), nil
}
