package alert

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// unreadReport is reportOf, where a reason may end in "!" to say that the BMC was not read, and
// "dead" is short for that with bmc-unreachable.
func unreadReport(hosts string) *drift.Report {
	hosts = strings.ReplaceAll(hosts, ":dead", ":bmc-unreachable!")
	report := reportOf(strings.ReplaceAll(hosts, "!", ""))
	for i, host := range strings.Fields(hosts) {
		if strings.HasSuffix(host, "!") {
			report.Hosts[i].BMCError = "no answer"
		} else {
			report.Hosts[i].Machine = &drift.Machine{}
		}
	}
	return report
}

// moment is a report at some minute, and the posts that it must cause.
type moment struct {
	minute      time.Duration
	hosts, want string
}

var unknownStories = map[string][]moment{
	"a dead BMC is announced once": {
		{0, "a:dead b", ""},
		{4, "a:dead b", ""},
		{5, "a:dead b", "firing bmc-unreachable [a]"},
		{600, "a:dead b", ""},
		{601, "a b", "resolved bmc-unreachable [a]"},
	},
	"blips do not add up, on one host or across several": {
		{0, "a:dead b", ""},
		{3, "a:dead b:dead", ""},
		{4, "a:in-progress b:dead", ""},
		{6, "a:dead b:dead", ""},
		{7, "a:dead b", ""},
		{10, "a:dead b", ""},
		{20, "a b", ""},
	},
	"a rack that is found bit by bit, and returns so, is one incident": {
		{0, "a:dead b c", ""},
		{2, "a:dead b:dead c:dead", ""},
		{5, "a:dead b:dead c:dead", "firing bmc-unreachable [a b c]"},
		{9, "a:dead b:dead c:dead", ""},
		{10, "a b:dead c", ""},
		{11, "a b c", "resolved bmc-unreachable [b]"},
	},
	"a BMC that is long dead hides no rack": {
		{0, "a:dead b c", ""},
		{5, "a:dead b c", "firing bmc-unreachable [a]"},
		{60, "a:dead b:dead c:dead", ""},
		{65, "a:dead b:dead c:dead", "firing bmc-unreachable [b c]"},
		{70, "a:dead b c", "resolved bmc-unreachable [b c]"},
	},
	"a machine that comes back is announced at once": {
		{0, "a:came-back b", "firing came-back [a]"},
		{30, "a! b", ""},
		{60, "a:came-back b", ""},
		{61, "a b", "resolved came-back [a]"},
	},
	"reasons are apart": {
		{0, "a:dead b:bmc-login-refused", ""},
		{5, "a:dead b:bmc-login-refused", "firing bmc-login-refused [b], firing bmc-unreachable [a]"},
	},
	"only a reading or a person ends it": {
		{0, "a:dead", ""},
		{2, "a:in-progress!", ""},
		{5, "a:dead", "firing bmc-unreachable [a]"},
		{6, "a:in-progress", ""}, {7, "a:invalid-host", ""}, {8, "a:bmc-login-refused", ""}, {9, "a:deploy-failed!", ""},
		{20, "a:on-hold!", "resolved bmc-unreachable [a]"},
	},
	"a BMC that returns may show a stuck host": {
		{0, "a:dead", ""},
		{5, "a:dead", "firing bmc-unreachable [a]"},
		{6, "a:overdue", "resolved bmc-unreachable [a], firing overdue [a]"},
		{7, "a:dead", ""},
		{60, "a:dead", ""},
	},
	"an outage of Ironic starts no clock, and stops none": {
		{0, "a:dead b", ""},
		{1, "a:ironic-unreachable b:ironic-unreachable", "firing ironic-unreachable [a b]"},
		{30, "a:ironic-unreachable b:ironic-unreachable", ""},
		{31, "a:dead b:bmc-partial", "resolved ironic-unreachable [], firing bmc-unreachable [a]"},
	},
}

func TestUnknownHosts(t *testing.T) {
	for name, story := range unknownStories {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restarts ", restarts), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r, start := &receiver{}, time.Now()
					a := r.alerter()
					for _, m := range story {
						time.Sleep(time.Until(start.Add(m.minute * time.Minute)))
						if restarts {
							a = r.alerter()
						}
						err := a.Announce(t.Context(), unreadReport(m.hosts), r.site)
						if got := r.take(); got != m.want || err != nil {
							t.Fatalf("at minute %d, %s gave %q and %v, want %q", m.minute, m.hosts, got, err, m.want)
						}
					}
					if open := len(r.site.Alerted); open == 0 && len(r.site.UnknownSince) > 0 {
						t.Errorf("the journal still holds %v", r.site.UnknownSince)
					}
				})
			})
		}
	}
}

func TestADeadBMCIsAnnouncedWithoutAnotherReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := &receiver{}, time.Now()
		a := r.alerter()
		a.o.ReadingAge = time.Minute
		go a.Run(t.Context())
		a.Observe(unreadReport("a:dead b:dead"), journal.Site{})
		time.Sleep(6*time.Minute - time.Second)
		synctest.Wait()
		if r.tries > 0 {
			t.Fatalf("it sent %s early", r.take())
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		if len(r.messages) != 1 {
			t.Fatalf("it sent %q", r.take())
		}
		m := r.messages[0]
		if m.Text != "metalsync at lab: a, b are unknown (bmc-unreachable)." || !m.Since.Equal(start) || len(m.ID) != 12 {
			t.Errorf("it sent %+v", m)
		}
	})
}

func TestAPostThatACrashRepeatsKeepsItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{}
		announce := func(hosts string, site journal.Site) {
			if err := r.alerter().Announce(t.Context(), unreadReport(hosts), site); err != nil {
				t.Fatal(err)
			}
			time.Sleep(blip)
		}
		announce("a b:dead", r.site)
		beforeThePost := r.site
		announce("a b:dead", beforeThePost)
		announce("a:dead b:dead", beforeThePost)
		if len(r.messages) != 2 || r.messages[0].ID != r.messages[1].ID {
			t.Errorf("it sent %+v", r.messages)
		}
	})
}
