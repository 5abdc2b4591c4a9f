package redfish

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/stmcginnis/gofish/common"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/textfile"
)

const (
	maxText = 256
	// maxValues bounds what decoding allocates, which for tiny values is many times the body.
	maxValues = 100_000
)

// document is a JSON object whose values are decoded on demand. A value that is missing, null or
// of a useless type reads as zero and spoils no other. A nil document is an empty one.
type document map[string]json.RawMessage

func parseDocument(body []byte) (document, error) {
	if bytes.Count(body, []byte(",")) > maxValues {
		return nil, fmt.Errorf("the answer holds over %d values", maxValues)
	}
	doc := asDocument(body)
	if doc == nil {
		return nil, errors.New("the answer is not a JSON object")
	}
	return doc, nil
}

// asDocument returns nil for anything but an object. Some BMCs put a byte order mark before it.
func asDocument(raw []byte) document {
	raw = textfile.Decode(raw)
	var doc document
	if len(raw) == 0 || json.Unmarshal(raw, &doc) != nil {
		return nil
	}
	return doc
}

// has reports whether key is there and not null.
func (d document) has(key string) bool {
	return len(d[key]) > 0 && string(d[key]) != "null"
}

func (d document) object(key string) document { return asDocument(d[key]) }

// objects reads an array of resources or links. A lone one counts as an array of one, a string
// as a link, and anything else gives a nil entry.
func (d document) objects(key string) []document {
	if !d.has(key) {
		return nil
	}
	var items []json.RawMessage
	if json.Unmarshal(d[key], &items) != nil {
		items = []json.RawMessage{d[key]}
	}
	docs := make([]document, len(items))
	for i, item := range items {
		if item[0] == '"' {
			docs[i] = document{"@odata.id": item}
		} else {
			docs[i] = asDocument(item)
		}
	}
	return docs
}

func (d document) self() string { return d.scalar("@odata.id") }

// link returns where key leads. It is empty for a link that is missing or makes no sense, which
// has tells apart.
func (d document) link(key string) string {
	if targets := d.objects(key); len(targets) == 1 {
		return targets[0].self()
	}
	return ""
}

// isString tells "8" from 8.
func (d document) isString(key string) bool { return d.has(key) && d[key][0] == '"' }

// scalar returns a string, number or boolean as it was served.
func (d document) scalar(key string) string {
	raw := d[key]
	if !d.has(key) || raw[0] == '{' || raw[0] == '[' {
		return ""
	}
	var s string
	if json.Unmarshal(raw, &s) != nil {
		return string(raw)
	}
	return s
}

// text returns a string or number fit to be shown, and nothing for filler.
func (d document) text(key string) string {
	s := oneLine(d.scalar(key), maxText)
	if raw := string(d[key]); raw == "true" || raw == "false" || isFiller(s) {
		return ""
	}
	return s
}

// count returns a quantity, rounded, whether it was served as 2, 2.0 or "2".
func (d document) count(key string) int {
	n, err := strconv.ParseFloat(strings.TrimSpace(d.scalar(key)), 64)
	if err != nil || !(n >= 0 && n < math.MaxInt32) {
		return 0
	}
	return int(math.Round(n))
}

func (d document) flag(key string) (value, known bool) {
	switch strings.ToLower(strings.TrimSpace(d.scalar(key))) {
	case "true", "1", "enabled", "yes", "on":
		return true, true
	case "false", "0", "disabled", "no", "off":
		return false, true
	}
	return false, false
}

// status needs no lenient reading: gofish's type keeps the fields beside one of the wrong type,
// and also takes the key HealthRollUp, as some BMCs spell it.
func (d document) status() (status common.Status) {
	_ = json.Unmarshal(d["Status"], &status)
	return status
}

// oneOf returns the value that s spells, in any case and with any spaces or underscores, or nothing.
func oneOf[T ~string](s string, values ...T) T {
	s = strings.ReplaceAll(separators.Replace(strings.TrimSpace(s)), "_", "")
	for _, value := range values {
		if strings.EqualFold(s, string(value)) {
			return value
		}
	}
	return ""
}

// oneLine trims s, turns what cannot be printed into spaces, and cuts it to about limit bytes.
func oneLine(s string, limit int) string {
	s = strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s))
	return strings.Clone(oneline.Cut(s, limit, "…")) // a trimmed string would keep all of the original alive
}
