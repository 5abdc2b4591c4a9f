package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/sim"
)

// cluster is a world of hosts in service, as whatever runs on them would see it: a host is out
// from its drain, or the first harm to it, until it passes a health check.
type cluster struct {
	*World
	// refuses says whether a hook fails for a host.
	refuses func(hook, host string) bool
	// turn lets one hook at a time be answered.
	turn sync.Mutex

	mu sync.Mutex
	// events holds "drain a", "harm a" and "health a" in order, and payloads what the hooks got.
	events   []string
	payloads []map[string]any
	out      map[string]bool
	// moments holds who was out whenever one more went out.
	moments [][]string
}

// newCluster deploys hosts h000, h001 and so on, dealt in turn to racks r0, r1 and so on.
func newCluster(t *testing.T, hosts, racks int, options sim.IronicOptions) *cluster {
	t.Helper()
	// Each step outlasts a tick of the clock below, so that the agent sees it.
	options.Durations = sim.Durations{BMC: 2 * time.Second, Boot: 30 * time.Second, Step: 20 * time.Second}
	c := &cluster{World: New(t, options), out: map[string]bool{}, refuses: func(string, string) bool { return false }}
	// A coarse clock saves most of the rounds in which the agent would only poll.
	c.Skip = func(until time.Time) {
		if until.After(c.Now()) {
			until = until.Add(15 * time.Second)
		}
		c.Wait(until)
	}
	for i := range hosts {
		c.Add(fmt.Sprintf("h%03d", i), "v1.qcow2", sim.MachineSpec{}).Labels = map[string]string{"rack": fmt.Sprint("r", i%racks)}
	}
	c.Options.Policy.AtOnce = hosts
	c.expectAll(c.Apply(), "in-sync")
	for _, host := range c.Hosts {
		host.Machine.Change(func(s *sim.State) { s.Data = "ceph" })
	}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.Options.Drain = hooks.Hook{URL: server.URL}
	c.Options.Health = hooks.Hook{URL: server.URL}
	c.Options.Policy.Drain, c.Options.Policy.Health = true, true
	c.Fleet.OnHarm(func(harm sim.Harm) { c.note("harm", harm.Machine.Name()) })
	return c
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var payload map[string]any
	if err := json.NewDecoder(r.Body).Decode(&payload); err != nil {
		c.T.Errorf("a hook got no JSON: %v", err)
	}
	host, _ := payload["host"].(map[string]any)
	hook, name := fmt.Sprint(payload["hook"]), fmt.Sprint(host["name"])
	c.turn.Lock()
	defer c.turn.Unlock()
	c.payloads = append(c.payloads, payload)
	if c.refuses(hook, name) {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	c.note(hook, name)
}

func (c *cluster) note(what, host string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if event := what + " " + host; what != "harm" || !slices.Contains(c.events, event) {
		c.events = append(c.events, event)
	}
	if what == "health" {
		delete(c.out, host)
	} else if !c.out[host] {
		c.out[host] = true
		c.moments = append(c.moments, slices.Sorted(maps.Keys(c.out)))
	}
}

// story returns the events of one host.
func (c *cluster) story(host string) string {
	var story []string
	for _, event := range c.events {
		if what, found := strings.CutSuffix(event, " "+host); found {
			story = append(story, what)
		}
	}
	return strings.Join(story, " ")
}

// mostOut returns the most hosts that were out together, in all and in one rack.
func (c *cluster) mostOut() (all, inOneRack int) {
	for _, out := range c.moments {
		racks := map[string]int{}
		for _, name := range out {
			rack := c.Hosts[name].Labels["rack"]
			racks[rack]++
			all, inOneRack = max(all, len(out)), max(inOneRack, racks[rack])
		}
	}
	return all, inOneRack
}

// expectTouched fails unless exactly these hosts were ever drained or harmed.
func (c *cluster) expectTouched(want ...string) {
	c.T.Helper()
	if got := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.moments...)))); !slices.Equal(got, want) {
		c.T.Fatalf("took down %q, want %q: %q", got, want, c.events)
	}
}

// reimage declares and grants an image, for all hosts if it names none.
func (c *cluster) reimage(image string, names ...string) {
	c.T.Helper()
	for name, host := range c.Hosts {
		if len(names) == 0 || slices.Contains(names, name) {
			host.Image = c.Image(image)
		}
	}
	c.Grant()
}

func (c *cluster) expectAll(report *drift.Report, verdict string) {
	c.T.Helper()
	for name := range c.Hosts {
		c.Expect(report, verdicts{name: verdict})
	}
}
