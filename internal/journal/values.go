package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// Digest is a short name for some values, which holds for as long as their JSON does.
func Digest(values ...any) string {
	sum := sha256.New()
	// Everything given here was decoded from JSON or YAML.
	_ = json.NewEncoder(sum).Encode(values)
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// ShortVersion is as much of a secret's version as the journal holds: enough to notice a change,
// and too little to test a guess against.
func ShortVersion(version string) string { return version[:min(len(version), 4)] }

// Instant is a time as the journal keeps it.
func Instant(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// Earliest returns the first of some times. A zero time is none.
func Earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// ImageOf is an image as the journal keeps it, without credentials. Either argument may be nil.
func ImageOf(image *inventory.Image, custom *inventory.CustomDeploy) Image {
	var result Image
	if custom != nil {
		result.Method = custom.Method
	}
	if image == nil {
		return result
	}
	result.URL, result.Format = redact.URL(image.URL), image.Format
	if !strings.Contains(image.URL, nodespec.Mask) {
		source := image.URL
		if u, err := url.Parse(source); err == nil && u.User != nil {
			u.User = nil
			source = u.String()
		}
		result.Source = Digest(source)
	}
	if !result.Live() && !strings.Contains(image.Checksum, "/") {
		result.Digest = strings.ToLower(image.Checksum)
	}
	return result
}
