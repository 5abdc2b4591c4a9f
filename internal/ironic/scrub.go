package ironic

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/redact"
)

const (
	mask       = "******"
	maxMessage = 500
	// shortSecret is the length below which a secret also occurs inside ordinary words.
	shortSecret = 5
)

const (
	secretWords  = `passw|passphrase|secret|token|community|_key|user_data|configdrive`
	quotedOrBare = `(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s&,'"]+)`
)

var (
	secretName = regexp.MustCompile(`(?i)` + secretWords)
	// secretPair matches password=x and 'password': 'x'. Its group is all but the value.
	secretPair = regexp.MustCompile(`(?i)((?:` + secretWords + `)\w*(?:['"]\s*:\s*|=))` + quotedOrBare)
	urlUser    = regexp.MustCompile(`://[^/\s]*@`)
	urlQuery   = regexp.MustCompile(`(://[^\s?'"]*\?)[^\s'"]+`)
	// volatile matches request IDs, the addresses of Python objects, and local ports.
	volatile = regexp.MustCompile(` ?\(?(Request-ID: )?req-[0-9a-f-]{36}\)?| at 0x[0-9a-f]+|[^\s]+:\d+->`)
)

// secretsIn returns the strings of a request that lie under a secret's name or patch path.
func secretsIn(body []byte) []string {
	var document any
	if decodeJSON(body, &document) != nil {
		return nil
	}
	var secrets []string
	var walk func(name string, value any)
	walk = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				if path, ok := value["path"].(string); ok && key == "value" {
					key = path
				}
				walk(name+"/"+key, child)
			}
		case []any:
			for _, child := range value {
				walk(name, child)
			}
		case json.Number:
			walk(name, value.String())
		case string:
			if secretName.MatchString(name) {
				secrets = append(secrets, value)
			}
		}
	}
	walk("", document)
	return secrets
}

// scrub masks the secrets, as typed and as Python or a URL would escape them, and whatever else
// looks like one.
func scrub(text string, secrets []string) string {
	text = (&redact.Masker{With: mask, LongestWord: shortSecret - 1}).Add(redact.Forms(secrets...)...).Hide(text)
	return maskURLs(secretPair.ReplaceAllString(text, "${1}"+mask))
}

func maskURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	text = urlUser.ReplaceAllString(text, "://"+mask+"@")
	return urlQuery.ReplaceAllString(text, "${1}"+mask)
}

// withoutLiterals drops Python dictionaries. A refused patch quotes both what we sent and what the
// node holds, which includes passwords that we do not know.
func withoutLiterals(text string) string {
	var out strings.Builder
	for {
		start := strings.Index(text, "{'")
		if start < 0 {
			return out.String() + text
		}
		out.WriteString(text[:start] + "{...}")
		text = text[start+literalLength(text[start:]):]
	}
}

// literalLength measures the dictionary that text starts with. One that is cut short runs to the end.
func literalLength(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '{':
			depth++
		case c == '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// oneLine bounds a text, and drops what would make one fault look like many.
func oneLine(text string) string {
	return oneline.Cut(oneline.Flatten(volatile.ReplaceAllString(text, "")), maxMessage, "...")
}
