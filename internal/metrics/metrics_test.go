package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
)

func newRunning() *Metrics { return New("lab", "1.2.3", func() bool { return false }) }

func scrape(t *testing.T, m *Metrics) string {
	t.Helper()
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if response.Code != http.StatusOK {
		t.Fatalf("the scrape gave %d: %s", response.Code, response.Body)
	}
	return response.Body.String()
}

// expect fails the test unless these are all the series that begin with the prefix.
func expect(t *testing.T, m *Metrics, prefix string, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(scrape(t, m)) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			got = append(got, rest)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s:\n%s", prefix, diff)
	}
}

func TestAStandbyShowsZerosAndNoHosts(t *testing.T) {
	expect(t, newRunning(), "metalsync_",
		`build_info{site="lab",version="1.2.3"} 1`,
		`last_good_pass_timestamp_seconds{site="lab"} 0`,
		`leader{site="lab"} 0`,
		`passes_total{result="error",site="lab"} 0`,
		`passes_total{result="ok",site="lab"} 0`,
		`paused{site="lab"} 0`,
		`report_unpushed{site="lab"} 0`)
}

func TestEverySeriesNamesTheSite(t *testing.T) {
	body := scrape(t, newRunning())
	for line := range strings.Lines(body) {
		if !strings.HasPrefix(line, "#") && !strings.Contains(line, `site="lab"`) {
			t.Errorf("no site in %s", line)
		}
	}
	if !strings.Contains(body, "\ngo_goroutines{") {
		t.Error("the Go collector is missing")
	}
}

func TestAPoolHasASeriesForEachUse(t *testing.T) {
	m := newRunning()
	m.Report(&drift.Report{Pools: []drift.Pool{{ResourceClass: "gpu", Free: 3, Used: 2, Broken: 1}}})
	const class = `{resource_class="gpu",site="lab",`
	expect(t, m, "metalsync_pool_hosts", class+`use="broken"} 1`, class+`use="busy"} 0`, class+`use="free"} 3`, class+`use="used"} 2`)
}

func TestEachReportReplacesTheCountsUntilTheTermEnds(t *testing.T) {
	m := newRunning()
	m.Lead()
	dead := drift.HostReport{Verdict: drift.Unknown, Reason: "bmc-unreachable"}
	m.Report(&drift.Report{Hosts: []drift.HostReport{dead, {Verdict: drift.InSync}, dead}})
	expect(t, m, "metalsync_leader", `{site="lab"} 1`)
	expect(t, m, "metalsync_hosts", `{reason="",site="lab",verdict="in-sync"} 1`, `{reason="bmc-unreachable",site="lab",verdict="unknown"} 2`)

	m.Report(&drift.Report{Hosts: []drift.HostReport{{Verdict: drift.InSync}}})
	expect(t, m, "metalsync_hosts", `{reason="",site="lab",verdict="in-sync"} 1`)

	m.StandBy()
	expect(t, m, "metalsync_leader", `{site="lab"} 0`)
	expect(t, m, "metalsync_hosts")
	expect(t, m, "metalsync_oldest_stuck_host_age_seconds")
}

func TestTheOldestStuckHostAgesBetweenReports(t *testing.T) {
	const name = "metalsync_oldest_stuck_host_age_seconds"
	synctest.Test(t, func(t *testing.T) {
		m, now := newRunning(), time.Now()
		m.Report(&drift.Report{Hosts: []drift.HostReport{
			{Verdict: drift.Stuck, Since: now.Add(-time.Minute)},
			{Verdict: drift.Stuck, Since: now.Add(-2 * time.Minute)},
			{Verdict: drift.Stuck},
			{Verdict: drift.Working, Since: now.Add(-time.Hour)},
		}})
		time.Sleep(time.Second)
		expect(t, m, name, `{site="lab"} 121`)

		// Another agent's clock may have been ahead.
		m.Report(&drift.Report{Hosts: []drift.HostReport{{Verdict: drift.Stuck, Since: now.Add(time.Hour)}}})
		expect(t, m, name, `{site="lab"} 0`)
		m.Report(&drift.Report{})
		expect(t, m, name, `{site="lab"} 0`)
	})
}

func TestOnlyAGoodPassMovesTheTimestamp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newRunning()
		m.GoodPass()
		time.Sleep(time.Hour)
		m.FailedPass()
		m.FailedPass()
		// The clock of synctest starts at the year 2000.
		expect(t, m, "metalsync_last_good_pass_timestamp_seconds", `{site="lab"} 9.466848e+08`)
		expect(t, m, "metalsync_passes_total", `{result="error",site="lab"} 2`, `{result="ok",site="lab"} 1`)
	})
}

func TestStepsAndRequestsAreCountedWithoutOutsideText(t *testing.T) {
	m := newRunning()
	for _, image := range []string{"a.iso", "b.iso"} {
		m.Step(drift.Step{Action: drift.Deploy, Risk: drift.Destructive, Detail: image}, "accepted")
	}
	expect(t, m, "metalsync_steps_total", `{action="deploy",result="accepted",risk="destructive",site="lab"} 2`)

	m.Request("ironic", http.MethodPut, http.StatusConflict)
	m.Request("bmc", http.MethodGet, 0)
	expect(t, m, "metalsync_requests_total",
		`{code="409",method="PUT",service="ironic",site="lab"} 1`, `{code="error",method="GET",service="bmc",site="lab"} 1`)
}

func TestThePauseIsAskedAtEachScrape(t *testing.T) {
	paused := true
	m := New("lab", "", func() bool { return paused })
	expect(t, m, "metalsync_paused", `{site="lab"} 1`)
	paused = false
	expect(t, m, "metalsync_paused", `{site="lab"} 0`)
}
