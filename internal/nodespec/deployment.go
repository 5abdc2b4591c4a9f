package nodespec

import (
	"encoding/json"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// Deployment is the rendering that was deployed.
type Deployment struct {
	Image Image `json:"image,omitzero"`
	// Settings holds what only another deployment can change, secrets by version. It is nil
	// for a deployment that someone else made.
	Settings map[string]string `json:"settings,omitempty"`
}

// Image identifies what a host runs.
type Image struct {
	// URL is for people: it has no credentials or query. Source is a digest of the whole URL.
	URL    string `json:"url,omitempty"`
	Source string `json:"source,omitempty"`
	// Digest is the checksum in hex, where it is given as one.
	Digest string `json:"digest,omitempty"`
	Format string `json:"format,omitempty"`
	// Method is the custom deploy step.
	Method string `json:"method,omitempty"`
}

// Live reports whether the image is booted rather than written.
func (i Image) Live() bool { return i.Format == inventory.LiveISO }

// Same reports whether two images give the same system. Digests decide where they compare.
func (i Image) Same(other Image) bool {
	switch {
	case i.Live() != other.Live() || i.Method != other.Method:
		return false
	case i.Digest != "" && len(i.Digest) == len(other.Digest):
		return i.Digest == other.Digest
	case i.Source == "" || other.Source == "":
		// Ironic had masked part of the URL.
		return i.URL == other.URL
	}
	return i.Source == other.Source
}

// Key is equal for two declarations of one image, wherever it is served from.
func (i Image) Key() string {
	content := i.Digest
	if content == "" {
		content = i.Source
	}
	if i.Live() {
		content = inventory.LiveISO + ":" + content
	}
	return content + i.Method
}

func (i Image) String() string {
	parts := []string{i.URL}
	if i.Digest != "" {
		parts = append(parts, "("+i.Digest[:min(len(i.Digest), 12)]+")")
	}
	if i.Method != "" {
		parts = append(parts, "by step "+i.Method)
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

// ParseRootDevice reads hints that were stored as JSON. Any other text gives none.
func ParseRootDevice(text string) map[string]any {
	var device map[string]any
	if text != "" && json.Unmarshal([]byte(text), &device) != nil {
		return nil
	}
	return device
}
