package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/yamldoc"
	"github.com/metalsync/metalsync/internal/yamledit"
	"github.com/metalsync/metalsync/inventory"
)

// order is what a command asks of each host that it names.
type order struct {
	// token is new for each comment, and the same for each try.
	token, reason, by string
	now               time.Time
}

// record is the reason for a field that must have one.
func (o order) record() string { return cmp.Or(o.reason, "requested by "+o.by) }

// hostVerb is a command that edits hosts.
type hostVerb struct {
	// action begins the commit's subject, and effect ends a sentence whose subject is the commit.
	action, effect string
	edit           func(data []byte, line int, o order) ([]byte, error)
	// met reports whether a host needs no edit, or no more.
	met func(*inventory.Spec, order) bool
}

func held(spec *inventory.Spec, o order) bool {
	return spec.Hold != nil && (spec.Hold.Until.IsZero() || spec.Hold.Until.After(o.now))
}

func setsToken(field string) func([]byte, int, order) ([]byte, error) {
	return func(data []byte, line int, o order) ([]byte, error) {
		return yamledit.SetHost(data, line, map[string]string{field: o.token})
	}
}

var hostVerbs = map[string]hostVerb{
	"retry":  {"Retry", "starts the attempts afresh for", setsToken("retry"), func(s *inventory.Spec, o order) bool { return s.Retry == o.token }},
	"reboot": {"Reboot", "asks for one reboot of", setsToken("reboot"), func(s *inventory.Spec, o order) bool { return s.Reboot == o.token }},
	"hold": {
		"Hold", "holds",
		func(data []byte, line int, o order) ([]byte, error) {
			return yamledit.Hold(data, line, o.record(), o.by)
		},
		held,
	},
	"unhold": {
		"End the hold on", "ends the hold on",
		func(data []byte, line int, _ order) ([]byte, error) { return yamledit.Unhold(data, line) },
		func(s *inventory.Spec, _ order) bool { return s.Hold == nil },
	},
	"rescue": {
		"Rescue", "keeps the disks, and boots the rescue ramdisk on",
		func(data []byte, line int, _ order) ([]byte, error) {
			return yamledit.SetHost(data, line, map[string]string{"state": string(inventory.Rescue)})
		},
		func(s *inventory.Spec, _ order) bool { return s.State == inventory.Rescue },
	},
	"abandon": {
		"Abandon", "erases nothing, and deletes the node of",
		func(data []byte, line int, o order) ([]byte, error) {
			return yamledit.SetHost(data, line, map[string]string{"state": string(inventory.Abandoned), "reason": o.record()})
		},
		func(s *inventory.Spec, _ order) bool { return s.State == inventory.Abandoned },
	},
}

func (c *commands) editHosts(ctx context.Context, req request, verb hostVerb) (string, error) {
	if c.needsPasting(req.pull) {
		hosts, o, err := c.readOrder(req, verb, c.r.view.Inventory)
		if err != nil {
			return "", err
		}
		return editsToPaste(hosts, verb, o)
	}
	return c.commit(ctx, req, func(d destination) (change, error) {
		tree, before, err := c.source(ctx, d.parent)
		if err != nil {
			return change{}, err
		}
		hosts, o, err := c.readOrder(req, verb, before)
		if err != nil {
			return change{}, err
		}
		names, files := namesOf(hosts), map[string][]byte{}
		// An edit may add lines, so each file is edited from its end.
		slices.SortStableFunc(hosts, func(a, b *inventory.Host) int { return cmp.Compare(b.Line, a.Line) })
		for _, host := range hosts {
			name, data, err := fileIn(tree, files, host.File)
			if err == nil {
				files[name], err = verb.edit(data, host.Line, o)
			}
			if err != nil {
				return change{}, decline("%s cannot be edited in %s: %s. Make the edit by hand.", host.Name, host.File, err.Error())
			}
		}
		after, err := c.try(ctx, d.parent, files)
		if err == nil {
			err = checkEdit(before, after, names, func(spec *inventory.Spec) bool { return verb.met(spec, o) })
		}
		summary := "It " + verb.effect + " " + render.Names(names) + "."
		if o.reason != "" {
			summary += render.Quoting(" The reason is %s.", o.reason)
		}
		return change{render.CommandSubject(verb.action, names), o.reason, files, summary}, err
	})
}

// checkEdit wants the named hosts changed as asked, and no others. Overlays can defeat both.
func checkEdit(before, after *inventory.Inventory, names []string, met func(*inventory.Spec) bool) error {
	was, is := hostsByName(before), hostsByName(after)
	for _, name := range names {
		switch host := is[name]; {
		case host != nil && len(host.Errors) > len(was[name].Errors):
			return decline("The edit would give %s an error: %s.", name, host.Errors[0].Message)
		case host == nil || !met(&host.Spec):
			return decline("An edit of %s would have no effect on %s. Look at its profile, its annotations and any kustomization.", was[name].File, name)
		}
	}
	for _, name := range touchedHosts(before, after) {
		if !slices.Contains(names, name) {
			return decline("The edit would change %s too. Make it by hand.", name)
		}
	}
	return nil
}

// readOrder returns this site's hosts that a command names and that need the edit.
func (c *commands) readOrder(req request, verb hostVerb, inv *inventory.Inventory) ([]*inventory.Host, order, error) {
	hosts, rest, err := hostsNamed(inv, req.words)
	o := order{fmt.Sprint("comment-", req.comment.ID), reasonOf(rest), req.comment.Author, c.o.Now()}
	switch {
	case err != nil:
		return nil, o, err
	case len(hosts) == 0:
		return nil, o, decline("Name at least one host, as in %s.", commandWord+" "+req.verb+" HOST")
	case len(hosts) > maxProposed:
		return nil, o, declined(fmt.Sprintf("One command edits at most %d hosts.", maxProposed))
	}
	if hosts = c.ownHosts(hosts); len(hosts) == 0 {
		return nil, o, errNotOurs
	}
	names := namesOf(hosts)
	if hosts = slices.DeleteFunc(hosts, func(h *inventory.Host) bool { return verb.met(&h.Spec, o) }); len(hosts) == 0 {
		return nil, o, declined("Git says that already of " + render.Names(names) + ".")
	}
	return hosts, o, nil
}

// ownHosts leaves out those that another shard selects.
func (c *commands) ownHosts(hosts []*inventory.Host) []*inventory.Host {
	declared := hostsByName(c.r.view.Inventory)
	return slices.DeleteFunc(hosts, func(h *inventory.Host) bool { return declared[h.Name] != nil && c.r.view.Report.Host(h.Name) == nil })
}

// hostsNamed takes words for hosts up to "--" or the first that names none, and returns the rest.
func hostsNamed(inv *inventory.Inventory, words []string) (hosts []*inventory.Host, rest []string, err error) {
	// A BareMetalHost may be named without its namespace.
	meanings := map[string][]*inventory.Host{}
	for _, host := range inv.All() {
		if _, short, namespaced := strings.Cut(host.Name, "~"); namespaced {
			meanings[short] = append(meanings[short], host)
		}
	}
	names := make([]string, len(inv.All()))
	for i, host := range inv.All() {
		names[i], meanings[host.Name] = host.Name, []*inventory.Host{host}
	}
	for i, word := range words {
		name := strings.Replace(strings.Trim(word, "`,:"), "/", "~", 1)
		switch meant := meanings[name]; {
		case word == "--":
			return hosts, words[i+1:], nil
		case len(meant) > 1:
			return nil, nil, declined(render.Quoting("%s could be any of ", word) + render.Names(namesOf(meant)) + ".")
		case len(meant) == 1 && !slices.Contains(hosts, meant[0]):
			hosts = append(hosts, meant[0])
		case len(meant) == 0:
			return hosts, words[i:], notAHost(name, names, i)
		}
	}
	return hosts, nil, nil
}

// notAHost keeps a mistyped name from becoming the start of the reason.
func notAHost(word string, names []string, position int) error {
	switch closest := yamldoc.Closest(word, names); {
	case closest != "" && position == 0:
		return decline("No host %s is declared here. Did you mean %s?", word, closest)
	case closest != "":
		return decline("No host %s is declared here. Did you mean %s? If it begins the reason, put `--` before it.", word, closest)
	case position == 0:
		return decline("No host %s is declared here.", word)
	}
	return nil
}

func namesOf(hosts []*inventory.Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	slices.Sort(names)
	return names
}

const forkPreamble = "**metalsync cannot push to a fork.** "

// editsToPaste makes each edit in a document that has nothing else.
func editsToPaste(hosts []*inventory.Host, verb hostVerb, o order) (string, error) {
	text := forkPreamble + "Make these edits by hand."
	for _, host := range hosts {
		bare := "kind: Host\n"
		if host.Metal3 != nil {
			bare = "kind: BareMetalHost\n"
		}
		edited, err := verb.edit([]byte(bare), 1, o)
		if err != nil {
			return "", err
		}
		text += render.Quoting("\n\nFor %s, in %s", host.Name, host.File)
		if added := edited[len(bare):]; len(added) > 0 {
			text += ":\n\n" + render.Paste(added)
		} else {
			text += ", remove the hold."
		}
	}
	return text, nil
}
