package journal

import (
	"strings"
	"time"
)

// Kind is what is known of a machine's disks.
type Kind string

// The kinds of contents.
const (
	// Unseen is a machine whose power state has never been read.
	Unseen Kind = ""
	// Unknown may be anything, so it is worth keeping.
	Unknown Kind = "unknown"
	// Deployed holds a known image.
	Deployed Kind = "deployed"
	// RootEmpty has given up its root disk and kept its data disks.
	RootEmpty Kind = "root-empty"
	// Empty has nothing to lose.
	Empty Kind = "empty"
)

// Contents is what a machine holds. A grant names Generation and Origin, which never recur.
type Contents struct {
	Kind       Kind `json:"kind,omitempty"`
	Generation int  `json:"generation,omitempty"`
	// Origin is the node's provision_updated_at when the contents were first seen. It tells apart
	// two deployments that both happened since the journal was last written.
	Origin time.Time `json:"origin,omitzero"`
	// InUse marks a machine that was seen running while no node was active for it.
	InUse bool `json:"inUse,omitempty"`
	// Erased says how the disks were cleaned, if they were and nothing was deployed since.
	Erased string `json:"erased,omitempty"`
	// RootDevice is the hint that chose the root disk, as JSON.
	RootDevice string      `json:"rootDevice,omitempty"`
	Deployment *Deployment `json:"deployment,omitempty"`
}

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

const liveISO = "live-iso"

// Live reports whether the image is booted rather than written.
func (i Image) Live() bool { return i.Format == liveISO }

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
		content = liveISO + ":" + content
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
