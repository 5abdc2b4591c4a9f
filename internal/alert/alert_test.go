package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// reportOf takes hosts in order, as "name" or "name:reason".
func reportOf(hosts string) *drift.Report {
	report := &drift.Report{Site: "lab"}
	for _, host := range strings.Fields(hosts) {
		name, code, _ := strings.Cut(host, ":")
		report.Hosts = append(report.Hosts, drift.HostReport{Name: name, Verdict: drift.Reason(code).Verdict(), Reason: code, Message: "<!channel> " + code})
	}
	return report
}

// receiver is the webhook and the journal.
type receiver struct {
	site     journal.Site
	messages []Message
	tries    int
	down     bool
}

func (r *receiver) alerter() *Alerter {
	return New(Options{
		Log: slog.New(slog.DiscardHandler), Note: func(change func(*journal.Site)) { change(&r.site) },
		Post: func(_ context.Context, message Message) error {
			if r.tries++; r.down {
				return errors.New("down")
			}
			r.messages = append(r.messages, message)
			return nil
		},
	})
}

func (r *receiver) take() string {
	var words []string
	for _, m := range r.messages {
		words = append(words, fmt.Sprint(m.Status, " ", m.Reason, " ", m.Hosts))
	}
	r.messages = nil
	return strings.Join(words, ", ")
}

func TestStories(t *testing.T) {
	for name, story := range map[string][][2]string{
		"one cause is one incident until its last host recovers": {
			{"a:overdue b:overdue c", "firing overdue [a b]"},
			{"a b:overdue c:overdue", ""},
			{"a b c:overdue", ""},
			{"a b c", "resolved overdue [c]"},
			{"a:overdue b c", "firing overdue [a]"},
		},
		"unread, retried or failing differently is not resolved": {
			{"a:overdue", "firing overdue [a]"},
			{"a:bmc-unreachable", ""}, {"a:retrying", ""}, {"a:in-progress", ""}, {"a:steps-planned", ""},
			{"a:file-unreadable", ""}, {"a:invalid-host", ""}, {"a:deploy-failed", ""},
			{"a:on-hold", "resolved overdue [a]"},
		},
		"a tenant whose deployment recovers may stay": {
			{"a:overdue", "firing overdue [a]"},
			{"a:waiting-tenant", "resolved overdue [a]"},
		},
		"causes are apart, and a host may leave": {
			{"a:overdue b:clean-failed c:bmc-unreachable d:wipe-not-granted", "firing overdue [a], firing clean-failed [b]"},
			{"b:clean-failed", "resolved overdue [a]"},
		},
		"an incident passes from one host to the next": {
			{"a:overdue b", "firing overdue [a]"},
			{"a b:overdue", ""},
			{"a b", "resolved overdue [b]"},
		},
		"an outage is one incident, and resolves no host": {
			{"a:overdue z", "firing overdue [a]"},
			{"a:ironic-unreachable z:ironic-unreachable", "firing ironic-unreachable [a z]"},
			{"z:ironic-moved", ""},
			{"a:overdue z", "resolved ironic-unreachable []"},
		},
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restarts ", restarts), func(t *testing.T) {
				r := &receiver{}
				a := r.alerter()
				for _, step := range story {
					for _, want := range []string{step[1], ""} {
						if restarts {
							a = r.alerter()
						}
						shared, before := r.site.Alerted, fmt.Sprint(r.site.Alerted)
						err := a.Announce(t.Context(), reportOf(step[0]), r.site)
						if got := r.take(); got != want || err != nil {
							t.Fatalf("%s gave %q and %v, want %q", step[0], got, err, want)
						}
						if fmt.Sprint(shared) != before {
							t.Fatalf("%s changed the journal's map in place", step[0])
						}
					}
				}
			})
		}
	}
}

func TestFailedPostsAndLostNotesAreMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{}
		a := r.alerter()
		for _, step := range [][2]string{{"a:overdue", "firing overdue [a]"}, {"a", "resolved overdue [a]"}} {
			r.down = true
			if a.Announce(t.Context(), reportOf(step[0]), r.site) == nil {
				t.Fatal("a failed post gave no error")
			}
			r.down = false
			before := r.site
			for range 2 {
				r.site = before
				time.Sleep(notePatience)
				if err := a.Announce(t.Context(), reportOf(step[0]), r.site); err != nil || memoryOf(r.site).equal(memoryOf(before)) {
					t.Fatalf("got %v, and the journal holds %v", err, r.site.Alerted)
				}
			}
			if got := r.take(); got != step[1] {
				t.Fatalf("got %q, want %q", got, step[1])
			}
		}
	})
}

func TestReportsDoNotHurryARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{down: true}
		a := r.alerter()
		go a.Run(t.Context())
		for range 200 {
			a.Observe(reportOf("a:overdue"), journal.Site{})
			time.Sleep(100 * time.Millisecond)
		}
		// At 0, 1, 3, 7 and 15 seconds.
		if synctest.Wait(); r.tries != 5 {
			t.Errorf("%d tries in 20 seconds", r.tries)
		}
	})
}

func TestAMessageIsBoundedAndItsTextInert(t *testing.T) {
	r := &receiver{}
	hosts := "<@all>:overdue"
	for i := range 999 {
		hosts += fmt.Sprintf(" h%03d:overdue", i)
	}
	if err := r.alerter().Announce(t.Context(), reportOf(hosts), r.site); err != nil {
		t.Fatal(err)
	}
	m := r.messages[0]
	if want := "metalsync at lab: ??all?, h000, h001, h002, h003 and 995 more are stuck (overdue)."; m.Text != want {
		t.Errorf("got %q, want %q", m.Text, want)
	}
	if len(m.Hosts) != hostsListed || m.HostCount != 1000 || !slices.Contains(r.site.Alerted[m.ID].Hosts, "h998") {
		t.Errorf("%d of %d hosts are listed", len(m.Hosts), m.HostCount)
	}
}
