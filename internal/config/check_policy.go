package config

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/transport"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

const maxWindows = 1000

// transitionalStates are the provision states that a node passes through on its way to another.
var transitionalStates = []string{
	"verifying", "adopting", "inspecting", "inspect wait",
	"cleaning", "clean wait", "clean hold",
	"deploying", "wait call-back", "deploy hold", "deleting",
	"rescuing", "rescue wait", "unrescuing",
	"servicing", "service wait", "service hold",
}

func (c *checker) limits(l Limits) {
	c.atLeast("limits.atOnce", l.AtOnce, 1)
	c.atLeast("limits.wipesPerHour", l.WipesPerHour, 0)
	c.atLeast("limits.attempts", l.Attempts, 1)
	c.atLeast("limits.logins", l.Logins, 1)
	c.positive("limits.grantLifetime", l.GrantLifetime)
	if l.StopsPerChange != nil {
		c.atLeast("limits.stopsPerChange", *l.StopsPerChange, 0)
	}
	if l.Backoff < 0 {
		c.fail("limits.backoff", "must not be negative")
	}
	for key := range yamldoc.Entries(yamldoc.Find(c.root, "limits", "overdue")) {
		if slices.Contains(transitionalStates, key.Value) {
			c.positive("limits.overdue."+key.Value, l.Overdue[key.Value])
		} else {
			c.failAt(key.Line, "limits.overdue: not one of Ironic's transitional states%s", stateAdvice(key.Value))
		}
	}
}

func (c *checker) approvals(a Approvals, forge Forge) {
	c.atLeast("approvals.destructive", a.Destructive, 0)
	if a.Destructive > 0 && !forge.Enabled() {
		c.fail("approvals.destructive", "needs forge.repo and a login, since only the forge knows who approved")
	}
}

func stateAdvice(name string) string {
	// Ironic's own code and manual call it so.
	if yamldoc.Closest(name, append([]string{"deploy wait"}, transitionalStates...)) == "deploy wait" {
		name = "wait call-back"
	}
	if advice := yamldoc.Suggest(name, transitionalStates); advice != "" {
		return advice
	}
	return ", which are " + strings.Join(transitionalStates, ", ")
}

func (c *checker) rollout(r *Rollout) {
	c.atLeast("rollout.canary", r.Canary, 0)
	c.atLeast("rollout.maxFailures", r.MaxFailures, 1)
	if r.Soak < 0 {
		c.fail("rollout.soak", "must not be negative")
	}
	if r.Canary == 0 && r.Soak > 0 {
		c.fail("rollout.soak", "needs a canary to soak, and rollout.canary is 0")
	}
	if r.Canary == 0 && r.Promote == PromoteManually {
		c.fail("rollout.promote", "needs a canary to promote from, and rollout.canary is 0")
	}
	seen := map[LabelLimit]bool{}
	for i, limit := range r.PerLabel {
		key := item("rollout.perLabel", i)
		subject := LabelLimit{Label: limit.Label, Value: limit.Value}
		if c.require(key+".label", limit.Label, "a label of the hosts, such as rack") && seen[subject] {
			c.fail(key+".label", "an earlier item has the same label and value")
		}
		if strings.Contains(limit.Label, "=") {
			c.fail(key+".label", "expected the label's name alone; its value goes under value")
		}
		seen[subject] = true
		c.atLeast(key+".atOnce", limit.AtOnce, 1)
	}
	if len(r.Windows) > maxWindows {
		c.fail("rollout.windows", "there may be at most %d", maxWindows)
		return
	}
	for i := range r.Windows {
		c.window(item("rollout.windows", i), &r.Windows[i])
	}
}

func (c *checker) window(key string, w *Window) {
	c.positive(key+".duration", w.Duration)
	zone, err := loadZone(w.TimeZone)
	if err != nil {
		c.fail(key+".timeZone", "%v", err)
	}
	switch text := w.Schedule.text; {
	case !c.require(key+".schedule", text, `when the window opens, such as "0 22 * * MON-FRI"`):
	case strings.Contains(strings.ToLower(text), "@every"):
		c.fail(key+".schedule", `@every has no fixed start; give the times, such as "0 22 * * MON-FRI"`)
	case w.TimeZone != "" && strings.Contains(text, "TZ="):
		c.fail(key+".timeZone", "the schedule names a time zone too; keep one")
	default:
		if err := w.Schedule.compile(zone); err != nil {
			c.fail(key+".schedule", "%v", err)
		}
	}
}

func (c *checker) hook(key string, h *Hook) {
	c.command(key+".command", h.Command)
	c.webURL(key+".url", h.URL)
	c.file(key+".tokenFile", &h.TokenFile)
	c.tls(key+".tls", &h.TLS)
	c.positive(key+".timeout", h.Timeout)
	switch {
	case len(h.Command) > 0 && h.URL != "":
		c.fail(key+".url", "give command or url, not both")
	case len(h.Command) > 0 && (h.TokenFile != "" || h.TLS != transport.TLS{}):
		c.fail(key+".command", "tokenFile and tls go with url, not with command")
	// A hook that silently did nothing would let a host go down undrained.
	case !h.Enabled() && !c.failed[key+".command"] && !yamldoc.IsNull(yamldoc.Find(c.root, pathOf(key)...)):
		c.fail(key, "needs command or url")
	}
}

func (c *checker) images(i *Images) {
	c.tls("images.tls", &i.TLS)
	if i.Allow != nil && len(i.Allow) == 0 {
		c.fail("images.allow", "an empty list could mean any origin or none; leave the key out to allow any")
	}
	for n, origin := range i.Allow {
		if _, err := hooks.NewImageChecker([]string{origin}, nil, nil); err != nil {
			c.fail(item("images.allow", n), "expected an origin such as https://images.example.com, oci://registry.example.com or file://, with no user, path or pattern")
		}
	}
}
