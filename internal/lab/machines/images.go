//go:build linux

package machines

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// imagesURL serves the guests, the ramdisk and the ISOs that Ironic makes.
	imagesURL    = "http://" + hostIP + ":8080"
	stallingPath = "/stalling/"
)

func imagesDir() string { return filepath.Join(lab.Dir(), "images") }

// agentRoot is the ramdisk's root filesystem, which a machine has in a second CD drive.
func agentRoot() string { return filepath.Join(imagesDir(), "agent.squashfs") }

func imageFile(name string) string { return filepath.Join(imagesDir(), "http", name) }

// BuildImages installs QEMU and builds the ramdisk and the guests, unless they are up to date. It
// needs the network, so it comes before Isolate, and this module's source.
func BuildImages() error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, to build its images and to make a network namespace")
	}
	source, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", reflect.TypeFor[Lab]().PkgPath()).Output()
	if err != nil {
		return fmt.Errorf("find the lab's scripts, which works only in metalsync's checkout: %w", err)
	}
	build := exec.Command("sh", filepath.Join(strings.TrimSpace(string(source)), "images", "build.sh"), imagesDir())
	build.Stdout, build.Stderr = os.Stderr, os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("build the lab's images: %w", err)
	}
	return nil
}

func readGuests() (map[string]inventory.Image, error) {
	sums, err := os.ReadFile(imageFile("SHA256SUMS"))
	if err != nil {
		return nil, err
	}
	guests := map[string]inventory.Image{"live": {URL: imagesURL + "/live.iso", Format: inventory.LiveISO}}
	for line := range strings.Lines(string(sums)) {
		digest, file, _ := strings.Cut(strings.TrimSpace(line), "  ")
		name, format, _ := strings.Cut(file, ".")
		guests[name] = inventory.Image{URL: imagesURL + "/" + file, Checksum: digest, Format: format}
	}
	return guests, nil
}

// Stalling returns a raw guest at an address whose download never gets to its end, so that a test
// can act while the ramdisk is writing.
func Stalling(guest inventory.Image) inventory.Image {
	guest.URL = strings.Replace(guest.URL, imagesURL+"/", imagesURL+stallingPath, 1)
	return guest
}

func serveStalling(w http.ResponseWriter, r *http.Request) {
	image, err := os.ReadFile(imageFile(path.Base(r.URL.Path)))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(image)))
	if r.Method == http.MethodGet {
		_, _ = w.Write(image[:len(image)/2])
		<-r.Context().Done()
	}
}
