//go:build e2e

package ironic

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/nodespec"
)

func TestRealIronic(t *testing.T) {
	server := lab.StartIronic(t, lab.IronicOptions{User: "admin", Password: "s3cret", ExtraConf: "[api]\nmax_limit = 3\n" +
		"[conductor]\nnode_locked_retry_attempts = 1\nsync_power_state_interval = 0\n[redfish]\nconnection_attempts = 1\n"})
	options := Options{URL: server.URL + "/v1", Basic: func() (string, string, error) { return "admin", "s3cret", nil }}
	r := &realIronic{client: connect(t, options), options: options, release: server.Release}
	t.Run("login", r.login)
	t.Run("listing", r.listing)
	// These three follow one node through its life.
	t.Run("records", r.records)
	t.Run("deploy", r.deploy)
	t.Run("removal", r.removal)
	t.Run("refusals", r.refusals)
	t.Run("updated_at", r.updatedAt)
	t.Run("BMC", r.bmc)
}

type realIronic struct {
	client  *Client
	options Options
	release lab.Release
}

func (r *realIronic) enrol(t *testing.T, name string, fields ...nodespec.Change) *drift.Node {
	t.Helper()
	node, err := r.client.Create(t.Context(), append([]nodespec.Change{{Path: "/name", Value: name}, {Path: "/driver", Value: "fake-hardware"}}, fields...))
	must(t, err)
	return node
}

func (r *realIronic) settled(t *testing.T, uuid string) *drift.Node {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		node, err := r.client.Node(t.Context(), uuid)
		must(t, err)
		if node.Reservation == "" {
			return node
		}
	}
	t.Fatal("the node stayed locked")
	return nil
}

func (r *realIronic) reach(t *testing.T, uuid string, p Provision, state string) {
	t.Helper()
	must(t, r.client.Provision(t.Context(), uuid, p))
	if node := r.settled(t, uuid); node.ProvisionState != state {
		t.Fatalf("%s led to %s: %s", p.Verb, node.ProvisionState, node.LastError)
	}
}

func (r *realIronic) login(t *testing.T) {
	capabilities, err := connect(t, Options{URL: strings.Replace(r.client.Address(), "//", "//admin:s3cret@", 1)}).Capabilities(t.Context())
	must(t, err)
	redfish := capabilities.Drivers["redfish"]
	if capabilities.Microversion < 82 || !slices.Contains(redfish.Enabled["deploy"], "ramdisk") || redfish.Default["power"] != "redfish" {
		t.Errorf("got %+v", capabilities)
	}
	for _, user := range []string{"", "admin:wrong@"} {
		_, err = connect(t, Options{URL: strings.Replace(r.client.Address(), "//", "//"+user, 1)}).Nodes(t.Context())
		wantKind(t, err, Denied)
	}
}

func (r *realIronic) listing(t *testing.T) {
	for i := range 9 {
		node := r.enrol(t, fmt.Sprint("n", i), nodespec.Change{Path: "/properties/memory_mb", Value: 1048576})
		_, err := r.client.Patch(t.Context(), node.UUID, []nodespec.Change{{Path: "/shard", Value: fmt.Sprint("s", i%2)}})
		must(t, err)
		for _, last := range []string{"BB", "aa"} {
			_, err := r.client.CreatePort(t.Context(), drift.Port{NodeUUID: node.UUID, MAC: fmt.Sprintf("52:54:00:00:%02d:%s", i, last), PXE: last == "aa"})
			must(t, err)
		}
	}
	for _, test := range []struct {
		shard, group string
		want         int
	}{{"", "", 9}, {"s0", "", 5}, {"", "other", 0}} {
		options := r.options
		options.Shard, options.ConductorGroup = test.shard, test.group
		nodes, err := connect(t, options).Nodes(t.Context())
		if err != nil || len(nodes) != test.want {
			t.Fatalf("%+v: %d nodes, %v", test, len(nodes), err)
		}
		for _, n := range nodes {
			if len(n.Ports) != 2 || !n.Ports[0].PXE || n.Ports[1].PXE {
				t.Errorf("got the ports %+v", n.Ports)
			}
			if n.Properties["memory_mb"] != json.Number("1048576") || n.UpdatedAt.IsZero() || n.Interfaces["boot"] != "fake" {
				t.Errorf("got %+v", n)
			}
		}
	}
	nodes, err := r.client.Nodes(t.Context())
	must(t, err)
	r.enrol(t, "never-updated")
	changed, _, err := r.client.ChangedSince(t.Context(), nodes[2].UpdatedAt, 0)
	if err != nil || len(changed) != 7 || changed[0].Name != "n8" {
		t.Errorf("%d changed, %v", len(changed), err)
	}
}

func (r *realIronic) records(t *testing.T) {
	ctx := t.Context()
	r.enrol(t, "life",
		nodespec.Change{Path: "/uuid", Value: someUUID},
		nodespec.Change{Path: "/extra/gone", Value: 1},
		nodespec.Change{Path: "/automated_clean", Value: false})
	node, err := r.client.Patch(ctx, someUUID, []nodespec.Change{{Path: "/extra/gone"}, {Path: "/automated_clean"}})
	if err != nil || node.Extra != nil || node.AutomatedClean != nil {
		t.Fatalf("got %+v, %v", node, err)
	}
	port, err := r.client.CreatePort(ctx, drift.Port{NodeUUID: someUUID, MAC: "52:54:00:ff:00:01", PhysicalNetwork: "p",
		LocalLink: map[string]any{"switch_id": "52:54:00:ff:ff:ff", "port_id": "1"}})
	must(t, err)
	must(t, setPXE(ctx, r.client, port))
	if ports, err := r.client.Ports(ctx, someUUID); err != nil || len(ports) != 1 || !ports[0].PXE || ports[0].LocalLink["port_id"] != "1" {
		t.Errorf("got %+v, %v", ports, err)
	}
	r.reach(t, someUUID, Provision{Verb: "manage"}, "manageable")
	must(t, r.client.SetRAID(ctx, someUUID, map[string]any{"logical_disks": []any{object{"size_gb": 10, "raid_level": "1"}}}))
	must(t, r.client.SetTraits(ctx, someUUID, []string{"CUSTOM_B", "CUSTOM_A"}))
	node = r.settled(t, someUUID)
	if node.TargetRAIDConfig == nil || !slices.Equal(node.Traits, []string{"CUSTOM_A", "CUSTOM_B"}) {
		t.Errorf("got %+v", node)
	}
	must(t, r.client.SetRAID(ctx, someUUID, nil))
	must(t, r.client.SetTraits(ctx, someUUID, nil))
}

func (r *realIronic) deploy(t *testing.T) {
	ctx := t.Context()
	r.reach(t, someUUID, Provision{Verb: "clean", Steps: []Step{{Interface: "bios", Step: "factory_reset"}}}, "manageable")
	r.reach(t, someUUID, Provision{Verb: "provide"}, "available")
	// Ironic looks a step up only once the request has passed its schema.
	err := r.client.Provision(ctx, someUUID, Provision{Verb: "active", Steps: []Step{{Interface: "deploy", Step: "deploy", Priority: 100}}})
	wantKind(t, err, Refused)
	if !strings.Contains(fmt.Sprint(err), "is a core step") {
		t.Error(err)
	}
	r.settled(t, someUUID)
	r.reach(t, someUUID, Provision{Verb: "active", ConfigDrive: map[string]any{"user_data": "#cloud-config"}}, "active")
	must(t, r.client.Power(ctx, someUUID, "soft power off"))
	if node := r.settled(t, someUUID); node.PowerState != "power off" || node.Traits != nil || node.TargetRAIDConfig != nil {
		t.Errorf("got %+v", node)
	}
	wantKind(t, r.client.Delete(ctx, someUUID), WrongState)
	_, err = r.client.Patch(ctx, someUUID, []nodespec.Change{{Path: "/deploy_interface", Value: "direct"}})
	wantKind(t, err, WrongState)
	_, err = r.client.Patch(ctx, someUUID, []nodespec.Change{{Path: "/protected", Value: true}})
	must(t, err)
	wantKind(t, r.client.Provision(ctx, someUUID, Provision{Verb: "deleted"}), Refused)
	_, err = r.client.Patch(ctx, someUUID, []nodespec.Change{{Path: "/protected", Value: false}})
	must(t, err)
	r.reach(t, someUUID, Provision{Verb: "deleted"}, "available")
}

func (r *realIronic) removal(t *testing.T) {
	ctx := t.Context()
	ports, err := r.client.Ports(ctx, someUUID)
	if err != nil || len(ports) != 1 {
		t.Fatalf("got %+v, %v", ports, err)
	}
	port := ports[0]
	must(t, r.client.SetMaintenance(ctx, someUUID, "test"))
	wantKind(t, r.client.Provision(ctx, someUUID, Provision{Verb: "active"}), WrongState)
	for range 2 {
		must(t, r.client.DeletePort(ctx, port.UUID))
		must(t, r.client.Delete(ctx, someUUID))
	}
	_, err = r.client.Node(ctx, someUUID)
	wantKind(t, err, NotFound)
	_, err = r.client.Ports(ctx, someUUID)
	wantKind(t, err, NotFound)
	_, err = r.client.CreatePort(ctx, port)
	wantKind(t, err, NotFound)
}

func (r *realIronic) refusals(t *testing.T) {
	ctx := t.Context()
	node := r.enrol(t, "twin", nodespec.Change{Path: "/driver_info/ipmi_password", Value: "stored-marker"})
	_, err := r.client.Create(ctx, []nodespec.Change{{Path: "/name", Value: "twin"}, {Path: "/driver", Value: "fake-hardware"}})
	wantKind(t, err, Duplicate)
	port := drift.Port{NodeUUID: node.UUID, MAC: "52:54:00:ff:00:02"}
	_, err = r.client.CreatePort(ctx, port)
	must(t, err)
	_, err = r.client.CreatePort(ctx, port)
	wantKind(t, err, Duplicate)
	wantKind(t, r.client.Provision(ctx, node.UUID, Provision{Verb: "active"}), WrongState)
	for _, path := range []string{"/driver_info/absent/password", "/driver_info/bad.password", "/password"} {
		_, err = r.client.Patch(ctx, node.UUID, []nodespec.Change{{Path: path, Value: "sent-marker"}})
		wantKind(t, err, Refused)
		if strings.Contains(fmt.Sprint(err), "marker") {
			t.Errorf("a password shows in %v", err)
		}
	}
}

// updatedAt pins down what ChangedSince can see.
func (r *realIronic) updatedAt(t *testing.T) {
	ctx := t.Context()
	node := r.enrol(t, "clock")
	if !node.UpdatedAt.IsZero() {
		t.Error("a new node has an updated_at")
	}
	var port drift.Port
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"set maintenance", func() error { return r.client.SetMaintenance(ctx, node.UUID, "test") }},
		{"clear maintenance", func() error { return r.client.ClearMaintenance(ctx, node.UUID) }},
		{"power", func() error { return r.client.Power(ctx, node.UUID, "power on") }},
		{"traits", func() error { return r.client.SetTraits(ctx, node.UUID, []string{"CUSTOM_A"}) }},
		{"create port", func() (err error) {
			port, err = r.client.CreatePort(ctx, drift.Port{NodeUUID: node.UUID, MAC: "52:54:00:ff:00:03"})
			return err
		}},
		{"change port", func() error { return setPXE(ctx, r.client, port) }},
		{"delete port", func() error { return r.client.DeletePort(ctx, port.UUID) }},
		{"manage", func() error { return r.client.Provision(ctx, node.UUID, Provision{Verb: "manage"}) }},
	} {
		before := node.UpdatedAt
		must(t, step.do())
		node = r.settled(t, node.UUID)
		// Ironic 29 makes a port without the node's lock.
		moves := step.name != "create port" || r.release == lab.Ironic21
		if node.UpdatedAt.After(before) != moves {
			t.Errorf("%s: updated_at went from %s to %s", step.name, before, node.UpdatedAt)
		}
	}
}

func (r *realIronic) bmc(t *testing.T) {
	ctx := t.Context()
	arrived, release := make(chan struct{}, 100), make(chan struct{})
	bmc := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived <- struct{}{}
		<-release
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer bmc.Close()
	node := r.enrol(t, "locked", nodespec.Change{Path: "/driver", Value: "redfish"}, nodespec.Change{Path: "/driver_info", Value: object{
		"redfish_address": bmc.URL, "redfish_username": "u", "redfish_password": "p", "redfish_system_id": "/redfish/v1/Systems/1"}})
	must(t, r.client.Provision(ctx, node.UUID, Provision{Verb: "manage"}))
	<-arrived
	wantKind(t, r.client.SetMaintenance(ctx, node.UUID, "test"), Busy)
	_, err := r.client.Patch(ctx, node.UUID, []nodespec.Change{{Path: "/extra/a", Value: 1}})
	wantKind(t, err, Busy)
	close(release)
	// The release of the lock comes after the last change of state.
	node = r.settled(t, node.UUID)
	if !node.UpdatedAt.After(node.ProvisionUpdatedAt) {
		t.Errorf("updated at %s, provisioned at %s", node.UpdatedAt, node.ProvisionUpdatedAt)
	}
	err = r.client.CheckBMC(ctx, node.UUID)
	wantKind(t, err, Refused)
	if !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("the BMC's answer is missing from %v", err)
	}
	fake := r.enrol(t, "reachable")
	must(t, r.client.CheckBMC(ctx, fake.UUID))
	must(t, r.client.SetSecureBoot(ctx, fake.UUID, true))
}

func setPXE(ctx context.Context, client *Client, port drift.Port) error {
	_, err := client.UpdatePort(ctx, drift.Port{UUID: port.UUID}, drift.Port{PXE: true})
	return err
}
