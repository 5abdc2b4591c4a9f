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

// The conditions. A BMC mounts and flashes only what it can GET whole.
const (
	ImageGood ImageCondition = iota
	// ImageMissing answers 404.
	ImageMissing
	// ImageBad downloads, and fails its checksum: a raw one only once the disk has been overwritten.
	ImageBad
	// ImageGetOnly answers 403 to HEAD, as a URL that is signed for GET does. Ironic refuses such a disk image.
	ImageGetOnly
)

// Images is an image server on which every file exists until Set says otherwise. Machines never
// fetch an image: they judge any URL, on any host, by its file name. NAME.sha256 lists NAME's digest.
type Images struct {
	fleet      *Fleet
	host       string
	conditions map[string]ImageCondition
	redirects  map[string]redirect
	logins     map[string]login
}

type redirect struct {
	status int
	to     string
}

type login struct{ username, password string }

// Redirect makes the file with this name answer with a status, such as 302, and another file's URL.
func (s *Images) Redirect(name string, status int, to string) {
	defer s.fleet.lock()()
	s.redirects = merged(s.redirects, map[string]redirect{fileName(name): {status, to}})
}

// RequireLogin makes an oci:// image private for the simulated Ironic.
func (s *Images) RequireLogin(reference, username, password string) {
	defer s.fleet.lock()()
	s.logins = merged(s.logins, map[string]login{fileName(reference): {username, password}})
}

func fileName(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return path.Base(url)
}

// head returns the status of a HEAD request, and the Location of a redirect.
func (s *Images) head(url string) (status int, location string) {
	if r, moved := s.redirects[fileName(url)]; moved {
		return r.status, "http://" + s.host + "/" + r.to
	}
	switch s.condition(url) {
	case ImageMissing:
		return http.StatusNotFound, ""
	case ImageGetOnly:
		return http.StatusForbidden, ""
	default:
		return http.StatusOK, ""
	}
}

// whole reports whether a GET gives the file unharmed.
func (s *Images) whole(url string) bool {
	return s.condition(url) == ImageGood || s.condition(url) == ImageGetOnly
}

// lists reports whether a checksum, if it is the URL of a list on this server, has a line for the image's name.
func (s *Images) lists(checksum, url string) bool {
	listed, isList := strings.CutSuffix(fileName(checksum), ".sha256")
	return !isList || !strings.HasPrefix(checksum, "http://"+s.host+"/") || listed == fileName(url)
}

// Set changes the condition of the file with this name.
func (s *Images) Set(name string, condition ImageCondition) {
	defer s.fleet.lock()()
	s.conditions[path.Base(name)] = condition
}

func (s *Images) condition(url string) ImageCondition { return s.conditions[fileName(url)] }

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
	status, location := s.head(r.URL.Path)
	switch condition := s.condition(r.URL.Path); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return reply{status: http.StatusMethodNotAllowed}
	case location != "":
		return reply{status: status, header: http.Header{"Location": {location}}}
	case condition == ImageMissing, condition == ImageGetOnly && r.Method == http.MethodHead:
		return reply{status: status}
	case condition == ImageBad:
		body = body[1:]
	}
	return reply{status: http.StatusOK, header: http.Header{"Content-Type": {"application/octet-stream"}}, body: body}
}
