package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// grantedChange is what some hosts share: what they hold, lose and become.
type grantedChange struct {
	Becomes  string                 `json:"becomes"`
	Loses    string                 `json:"loses"`
	Contents string                 `json:"contents"`
	Hosts    map[string]grantedHost `json:"hosts"`
}

type grantedHost struct {
	// Serial names the machine, and Machine one that its serial does not tell apart.
	Serial  string `json:"serial"`
	Machine string `json:"machine"`
	Disk    string `json:"disk"`
	Token   string `json:"token"`
}

// serialPrefix begins the name of a machine or a disk that has a serial.
const serialPrefix = "serial "

// grantedChanges returns a grant for each host of each change. list is what they were decoded from.
func (r *reader) grantedChanges(changes []grantedChange, list *yaml.Node) (grants []Grant) {
	for i, change := range changes {
		node := yamldoc.Find(list, strconv.Itoa(i))
		for key := range yamldoc.Entries(yamldoc.Find(node, "hosts")) {
			host := change.Hosts[key.Value]
			if key.Value == "" || host.Token == "" {
				r.report(Error, key.Line, fmt.Sprintf(`spec.changes[%d].hosts: %s needs a name and a token, as "metalsync grant" prints them`, i, quote(key.Value)))
			}
			if host.Serial != "" {
				host.Machine = cmp.Or(host.Machine, serialPrefix+host.Serial)
			}
			grants = append(grants, Grant{
				Host: key.Value, Machine: host.Machine, Contents: change.Contents, Loses: change.Loses, Becomes: change.Becomes,
				Token: host.Token, Disks: host.Disk, File: r.file, Line: key.Line,
			})
		}
	}
	return grants
}

// GroupedGrantDocument writes one Grant document with an entry for each distinct change, and one
// line for each host. It starts with "---", so it can be appended to a file.
func GroupedGrantDocument(name string, grants []Grant) ([]byte, error) {
	// A host that has two grants for one change needs two entries, since its name is a key.
	type change struct {
		becomes, loses, contents string
		repeat                   int
	}
	type hostChange struct {
		host string
		change
	}
	serials := map[string]int{}
	for _, g := range grants {
		serials[serialOf(g.Machine)]++
	}
	changes, hostsOf, repeats := &yaml.Node{Kind: yaml.SequenceNode}, map[change]*yaml.Node{}, map[hostChange]int{}
	for _, g := range grants {
		c := change{becomes: g.Becomes, loses: cmp.Or(g.Effect, g.Loses), contents: g.Contents}
		key := hostChange{g.Host, c}
		c.repeat = repeats[key]
		repeats[key]++
		if hostsOf[c] == nil {
			hostsOf[c] = &yaml.Node{Kind: yaml.MappingNode}
			entry := quotedFields("becomes", c.becomes, "loses", c.loses, "contents", c.contents)
			entry.Content = append(entry.Content, text("hosts", 0), hostsOf[c])
			changes.Content = append(changes.Content, entry)
		}
		field, machine := "machine", g.Machine
		if serial := serialOf(g.Machine); serial != "" && serials[serial] == 1 {
			field, machine = "serial", serial
		}
		line := quotedFields(field, machine, "disk", strings.TrimPrefix(g.Disks, serialPrefix), "token", g.Token)
		line.Style = yaml.FlowStyle
		host := quotedFields("host", g.Host).Content
		unquoteWords(append(host, line.Content...))
		if len(host) > 0 {
			hostsOf[c].Content = append(hostsOf[c].Content, host[1], line)
		}
	}
	return writeGrant(name, grants, map[string]*yaml.Node{"changes": changes})
}

// serialOf returns the serial in a machine's name, or "".
func serialOf(machine string) string {
	rest, found := strings.CutPrefix(machine, serialPrefix)
	if !found {
		return ""
	}
	serial, _, _ := strings.Cut(rest, ", UUID ")
	return serial
}

// word is too long to be yes, no, on or off, which the encoder would leave bare and which other
// readers of YAML take for booleans.
var word = regexp.MustCompile(`^[A-Za-z0-9][\w.~-]{3,}$`)

// unquoteWords leaves the quoting of simple values to the encoder.
func unquoteWords(values []*yaml.Node) {
	for _, value := range values {
		if word.MatchString(value.Value) {
			value.Style = 0
		}
	}
}
