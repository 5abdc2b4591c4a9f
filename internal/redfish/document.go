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
	"unicode/utf8"

	"github.com/stmcginnis/gofish/common"
	"github.com/tidwall/gjson"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/textfile"
)

const (
	maxText = 256
	// maxValues bounds what decoding allocates, which for tiny values is many times the body.
	maxValues = 100_000
)

// document is a JSON object whose values are kept as they were served, and decoded on demand. A value
// that is missing, null or of a useless type reads as zero and spoils no other. A nil document is an empty one.
type document map[string]string

func parseDocument(body []byte) (document, error) {
	if bytes.Count(body, []byte(",")) > maxValues {
		return nil, fmt.Errorf("the answer holds over %d values", maxValues)
	}
	// gjson splits without checking, and its own check has no limit on depth.
	valid := json.Valid(body)
	if !valid {
		body = textfile.Decode(body) // some BMCs send a byte order mark
		valid = json.Valid(body)
	}
	if valid {
		if doc := asDocument(gjson.ParseBytes(body)); doc != nil {
			return doc, nil
		}
	}
	return nil, errors.New("the answer is not a JSON object")
}

// asDocument returns nil for anything but an object.
func asDocument(value gjson.Result) document {
	if !value.IsObject() {
		return nil
	}
	// A map that grows as it is filled allocates twice as much.
	members := make([][2]string, 0, 32)
	for key, member := range value.ForEach {
		members = append(members, [2]string{key.Str, member.Raw})
	}
	doc := make(document, len(members))
	for _, member := range members {
		doc[member[0]] = member[1]
	}
	return doc
}

// has reports whether key is there and not null.
func (d document) has(key string) bool { return d[key] != "" && d[key] != "null" }

func (d document) object(key string) document { return asDocument(gjson.Parse(d[key])) }

// objects reads an array of resources or links. A lone one counts as an array of one, a string
// as a link, and anything else gives a nil entry.
func (d document) objects(key string) []document {
	if !d.has(key) {
		return nil
	}
	items := gjson.Parse(d[key]).Array()
	docs := make([]document, len(items))
	for i, item := range items {
		if item.Type == gjson.String {
			docs[i] = document{"@odata.id": item.Raw}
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

// scalar returns a string, number or boolean as it was served. It is a copy, which does not keep the answer alive.
func (d document) scalar(key string) string {
	raw := d[key]
	if !d.has(key) || raw[0] == '{' || raw[0] == '[' {
		return ""
	}
	if !strings.Contains(raw, `\`) && utf8.ValidString(raw) {
		return strings.Clone(strings.Trim(raw, `"`))
	}
	var s string
	_ = json.Unmarshal([]byte(raw), &s) // only a string can hold those
	return s
}

// text returns a string or number fit to be shown, and nothing for filler.
func (d document) text(key string) string {
	s := oneLine(d.scalar(key), maxText)
	if raw := d[key]; raw == "true" || raw == "false" || isFiller(s) {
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
	_ = json.Unmarshal([]byte(d["Status"]), &status)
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
