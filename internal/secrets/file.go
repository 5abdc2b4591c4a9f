package secrets

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/internal/textfile"
)

// maxSize is twice what Kubernetes allows a Secret, which leaves room for base64.
const maxSize = 2 << 20

var errTooLarge = fmt.Errorf("is larger than %d MiB", maxSize>>20)

// File returns a function that reads a one-line token afresh at each call, without its byte order
// mark, line ending or surrounding space. An empty file is an error. Scrub does not know the token.
func File(path string) func() (string, error) {
	return func() (string, error) {
		data, err := readFile(path)
		if err != nil {
			return "", err
		}
		token, err := singleLine(data, standin.Value)
		if err != nil {
			return "", fmt.Errorf("%s %w", path, err)
		}
		return token, nil
	}
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a named pipe would wait for ever
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAll(file, path)
}

func readAll(r io.Reader, name string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s %w", name, errTooLarge)
	}
	return data, nil
}

// singleLine drops the space around a value, as Metal3 does for credentials. Its errors complete
// a sentence.
func singleLine(data []byte, judge func(string) string) (string, error) {
	if what := standin.Sealed(data); what != "" {
		return "", errors.New(what)
	}
	text, problem := textfile.Read(data)
	if problem != nil {
		return "", errors.New("is not UTF-8 or UTF-16 text, or has a control character")
	}
	switch line := strings.TrimSpace(string(text)); {
	case line == "":
		return "", errors.New("is empty")
	case judge(line) != "":
		return "", errors.New(judge(line))
	case strings.Contains(line, standin.SOPS): // a whole file, in any of its formats
		return "", errCiphertext
	case strings.Contains(line, "\n"):
		return "", errors.New("has more than one line")
	default:
		return line, nil
	}
}

var errCiphertext = errors.New("is still encrypted")

// withoutMark converts what a Windows editor saved. Anything else may be binary, and is left.
func withoutMark(data []byte) []byte {
	if textfile.Marked(data) {
		if text, problem := textfile.Read(data); problem == nil {
			return text
		}
	}
	return data
}
