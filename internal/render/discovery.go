package render

import (
	"cmp"
	"strings"
)

// Discovery is what the discovery pull request proposes.
type Discovery struct {
	Hosts []DiscoveredHost
	Moves []DiscoveredMove
	// Problems are the addresses for which nothing is proposed.
	Problems []DiscoveryProblem
	// Foreign means that the branch has a person's commits, and so is not kept up to date.
	Foreign bool
}

// DiscoveredHost is a new host. Why explains its boot MAC, or the lack of one.
type DiscoveredHost struct {
	Name, Address, Model, Serial, ServiceTag, BootMAC, Why string
	Remarks                                                []string
}

// DiscoveredMove is a host's new BMC address.
type DiscoveredMove struct{ Host, From, To string }

// DiscoveryProblem says why nothing is proposed for an address.
type DiscoveryProblem struct{ Address, Message string }

// DiscoveryPullRequest gives a title, and a body of at most limit bytes, or whole if limit is 0.
func DiscoveryPullRequest(site string, d Discovery, limit int) (title, body string) {
	var newHosts, moved string
	var text document
	if d.Foreign {
		text = Proposal{Foreign: true}.sections()
	}
	if len(d.Hosts) > 0 {
		newHosts = count(len(d.Hosts), "new host")
		text = append(text, paragraph("Nothing is enrolled until you merge this. **A machine that is off may then be taken for empty, and cleaned or deployed.** "+
			"Give one that holds data `externallyProvisioned: true` first."))
	}
	if len(d.Moves) > 0 {
		moved = count(len(d.Moves), "move")
	}
	moves := tableSection("### Moves", "Host", "From", "To")
	for _, move := range d.Moves {
		moves.items = append(moves.items, tableRow(code(move.Host), code(move.From), code(move.To)))
	}
	hosts := tableSection("### New hosts", "Host", "BMC", "Machine", "Boot MAC")
	for _, h := range d.Hosts {
		machine := join(" ", code(h.Model), code(cmp.Or(h.ServiceTag, h.Serial)), prose(strings.Join(h.Remarks, " ")))
		hosts.items = append(hosts.items, tableRow(code(h.Name), code(h.Address), machine, cmp.Or(code(h.BootMAC), "None")+": "+prose(h.Why)))
	}
	problems := tableSection("### Not proposed", "Address", "Why")
	for _, p := range d.Problems {
		problems.items = append(problems.items, tableRow(code(p.Address), prose(p.Message)))
	}
	about := paragraph("metalsync keeps this pull request up to date until you commit to its branch. If you close it, another opens only when the machines change.")
	body, _ = append(text, moves, hosts, problems, about).fit(limit, "**Shortened to fit:** this pull request's files have every host, and the agent's log the rest.")
	return "Discovered at " + subjectText(site) + ": " + join(", ", newHosts, moved), body
}
