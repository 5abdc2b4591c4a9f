package config

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/transport"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// checker completes a decoded Config and collects its problems. A key is written as messages show
// it: "rollout.windows[0].duration". No message quotes a value, since any may be a pasted secret.
type checker struct {
	root     *yaml.Node
	dir      string
	problems []yamldoc.Problem
	// failed holds the keys that have a problem already. A second would only be its echo.
	failed map[string]bool
}

func newChecker(root *yaml.Node, dir string, decoding []yamldoc.Problem) *checker {
	c := &checker{root: root, dir: dir, problems: decoding, failed: map[string]bool{}}
	for _, p := range decoding {
		key, _, _ := strings.Cut(p.Message, ": ")
		c.failed[key] = true
	}
	return c
}

// pathOf splits a key for yamldoc.Find.
func pathOf(key string) []string {
	return strings.FieldsFunc(key, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
}

func item(key string, index int) string { return key + "[" + strconv.Itoa(index) + "]" }

func (c *checker) fail(key, format string, args ...any) {
	if !c.failed[key] {
		c.failed[key] = true
		c.failAt(yamldoc.Line(c.root, pathOf(key)...), key+": "+format, args...)
	}
}

func (c *checker) failAt(line int, format string, args ...any) {
	c.problems = append(c.problems, yamldoc.Problem{Line: line, Message: fmt.Sprintf(format, args...)})
}

// require reports whether a value is there.
func (c *checker) require(key, value, advice string) bool {
	if value == "" {
		c.fail(key, "required: %s", advice)
	}
	return value != ""
}

func (c *checker) atLeast(key string, value, least int) {
	if value < least {
		c.fail(key, "must be at least %d", least)
	}
}

func (c *checker) positive(key string, value time.Duration) {
	if value <= 0 {
		c.fail(key, "must be longer than zero, such as 30s or 10m")
	}
}

// file makes a path on this machine absolute.
func (c *checker) file(key string, name *string) {
	switch {
	case *name == "":
	case strings.ContainsFunc(*name, unicode.IsControl):
		c.fail(key, "expected the name of a file, on one line, not its contents")
	case strings.HasPrefix(*name, "~"), strings.HasPrefix(*name, "$"):
		c.fail(key, "~ and variables are not expanded; write the whole path")
	case !filepath.IsAbs(*name):
		*name = filepath.Join(c.dir, *name)
	}
}

func (c *checker) repositoryPath(key string, name *string) {
	if strings.Contains(*name, `\`) || slices.Contains(strings.Split(*name, "/"), "..") {
		c.fail(key, `expected a directory inside the repository, with forward slashes and no ".."`)
	}
	*name = strings.TrimPrefix(path.Clean("/"+*name), "/")
}

// command leaves a bare name to be found on PATH.
func (c *checker) command(key string, argv []string) {
	switch {
	case len(argv) == 0:
	case argv[0] == "":
		c.fail(item(key, 0), "the program's name is empty")
	case strings.Contains(argv[0], "/"):
		c.file(item(key, 0), &argv[0])
	case strings.Contains(argv[0], " "):
		c.fail(item(key, 0), "no shell splits this; make each argument an item, as in [program, --flag, value]")
	}
}

func (c *checker) tls(key string, t *transport.TLS) {
	c.file(key+".caFile", &t.CAFile)
	c.file(key+".certFile", &t.CertFile)
	c.file(key+".keyFile", &t.KeyFile)
	if (t.CertFile == "") != (t.KeyFile == "") {
		c.fail(key, "certFile and keyFile must be set together")
	}
}

// webURL returns nil for an address that is absent or wrong.
func (c *checker) webURL(key, address string) *url.URL {
	if address == "" {
		return nil
	}
	if scheme, _, found := strings.Cut(strings.ToLower(address), "://"); !found || scheme != "http" && scheme != "https" {
		c.fail(key, "must start with http:// or https://")
		return nil
	}
	return c.hostURL(key, address)
}

func (c *checker) hostURL(key, address string) *url.URL {
	u, err := url.Parse(address)
	switch {
	case err != nil, u.Fragment != "", strings.ContainsFunc(address, unicode.IsSpace):
		c.fail(key, "not a valid URL; check the port, and percent-encode spaces and any of / # ? %% in a password")
	case u.Hostname() == "":
		c.fail(key, "the URL has no host")
	case !validPort(cmp.Or(u.Port(), "0")):
		c.fail(key, "the port must be a number up to 65535")
	default:
		return u
	}
	return nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}
