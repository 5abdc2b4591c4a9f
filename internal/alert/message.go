package alert

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/plan"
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
	// Text is what chat services show. It leaves out Cause, which could mention people or hold markup.
	Text string `json:"text"`
}

func (c change) message(site string) Message {
	return Message{
		Site: site, Status: c.status, ID: c.ID, Reason: c.Reason, Cause: c.Cause, Remedy: c.Remedy, Since: c.Since.UTC(),
		Hosts: append([]string{}, c.Hosts[:min(len(c.Hosts), hostsListed)]...), HostCount: len(c.Hosts),
		Text: fmt.Sprintf("metalsync at %s: %s (%s).", site, c.headline(), inert(c.Reason)),
	}
}

func (c change) headline() string {
	switch {
	case c.ID == outageID && c.status == firing:
		return "Ironic cannot be used, so no host is checked"
	case c.ID == outageID:
		return "Ironic can be used again"
	}
	verb := "are"
	if len(c.Hosts) == 1 {
		verb = "is"
	}
	if c.status == resolved {
		verb += " no longer"
	}
	trouble := string(verdictOf(c.Reason))
	if plan.Reason(c.Reason) == plan.CameBack {
		trouble = "back after leaving management"
	}
	return fmt.Sprintf("%s %s %s", someOf(c.Hosts), verb, trouble)
}

// someOf names the first few.
func someOf(hosts []string) string {
	var names []string
	for _, name := range hosts[:min(len(hosts), hostsInText)] {
		names = append(names, inert(name))
	}
	text := strings.Join(names, ", ")
	if more := len(hosts) - len(names); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9._~-]`)

func inert(name string) string { return notInNames.ReplaceAllString(name, "?") }
