//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/sim"
)

func runSQL(t *testing.T, cluster *lab.Cluster, format string, args ...any) {
	t.Helper()
	// Hooks call this too, so it may not end the test.
	if _, err := cluster.SQL(fmt.Sprintf(format, args...)); err != nil {
		t.Error(err)
	}
}

func sortedNames(nodes []*drift.Node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return strings.Join(names, "")
}

// listingsOnMariaDB reads ten nodes, a to j, in pages of three.
func listingsOnMariaDB(t *testing.T, cluster *lab.Cluster) {
	proxy := newProxy(t, cluster.API.URL, "")
	client, err := ironic.New(ironic.Options{URL: proxy.url})
	must(t, err)
	defer runSQL(t, cluster, "DELETE FROM nodes")
	var last *drift.Node
	for _, name := range "abcdefghij" {
		last, err = client.Create(t.Context(), []nodespec.Change{{Path: "/name", Value: string(name)}, {Path: "/driver", Value: "fake-hardware"}})
		must(t, err)
	}
	// The agent keeps this answer, and compares later stamps with it.
	patched, err := client.Patch(t.Context(), last.UUID, []nodespec.Change{{Path: "/description", Value: "changed"}})
	if must(t, err); patched.UpdatedAt.IsZero() || patched.UpdatedAt.Nanosecond() != 0 {
		t.Errorf("an update is answered with the time %s", patched.UpdatedAt)
	}
	// A person writes the reason for a hold, and the database has room for only three bytes a character.
	must(t, client.SetMaintenance(t.Context(), last.UUID, "série \U0001F525"))
	if node, err := client.Node(t.Context(), last.UUID); err != nil || node.MaintenanceReason != "série \uFFFD" {
		t.Errorf("got %+v and %v", node, err)
	}

	noon := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	// Newest first, they are j; h, g, f, d, c and a, which tie once the fractions are cut off; e; and i and b.
	const stamps = `UPDATE nodes SET updated_at = CASE WHEN name IN ('b', 'i') THEN NULL WHEN name = 'e' THEN '2020-01-01 11:59:59.9'
		WHEN name = 'j' THEN '2020-01-01 12:00:01' ELSE '2020-01-01 12:00:00.9' - INTERVAL id * 1000 MICROSECOND END`
	since := func(at time.Time) func() ([]*drift.Node, error) {
		return func() ([]*drift.Node, error) {
			nodes, _, err := client.ChangedSince(t.Context(), at, 0)
			return nodes, err
		}
	}
	all := func() ([]*drift.Node, error) { return client.Nodes(t.Context()) }
	for _, test := range []struct {
		name string
		list func() ([]*drift.Node, error)
		// meanwhile is done between the first page and the second.
		meanwhile, want string
	}{
		{"fractions are cut off", since(noon.Add(time.Microsecond)), "", "j"},
		{"a tie spans three pages", since(noon), "", "acdfghj"},
		{"nodes that were never updated come last", since(time.Time{}), "", "acdefghj"},
		{"the marker is updated", since(noon), "UPDATE nodes SET updated_at = '2020-01-01 12:00:01' WHERE name = 'g'", "acdfghj"},
		{"the marker of all nodes is updated", all, "UPDATE nodes SET updated_at = '2020-01-01 12:00:02' WHERE name = 'c'", "abcdefghij"},
		{"the marker is deleted", since(noon), "DELETE FROM nodes WHERE name = 'g'", "acdfhj"},
		{"the marker of all nodes is deleted", all, "DELETE FROM nodes WHERE name = 'c'", "abdefhij"},
	} {
		runSQL(t, cluster, stamps)
		var once sync.Once
		proxy.setHooks(func(e exchange) http.HandlerFunc {
			if strings.Contains(e.query, "marker=") {
				once.Do(func() { runSQL(t, cluster, "%s", test.meanwhile) })
			}
			return nil
		}, nil)
		if nodes, err := test.list(); err != nil || sortedNames(nodes) != test.want {
			t.Errorf("%s: got %s and %v, want %s", test.name, sortedNames(nodes), err, test.want)
		}
	}
}

// SQL makes both changes, since two requests cannot be relied on to fall within one second.
func secondChangeIsSeen(t *testing.T, cluster *lab.Cluster) {
	s := newClusterSite(t, cluster)
	h := s.addRunning("a")
	s.converge()
	d := startDaemon(t, s.configFile())
	d.awaitInSync(1)
	var once sync.Once
	s.proxy.setHooks(nil, func(e exchange) http.HandlerFunc {
		if bytes.Contains(e.reply, []byte("the first change")) {
			once.Do(func() {
				runSQL(t, cluster, "UPDATE nodes SET maintenance = 1, maintenance_reason = 'a fan' WHERE name = '%s'", h.name)
			})
		}
		return nil
	})
	runSQL(t, cluster, "UPDATE nodes SET description = 'the first change', updated_at = GREATEST(UTC_TIMESTAMP(), updated_at + INTERVAL 1 SECOND) WHERE name = '%s'", h.name)
	eventually(t, "the maintenance is reported", func() bool { return d.metric("metalsync_hosts", `reason="maintenance"`) == 1 })
	d.terminate()
}

func nameIsTakenInAnyCase(t *testing.T, cluster *lab.Cluster) {
	s := newClusterSite(t, cluster)
	theirs := s.person.enrol(s.name+"-WEB", s.newMachine("theirs", sim.MachineSpec{}))
	h := s.addQuick("web", "live.iso")
	s.configure("limits: {attempts: 1}")
	mentions(t, s.apply().expect("stuck update-failed", h).of(h).Message, "ignores case", theirs.Name)
	if got := s.person.node(h.name); got.UUID != theirs.UUID || len(got.Extra) > 0 {
		t.Errorf("the other node is now %+v", got)
	}
	s.quiet()
}
