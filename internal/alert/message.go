package alert

import (
	"fmt"
	"regexp"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/phrase"
)

// The values of Message.Status.
const (
	firing   = "firing"
	resolved = "resolved"
)

const (
	hostsListed = 100
	hostsInText = 5
)

// Message is the body of a post.
type Message struct {
	Site   string `json:"site"`
	Status string `json:"status"`
	// ID is the same in both messages of an incident.
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	Cause  string    `json:"cause,omitempty"`
	Remedy string    `json:"remedy,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Hosts are the first of HostCount.
	Hosts     []string `json:"hosts"`
	HostCount int      `json:"hostCount"`
	// Parts are the first of those that have failed.
	Parts []FailedPart `json:"parts,omitempty"`
	// Places say where Hosts are declared. Command would free them, as a comment on a pull request at CommentAt.
	Places    []Place `json:"places,omitempty"`
	Command   string  `json:"command,omitempty"`
	CommentAt string  `json:"commentAt,omitempty"`
	// Text is what chat services show. It leaves out Cause, which could mention people or hold markup.
	Text string `json:"text"`
}

func (c change) message(site string) Message {
	return Message{
		Site: site, Status: c.status, ID: c.ID, Reason: c.Reason, Cause: c.Cause, Remedy: c.Remedy, Since: c.Since.UTC(),
		Hosts: append([]string{}, c.Hosts[:min(len(c.Hosts), hostsListed)]...), HostCount: len(c.Hosts),
		Parts: c.parts[:min(len(c.parts), hostsListed)],
		Text:  fmt.Sprintf("metalsync at %s: %s (%s).", site, c.headline(), inert(c.Reason)),
	}
}

func (c change) headline() string {
	switch {
	case c.ID == outageID && c.status == firing:
		return "Ironic cannot be used, so no host is checked"
	case c.ID == outageID:
		return "Ironic can be used again"
	case c.Reason == partFailed:
		return c.partHeadline(phrase.Plain.ListAs(c.Hosts, hostsInText, inert))
	case isHalt(c.Reason) && c.status == firing:
		return "a rollout has halted, since " + phrase.Plain.ListAs(c.Hosts, hostsInText, inert) + " failed as a canary"
	case isHalt(c.Reason):
		return "no rollout is halted by " + phrase.Plain.ListAs(c.Hosts, hostsInText, inert) + " any more"
	}
	verb := phrase.Agree(len(c.Hosts), "is", "are")
	if c.status == resolved {
		verb += " no longer"
	}
	trouble := string(verdictOf(c.Reason))
	if drift.Reason(c.Reason) == drift.ReasonCameBack {
		trouble = "back after leaving management"
	}
	return fmt.Sprintf("%s %s %s", phrase.Plain.ListAs(c.Hosts, hostsInText, inert), verb, trouble)
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9._~-]`)

func inert(name string) string { return notInNames.ReplaceAllString(name, "?") }
