//go:build linux

// Package machines runs QEMU machines that boot the real ironic-python-agent from a real Ironic,
// and says from their bytes what the disks hold. Their BMCs are those of package sim.
//
// A program calls BuildImages and Isolate first, and Start only in the copy of itself that Isolate runs. The
// addresses are fixed, so there is one lab at a time in a namespace.
package machines

import (
	_ "embed"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

//go:embed ironic.conf
var ironicConf string

// grubTemplate boots at once, where Ironic's own menu waits five seconds.
const grubTemplate = "linux {{ linux }} {{ kernel_params }} --\ninitrd {{ initrd }}\nboot\n"

// Lab is an Ironic, an image server and machines.
type Lab struct {
	Ironic *lab.IronicServer
	// Guests are the images "a" and "b", which are raw, "c", which is qcow2, and the ISO "live".
	Guests map[string]inventory.Image

	dir   string
	fleet *sim.Fleet
	// added numbers the machines.
	added atomic.Int32

	mu      sync.Mutex
	closers []func() error
}

// Start brings up a lab without machines. Each will have a directory in dir. extraConf overrides
// Ironic's configuration. The caller must Close the lab.
func Start(dir, extraConf string) (*Lab, error) {
	l := &Lab{dir: dir, fleet: sim.NewFleet(time.Now)}
	if err := l.start(extraConf); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) start(extraConf string) (err error) {
	if l.Guests, err = readGuests(); err != nil {
		return err
	}
	if err := l.makeBridge(); err != nil {
		return err
	}
	if l.Ironic, err = lab.NewIronic(lab.IronicOptions{Port: 6385, ExtraConf: ironicConf + extraConf}); err != nil {
		return err
	}
	l.onClose(l.Ironic.Close)
	if err := os.WriteFile(filepath.Join(l.Ironic.StateDir(), "grub.template"), []byte(grubTemplate), 0o600); err != nil {
		return err
	}
	files := http.NewServeMux()
	files.Handle("/", http.FileServer(http.Dir(imageFile(""))))
	files.HandleFunc(stallingPath, serveStalling)
	files.Handle("/redfish/", http.FileServer(http.Dir(filepath.Join(l.Ironic.StateDir(), "http"))))
	return l.serve(strings.TrimPrefix(imagesURL, "http://"), files)
}

func (l *Lab) serve(address string, handler http.Handler) error {
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	l.onClose(server.Close)
	return nil
}

func (l *Lab) onClose(stop func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closers = append(l.closers, stop)
}

// Close stops everything. The machines' disks and logs stay.
func (l *Lab) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stop := range slices.Backward(l.closers) {
		err = errors.Join(err, stop())
	}
	l.closers = nil
	return err
}
