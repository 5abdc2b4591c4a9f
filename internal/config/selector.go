package config

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Selector is a Kubernetes label selector. The zero value matches every host.
type Selector struct {
	text   string
	parsed labels.Selector
}

// UnmarshalText only keeps the text. Parse compiles it.
func (s *Selector) UnmarshalText(text []byte) error {
	s.text = strings.TrimSpace(string(text))
	return nil
}

// String is empty when there is no selector.
func (s Selector) String() string { return s.text }

// Matches reports whether a host with these labels is selected.
func (s Selector) Matches(hostLabels map[string]string) bool {
	return s.parsed == nil || s.parsed.Matches(labels.Set(hostLabels))
}

func (s *Selector) compile() (err error) {
	if s.parsed, err = labels.Parse(s.text); err != nil {
		return errors.New(`expected a Kubernetes label selector, such as "rack in (r1, r2), role != storage"`)
	}
	return nil
}
