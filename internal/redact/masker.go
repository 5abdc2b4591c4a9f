package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"hash/maphash"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// indexed is how many of a secret's first bytes are kept, to find where it may start.
const indexed = 4

var seed = maphash.MakeSeed()

// Masker hides known secrets in time that does not grow with their number. It keeps only hashes,
// since user data is large and a rotated value must be remembered for as long as errors quote it.
// The zero value is ready, and safe for concurrent use.
type Masker struct {
	// With replaces each secret. It is Mask by default.
	With string
	// LongestWord is the length up to which a secret of letters and digits is hidden only as a
	// whole word. It turns up by chance inside longer ones, and masks there would give it away.
	LongestWord int

	mu     sync.RWMutex
	hashes map[uint64]struct{}
	// lengths holds, for the first bytes of the secrets, the lengths to try in rising order.
	lengths map[string][]int32
	// hasShort is set once a secret has fewer bytes than are indexed.
	hasShort bool
}

// Secrets hides each of the secrets, exactly as given, wherever it stands in a text.
func Secrets(text string, secrets ...string) string { return new(Masker).Add(secrets...).Hide(text) }

// Add remembers secrets exactly as given, and returns the Masker.
func (m *Masker) Add(secrets ...string) *Masker {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hashes == nil {
		m.hashes, m.lengths = map[uint64]struct{}{}, map[string][]int32{}
	}
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		m.hashes[maphash.String(seed, secret)] = struct{}{}
		m.hasShort = m.hasShort || len(secret) < indexed
		start, length := secret[:min(indexed, len(secret))], int32(len(secret))
		if i, known := slices.BinarySearch(m.lengths[start], length); !known {
			m.lengths[strings.Clone(start)] = slices.Insert(m.lengths[start], i, length)
		}
	}
	return m
}

// Hide looks at every position, so that secrets which overlap go whole.
func (m *Masker) Hide(text string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var clean strings.Builder
	done := 0
	for i := range len(text) {
		end := m.matchEnd(text, i)
		if end <= done {
			continue
		}
		if i >= done {
			clean.WriteString(text[done:i] + cmp.Or(m.With, Mask))
		}
		done = end
	}
	if done == 0 {
		return text
	}
	return clean.String() + text[done:]
}

// matchEnd returns the end of the longest secret that starts at start, or 0.
func (m *Masker) matchEnd(text string, start int) int {
	for n := min(indexed, len(text)-start); n == indexed || m.hasShort && n > 0; n-- {
		for _, length := range slices.Backward(m.lengths[text[start:start+n]]) {
			end := start + int(length)
			if end > len(text) {
				continue
			}
			if _, known := m.hashes[maphash.String(seed, text[start:end])]; known && !m.insideWord(text, start, end) {
				return end
			}
		}
	}
	return 0
}

func (m *Masker) insideWord(text string, start, end int) bool {
	if end-start > m.LongestWord || strings.ContainsFunc(text[start:end], func(r rune) bool { return !inWords(r) }) {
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

// pythonEscapes is how Ironic's messages show a string, apart from its quotes.
var pythonEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// Forms returns each secret as typed, and as JSON, Go, Python, a URL or Base64 would write it.
func Forms(secrets ...string) []string {
	var forms []string
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	for _, secret := range secrets {
		inJSON, _ := json.Marshal(secret) // a string always marshals
		inPython, inQuery := pythonEscapes.Replace(secret), url.QueryEscape(secret)
		forms = append(forms,
			secret, unquote(string(inJSON)), unquote(strconv.Quote(secret)), unquote(strconv.QuoteToASCII(secret)),
			inPython, strings.ReplaceAll(inPython, `'`, `\'`), strings.ReplaceAll(inPython, `"`, `\"`), strings.ReplaceAll(secret, `\`, `\\`),
			inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(secret), url.User(secret).String(),
			base64.RawStdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)),
		)
	}
	return slices.Compact(forms)
}
