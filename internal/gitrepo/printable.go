package gitrepo

import (
	"errors"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/redact"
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
	return &printable{oneline.Cut(oneline.Flatten(redact.Secrets(err.Error(), secrets...)), maxErrorText, "..."), err}
}
