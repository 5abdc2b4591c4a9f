package secrets

import (
	"slices"

	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/inventory"
)

// judge returns the test for a secret's values. A placeholder is known only by its looks, so the
// operator has the last word on those. Ciphertext is always refused.
func (v *View) judge(ref reference, placeholder func(string) string) func(string) string {
	return func(text string) string {
		if what := standin.Sealed([]byte(text)); what != "" {
			return what
		}
		if what := placeholder(text); what != "" && !v.verbatim(ref) {
			return what + "; if it is meant as it is, list the secret in secrets.verbatim"
		}
		return ""
	}
}

func (v *View) verbatim(ref reference) bool {
	listed := v.store.options.Verbatim
	return slices.Contains(listed, ref.name) || slices.Contains(listed, ref.String()) ||
		slices.ContainsFunc(v.declared.matching(ref), func(s inventory.Secret) bool { return s.Verbatim })
}
