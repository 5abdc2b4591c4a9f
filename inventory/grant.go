package inventory

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// grantSpec has either form of a grant: an entry for each change, or one for each host.
type grantSpec struct {
	Changes []grantedChange `json:"changes"`
	Hosts   []grantEntry    `json:"hosts"`
}

type grantEntry struct {
	Host     string `json:"host"`
	Machine  string `json:"machine"`
	Contents string `json:"contents"`
	Loses    string `json:"loses"`
	Becomes  string `json:"becomes"`
	Disk     string `json:"disk"`
	Token    string `json:"token"`
}

// grant takes nothing from a document with an error: a reviewer may have read it differently.
func (r *reader) grant(node *yaml.Node) {
	var spec grantSpec
	r.decode(node, &spec, "spec")
	grants := r.grantedChanges(spec.Changes, yamldoc.Find(node, "changes"))
	for i, e := range spec.Hosts {
		line := yamldoc.Line(node, "hosts", strconv.Itoa(i))
		if e.Host == "" || e.Token == "" {
			r.report(Error, line, fmt.Sprintf(`spec.hosts[%d]: needs a host and a token, as "metalsync grant" prints them`, i))
		}
		grants = append(grants, Grant{
			Host: e.Host, Machine: e.Machine, Contents: e.Contents, Loses: e.Loses, Becomes: e.Becomes, Disks: e.Disk, Token: e.Token, File: r.file, Line: line,
		})
	}
	if len(r.current.errors) == 0 {
		r.declared.grants = append(r.declared.grants, grants...)
	}
}

const grantPreamble = `---
# Merging this lets metalsync destroy what these machines hold.
# Each token works once, and only for the change that is described with it.
`

// GrantDocument writes one Grant document with an entry for each host, in the order given. Every
// release reads this form, which is longer than [GroupedGrantDocument]'s. It starts with "---", so
// it can be appended to a file.
func GrantDocument(name string, grants []Grant) ([]byte, error) {
	hosts := &yaml.Node{Kind: yaml.SequenceNode}
	for _, g := range grants {
		hosts.Content = append(hosts.Content, wholeEntry(g))
	}
	return writeGrant(name, grants, map[string]*yaml.Node{"hosts": hosts})
}

func wholeEntry(g Grant) *yaml.Node {
	return quotedFields("host", g.Host, "machine", g.Machine, "contents", g.Contents, "loses", g.Loses, "becomes", g.Becomes, "token", g.Token)
}

// ShortGrantDocument is [GrantDocument] with each change that hosts share written once, and one line for
// each of those hosts. The line takes the change in by a merge key, so a program that reads YAML finds
// every field in each entry of spec.hosts.
func ShortGrantDocument(name string, grants []Grant) ([]byte, error) {
	changeOf := func(g Grant) [3]string { return [3]string{g.Becomes, cmp.Or(g.Effect, g.Loses), g.Contents} }
	sharers, serials := map[[3]string]int{}, map[string]int{}
	for _, g := range grants {
		sharers[changeOf(g)]++
		serials[serialOf(g.Machine)]++
	}
	changes, hosts := &yaml.Node{Kind: yaml.SequenceNode}, &yaml.Node{Kind: yaml.SequenceNode}
	spec, written := map[string]*yaml.Node{"hosts": hosts}, map[[3]string]*yaml.Node{}
	for _, g := range grants {
		c := changeOf(g)
		if sharers[c] == 1 {
			hosts.Content = append(hosts.Content, wholeEntry(g))
			continue
		}
		if written[c] == nil {
			written[c] = quotedFields("becomes", c[0], "loses", c[1], "contents", c[2])
			written[c].Anchor = fmt.Sprint("c", len(written))
			changes.Content, spec["changes"] = append(changes.Content, written[c]), changes
		}
		if serial := serialOf(g.Machine); serial != "" && serials[serial] == 1 {
			g.Machine = serialPrefix + serial
		}
		line := quotedFields("host", g.Host, "machine", g.Machine, "disk", strings.TrimPrefix(g.Disks, serialPrefix), "token", g.Token)
		merge := []*yaml.Node{{Kind: yaml.ScalarNode, Value: "<<"}, {Kind: yaml.AliasNode, Value: written[c].Anchor}}
		line.Style, line.Content = yaml.FlowStyle, append(merge, line.Content...)
		hosts.Content = append(hosts.Content, line)
	}
	return writeGrant(name, grants, spec)
}

func writeGrant(name string, grants []Grant, spec map[string]*yaml.Node) ([]byte, error) {
	for i, g := range grants {
		if g.Host == "" || g.Token == "" {
			return nil, fmt.Errorf("write grant %s: entry %d needs a host and a token", quote(name), i+1)
		}
	}
	out := bytes.NewBufferString(grantPreamble)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Metadata   *yaml.Node
		Spec       map[string]*yaml.Node
	}{APIVersion, kindGrant, quotedFields("name", name), spec})
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("write grant %s: %w", quote(name), err)
	}
	return out.Bytes(), nil
}

// quotedFields makes a mapping of the pairs that have a value. Quotes keep a token of digits a
// string, and what a BMC said on one line.
func quotedFields(pairs ...string) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			value := text(strings.ToValidUTF8(pairs[i+1], "\ufffd"), 0)
			value.Style = yaml.DoubleQuotedStyle
			mapping.Content = append(mapping.Content, text(pairs[i], 0), value)
		}
	}
	return mapping
}
