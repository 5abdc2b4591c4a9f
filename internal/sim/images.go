package sim

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"strings"
)

const deployISOName = "ipa.iso"

// ImageCondition says how an image behaves.
type ImageCondition int

// The conditions. A BMC mounts and flashes only good images.
const (
	ImageGood ImageCondition = iota
	// ImageMissing answers 404.
	ImageMissing
	// ImageBad downloads, and fails its checksum: a raw one only once the disk has been overwritten.
	ImageBad
)

// Images is an image server on which every file exists until Set says otherwise. Machines never
// fetch an image: they judge any URL, on any host, by its file name. NAME.sha256 lists NAME's digest.
type Images struct {
	fleet      *Fleet
	host       string
	conditions map[string]ImageCondition
}

// Set changes the condition of the file with this name.
func (s *Images) Set(name string, condition ImageCondition) {
	defer s.fleet.lock()()
	s.conditions[path.Base(name)] = condition
}

func (s *Images) condition(url string) ImageCondition {
	url, _, _ = strings.Cut(url, "?")
	return s.conditions[path.Base(url)]
}

// URL returns where a file is served. Listen changes it.
func (s *Images) URL(name string) string {
	defer s.fleet.lock()()
	return "http://" + s.host + "/" + name
}

// DeployISO returns a URL for driver_info.deploy_iso.
func (s *Images) DeployISO() string { return s.URL(deployISOName) }

// Checksum returns the SHA-256 of a good file.
func (s *Images) Checksum(name string) string {
	return fmt.Sprintf("%x", sha256.Sum256(imageBytes(name)))
}

// verifies holds a file of this server to a SHA-256, if the digest is one. Other servers' files have any digest.
func (s *Images) verifies(url, digest string) bool {
	url, _, _ = strings.Cut(url, "?")
	comparable := strings.HasPrefix(url, "http://"+s.host+"/") && len(digest) == 2*sha256.Size && !strings.Contains(digest, "/")
	return s.condition(url) != ImageBad && (!comparable || strings.EqualFold(digest, s.Checksum(url)))
}

func imageBytes(name string) []byte { return []byte("simulated image " + path.Base(name) + "\n") }

// Listen serves the images on a loopback port until the fleet is closed.
func (s *Images) Listen() error {
	defer s.fleet.lock()()
	host, err := s.fleet.serveOnLoopback(s)
	if err == nil {
		s.host = host
	}
	return err
}

func (s *Images) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.answer(r).write(w) }

func (s *Images) answer(r *http.Request) reply {
	defer s.fleet.lock()()
	body := imageBytes(r.URL.Path)
	if image, isList := strings.CutSuffix(path.Base(r.URL.Path), ".sha256"); isList {
		body = []byte(s.Checksum(image) + "  " + image + "\n")
	}
	switch condition := s.condition(r.URL.Path); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return reply{status: http.StatusMethodNotAllowed}
	case condition == ImageMissing:
		return reply{status: http.StatusNotFound}
	case condition == ImageBad:
		body = body[1:]
	}
	return reply{status: http.StatusOK, header: http.Header{"Content-Type": {"application/octet-stream"}}, body: body}
}
