package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Changes writes a fleet's history. Within a change, hosts that fared alike are described once.
func Changes(w io.Writer, changes []*drift.Change, s Style) error {
	out := &screen{Style: s}
	for _, c := range changes {
		when := stamp(c.Time)
		if end := stamp(c.Until); end != when && c.Until.Format(time.DateOnly) == c.Time.Format(time.DateOnly) {
			when = strings.TrimSuffix(when, " UTC") + " to " + c.Until.Format("15:04 UTC")
		} else if end != when {
			when = strings.TrimSuffix(when, " UTC") + " to " + end
		}
		out.heading(bold, when+": "+brief(c.Title))
		if c.Kind != drift.ChangePart {
			out.change(c)
		}
	}
	if len(changes) == 0 {
		out.say("", plain, "Nothing was changed or done.")
	}
	return out.flush(w)
}

func (s *screen) change(c *drift.Change) {
	const mostGroups = 20
	label := func(text string) string { return "  " + pad(text, len("Promotes  ")) }
	say := func(facts []fact) {
		for _, f := range filled(facts) {
			s.say(label(f.label), plain, brief(f.text))
		}
	}
	say([]fact{{"By", originText(c)}, {"Link", c.URL}, {"Promotes", strings.Join(c.Promotes, "; ")}})
	var groups [][]fact
	names := map[string][]string{}
	for _, h := range c.Hosts {
		facts := shareFacts(h)
		key := fmt.Sprint(facts)
		if names[key] == nil {
			groups = append(groups, facts)
		}
		names[key] = append(names[key], h.Name)
	}
	rest := len(c.Hosts)
	for _, facts := range groups[:min(len(groups), mostGroups)] {
		hosts := names[fmt.Sprint(facts)]
		s.names(label("Hosts"), hosts, maxRanges)
		say(facts)
		rest -= len(hosts)
	}
	if rest > 0 {
		say([]fact{{"Hosts", "and " + number(rest) + " more, which -o json has"}})
	}
}

// originText says who made an edit, and on whose word.
func originText(c *drift.Change) string {
	switch {
	case c.Commit == "":
		return ""
	case c.Source != drift.ByCommit:
		return approvalText(&drift.Approval{Commit: c.Commit, PullRequest: c.PullRequest, Author: c.Author, Approvers: c.Approvers}, Line) +
			" (commit " + shortCommit(c.Commit) + ")"
	}
	var claims []string
	if c.PullRequest != 0 {
		claims = append(claims, fmt.Sprint("pull request ", c.PullRequest))
	}
	if len(c.Approvers) > 0 {
		claims = append(claims, "approved by "+strings.Join(c.Approvers, ", "))
	}
	commit := "commit " + shortCommit(c.Commit) + " by " + c.Author
	if claims == nil {
		return commit
	}
	return strings.Join(claims, ", ") + ", according to " + commit
}

func shareFacts(h *drift.HostChange) []fact {
	facts := []fact{{"Changed", h.Declaration}}
	for _, f := range h.Fields {
		text := f.Field
		if f.From+f.To != "" {
			text += ": " + cmp.Or(f.From, "unset") + " -> " + cmp.Or(f.To, "unset")
		}
		facts = append(facts, fact{"Changed", text})
	}
	if h.Granted != "" {
		facts = append(facts, fact{"Granted", "the loss of " + h.Granted})
	}
	if h.Trouble != nil && (h.Result == nil || h.Trouble.Reason != h.Result.Reason) {
		facts = append(facts, fact{"Trouble", standingText(h.Trouble)})
	}
	var steps []string
	for _, step := range h.Steps {
		if step.Detail = ""; step.Risk == drift.Safe {
			steps = append(steps, string(step.Action))
		} else {
			steps = append(steps, stepText(step))
		}
	}
	facts = append(facts, fact{"Steps", strings.Join(steps, ", ")})
	if h.Result != nil {
		facts = append(facts, fact{"Result", standingText(h.Result)})
	}
	return facts
}

func standingText(s *drift.Standing) string {
	return join(": ", verdictWord(s.Verdict), reasonText(s.Reason, Line), s.Message)
}
