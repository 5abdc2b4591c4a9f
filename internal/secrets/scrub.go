package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"hash/maphash"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// shortest is the least that can be told from ordinary text.
	shortest = 4
	// longestWord is the most that turns up by chance inside a longer word.
	longestWord = 7
)

var scrubSeed = maphash.MakeSeed()

// scrubber finds known values in time that does not grow with their number. It keeps only hashes,
// since user data is large and a rotated value must be remembered for as long as errors quote it.
type scrubber struct {
	mu     sync.RWMutex
	hashes map[uint64]struct{}
	// lengths holds, for the first bytes of the values, the lengths to try in rising order.
	lengths map[[shortest]byte][]int32
}

func (s *scrubber) addLogin(username, password string) {
	s.add(password)
	s.addForms(base64.RawStdEncoding.EncodeToString([]byte(username + ":" + password)))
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

// pythonQuotes is how Ironic's messages show a string.
var pythonQuotes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func (s *scrubber) add(value string) {
	if len(value) < shortest {
		return
	}
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON, _ := json.Marshal(value) // a string always marshals
	inQuery := url.QueryEscape(value)
	s.addForms(
		value, unquote(string(inJSON)), unquote(strconv.Quote(value)), unquote(strconv.QuoteToASCII(value)),
		pythonQuotes.Replace(value), strings.ReplaceAll(value, `\`, `\\`),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(value), url.User(value).String(),
		base64.RawStdEncoding.EncodeToString([]byte(value)), base64.RawURLEncoding.EncodeToString([]byte(value)),
	)
}

func (s *scrubber) addForms(forms ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hashes == nil {
		s.hashes, s.lengths = map[uint64]struct{}{}, map[[shortest]byte][]int32{}
	}
	for _, form := range slices.Compact(forms) {
		if len(form) < shortest {
			continue
		}
		s.hashes[maphash.String(scrubSeed, form)] = struct{}{}
		start, length := [shortest]byte([]byte(form[:shortest])), int32(len(form))
		if i, known := slices.BinarySearch(s.lengths[start], length); !known {
			s.lengths[start] = slices.Insert(s.lengths[start], i, length)
		}
	}
}

// scrub looks at every position, so that values which overlap go whole.
func (s *scrubber) scrub(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var clean strings.Builder
	done := 0
	for i := 0; i+shortest <= len(text); i++ {
		end := s.matchEnd(text, i)
		if end <= done {
			continue
		}
		if i >= done {
			clean.WriteString(text[done:i])
			clean.WriteString(redacted)
		}
		done = end
	}
	if done == 0 {
		return text
	}
	return clean.String() + text[done:]
}

// matchEnd returns the end of the longest value that starts at start, or 0.
func (s *scrubber) matchEnd(text string, start int) int {
	for _, length := range slices.Backward(s.lengths[[shortest]byte([]byte(text[start:start+shortest]))]) {
		end := start + int(length)
		if end > len(text) {
			continue
		}
		if _, known := s.hashes[maphash.String(scrubSeed, text[start:end])]; known && !insideWord(text, start, end) {
			return end
		}
	}
	return 0
}

func insideWord(text string, start, end int) bool {
	if end-start > longestWord || strings.ContainsFunc(text[start:end], func(r rune) bool { return !inWords(r) }) {
		return false
	}
	afterEscape := start >= 3 && text[start-3] == '%' // as in admin%3Acalvin
	joinsBefore := start > 0 && inWords(rune(text[start-1])) && !afterEscape
	joinsAfter := end < len(text) && inWords(rune(text[end]))
	return joinsBefore || joinsAfter
}

func inWords(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
