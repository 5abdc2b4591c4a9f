package gitrepo

import (
	"errors"
	"strings"
	"unicode"
)

const maxErrorText = 600

// printable is an error that may quote a server: one short line, without the secrets.
type printable struct {
	text  string
	cause error
}

func (e *printable) Error() string        { return e.text }
func (e *printable) Is(target error) bool { return errors.Is(e.cause, target) }

func scrub(err error, secrets []string) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "..."
	}
	return &printable{strings.ToValidUTF8(text, "?"), err}
}
