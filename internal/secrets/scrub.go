package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/metalsync/metalsync/internal/redact"
)

const (
	// shortest is the least that can be told from ordinary text.
	shortest = 4
	// longestWord is the most that turns up by chance inside a longer word.
	longestWord = 7
)

// scrubber remembers every value that was read, in each form in which an error may quote it.
type scrubber struct{ redact.Masker }

func newScrubber() *scrubber { return &scrubber{redact.Masker{LongestWord: longestWord}} }

func (s *scrubber) addLogin(username, password string) {
	s.add(password)
	if basic := base64.RawStdEncoding.EncodeToString([]byte(username + ":" + password)); len(basic) >= shortest {
		s.Add(basic)
	}
}

// addData also takes the logins out of a pull secret, since Ironic is sent those alone.
func (s *scrubber) addData(data []byte) {
	s.add(string(data))
	if trimmed := bytes.TrimSpace(data); len(trimmed) < len(data) {
		s.add(string(trimmed))
	}
	var config struct {
		Auths map[string]struct{ Auth, Username, Password string }
	}
	if json.Unmarshal(data, &config) != nil {
		return
	}
	for _, entry := range config.Auths {
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && len(pair) > 0 {
			username, password, _ := strings.Cut(string(pair), ":")
			s.addLogin(username, password)
		}
		if entry.Password != "" {
			s.addLogin(entry.Username, entry.Password)
		}
	}
}

func (s *scrubber) add(value string) {
	if len(value) >= shortest {
		s.Add(redact.Forms(value)...)
	}
}
