//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

// daemon is a running "metalsync run".
type daemon struct {
	*process
	url string
}

var listening = regexp.MustCompile(`started.*listen[=":]+([\d.:]+)"?}?\n`)

// startDaemon takes a configuration that listens on 127.0.0.1:0.
func startDaemon(t *testing.T, configFile string) *daemon {
	t.Helper()
	d := &daemon{process: startBinary(t, "run", "-c", configFile)}
	eventually(t, "the daemon listens", func() bool {
		select {
		case <-d.exited:
			t.Fatal("the daemon did not start")
		default:
		}
		return listening.MatchString(d.stderr())
	})
	d.url = "http://" + listening.FindStringSubmatch(d.stderr())[1]
	return d
}

// metric sums the series that hold every part.
func (d *daemon) metric(parts ...string) (sum float64) {
	d.t.Helper()
	response, err := http.Get(d.url + "/metrics")
	must(d.t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		lacks := func(part string) bool { return !strings.Contains(line, part) }
		if !strings.HasPrefix(line, "#") && !slices.ContainsFunc(parts, lacks) {
			value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			must(d.t, err)
			sum += value
		}
	}
	must(d.t, lines.Err())
	return sum
}

func (d *daemon) leads() bool { return d.metric("metalsync_leader") == 1 }

func (d *daemon) ready() bool {
	d.t.Helper()
	response, err := http.Get(d.url + "/readyz")
	must(d.t, err)
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// awaitInSync waits until the daemon reports so many hosts, all in sync.
func (d *daemon) awaitInSync(hosts float64) {
	d.t.Helper()
	eventually(d.t, "the daemon's hosts are in sync", func() bool {
		return d.metric("metalsync_hosts", `verdict="in-sync"`) == hosts && d.metric("metalsync_hosts") == hosts
	})
}

func (d *daemon) terminate() {
	d.t.Helper()
	d.signal(syscall.SIGTERM)
	if log := d.wait().exits(0).stderr; !strings.Contains(log, "stopped") {
		d.t.Errorf("it did not stop cleanly:\n%s", log)
	}
}

func TestADaemonThatIsTerminatedSeesItsWriteThrough(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: `{listen: "127.0.0.1:0", git: {poll: 1s}}`})
	s.commit()
	d := startDaemon(t, s.configFile())
	eventually(t, "it is ready", d.ready)

	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		if e.action() == "active" {
			d.signal(syscall.SIGTERM)
		}
		return nil
	}, nil)
	h := s.addQuick("a", "live.iso")
	s.commit()
	if log := d.wait().exits(0).stderr; !strings.Contains(log, "action=deploy risk=destructive result=accepted") {
		t.Errorf("it did not wait for Ironic's answer:\n%s", log)
	}
	if last := s.repository.published().of(h); last.Verdict != drift.Working {
		t.Errorf("the last report has %+v", last)
	}
	s.converge()
	s.expectVerbs(h, "manage", "provide", "active")

	mentions(t, s.run("explain", "--history", h.name).exits(0).stdout, "deploy", "in sync")
	var history struct{ Events []struct{ Commit string } }
	must(t, json.Unmarshal([]byte(s.run("explain", "--history", "-o", "json", h.name).exits(0).stdout), &history))
	if len(history.Events) == 0 || history.Events[0].Commit != s.repository.git("rev-parse", "HEAD") {
		t.Errorf("the history is %+v", history)
	}
}
