package alert

import (
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// Place is where a host is declared.
type Place struct {
	Host string `json:"host"`
	File string `json:"file"`
	Line int    `json:"line"`
	URL  string `json:"url,omitempty"`
}

// point adds where the hosts of a firing alert are declared, and the comment that would free them.
func (m *Message) point(report *drift.Report, pullsURL string) {
	if m.Status != firing || m.ID == outageID {
		return
	}
	var links []string
	command, when := func(h *drift.HostReport) string { return h.Command }, "Once the cause is fixed"
	if m.Reason == partFailed {
		command, when = func(h *drift.HostReport) string { return h.HoldCommand }, "Before the repair"
	}
	for _, name := range m.Hosts {
		host := report.Host(name)
		if host == nil || host.File == "" {
			continue
		}
		m.Places = append(m.Places, Place{name, host.File, host.Line, host.URL})
		if host.URL != "" && len(links) < hostsInText {
			links = append(links, inert(name)+": "+host.URL)
		}
		// The hosts of an incident share their reason, and so their verb.
		if verb, named := strings.CutSuffix(command(host), " "+name); named && name == inert(name) {
			if m.Command == "" {
				m.Command = verb
			}
			m.Command += " " + name
		}
	}
	if m.Command != "" {
		m.CommentAt = pullsURL
		links = append(links, when+", comment `"+m.Command+"` on the drift pull request or a merged one: "+pullsURL)
	}
	m.Text = strings.Join(append([]string{m.Text}, links...), "\n")
}
