package secrets

import (
	"fmt"
	"io"
	"log/slog"
	"unique"

	"github.com/metalsync/metalsync/internal/redact"
)

// Value is secret text. It prints and marshals redacted, and can be compared with ==.
type Value struct {
	// A handle is a pointer, which is all that fmt shows of a Value in an unexported field.
	text unique.Handle[string]
}

func newValue(text string) Value {
	if text == "" {
		return Value{}
	}
	return Value{unique.Make(text)}
}

// Reveal returns the text.
func (v Value) Reveal() string {
	if v == (Value{}) {
		return ""
	}
	return v.text.Value()
}

func (Value) String() string { return redact.Mask }

// Format keeps the text out of every verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redact.Mask) }

// MarshalText keeps the text out of JSON and YAML.
func (Value) MarshalText() ([]byte, error) { return []byte(redact.Mask), nil }

// LogValue keeps the text out of logs.
func (Value) LogValue() slog.Value { return slog.StringValue(redact.Mask) }
