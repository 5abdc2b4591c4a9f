package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Release names one of the real Ironics.
type Release string

// These are also the values of METALSYNC_IRONIC.
const (
	// Ironic21 is Debian 12's, installed on this machine. It is the oldest that metalsync supports.
	Ironic21 Release = "21.4"
	// Ironic29 is Debian 13's.
	Ironic29 Release = "29"
	// IronicNewest is whichever Debian unstable has.
	IronicNewest Release = "newest"
)

// ChosenRelease is the one that METALSYNC_IRONIC names, or else Ironic29.
func ChosenRelease() Release { return cmp.Or(Release(os.Getenv("METALSYNC_IRONIC")), Ironic29) }

// Dir holds what takes long to build: the Debian trees trixie/ and sid/, and the machines' images/.
func Dir() string { return cmp.Or(os.Getenv("METALSYNC_LAB"), "/var/cache/metalsync-lab") }

// enterRelease returns what to put before a command, to run it where a release is installed.
func (s *server) enterRelease(release Release) ([]string, error) {
	switch release {
	case Ironic21:
		const probe = `import importlib.util as u, sys; sys.exit(not (u.find_spec("ironic") and u.find_spec("bcrypt")))`
		if exec.Command("/usr/bin/python3", "-I", "-c", probe).Run() != nil {
			return nil, errors.New("this needs Debian 12's Ironic: apt-get install python3-ironic python3-bcrypt")
		}
		return nil, nil
	case Ironic29:
		return s.enterTree("trixie")
	case IronicNewest:
		return s.enterTree("sid")
	}
	return nil, fmt.Errorf("there is no Ironic %q: METALSYNC_IRONIC may be %s, %s or %s", release, Ironic21, Ironic29, IronicNewest)
}

// enterTree returns what to put before a command, to run it in a Debian tree where it sees the
// server's directory and dirs.
func (s *server) enterTree(suite string, dirs ...string) ([]string, error) {
	tree := filepath.Join(Dir(), suite)
	if _, err := os.Stat(filepath.Join(tree, "lab.done")); err != nil {
		return nil, fmt.Errorf("%s needs a tree of Debian %s in %s: run .ci/tools %[2]s", s.name, suite, tree)
	}
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("%s runs in a chroot, which needs root", s.name)
	}
	return []string{"sh", s.path("in-tree.sh"), tree, strings.Join(append([]string{s.dir}, dirs...), ":")}, nil
}
