package secrets

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// OtherKeys returns the keys of a secret for which Data has found none of those that it was given.
// It is empty for any other error, and if there is no such secret. A directory and the environment
// are not listed, so there only the likely keys are tried.
func (v *View) OtherKeys(ctx context.Context, dataErr error, namespace, name string, likely ...string) []string {
	if !errors.Is(dataErr, ErrNotFound) {
		return nil
	}
	ref := reference{namespace, name}
	for _, source := range v.sources {
		for _, candidate := range slices.Compact([]reference{ref, {name: name}}) {
			if _, declared := source.(declaredSource); declared && candidate != ref {
				break // it has its own rule for namespaces
			}
			if found, err := source.read(ctx, candidate, likely); err == nil && len(found) > 0 {
				return slices.Sorted(maps.Keys(found))
			}
		}
	}
	return nil
}
