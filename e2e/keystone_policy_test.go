//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// attempt is a request that comes under one rule. NODE and PORT in it stand for UUIDs.
type attempt struct {
	rule               nodespec.Rule
	method, path, body string
}

// attempts has the deletions last. What Ironic refuses after it has checked its policy counts as allowed.
func attempts() []attempt {
	all := []attempt{
		{nodespec.CreateNode, "POST", "/nodes", `{"driver": "absent"}`},
		{nodespec.SetProvisionState, "PUT", "/nodes/NODE/states/provision", `{"target": "provide"}`},
		{nodespec.SetPowerState, "PUT", "/nodes/NODE/states/power", `{"target": "power off"}`},
		{nodespec.SetSecureBoot, "PUT", "/nodes/NODE/states/secure_boot", `{"target": false}`},
		{nodespec.SetRAIDState, "PUT", "/nodes/NODE/states/raid", `{}`},
		{nodespec.SetTraits, "PUT", "/nodes/NODE/traits", `{"traits": []}`},
		{nodespec.SetMaintenance, "PUT", "/nodes/NODE/maintenance", `{}`},
		{nodespec.ClearMaintenance, "DELETE", "/nodes/NODE/maintenance", ""},
		{nodespec.GetBootDevice, "GET", "/nodes/NODE/management/boot_device", ""},
		{nodespec.ValidateNode, "GET", "/nodes/NODE/validate", ""},
		{nodespec.DetachMedia, "DELETE", "/nodes/NODE/vmedia", ""},
		{nodespec.ReadHistory, "GET", "/nodes/NODE/history", ""},
		{nodespec.ReadInventory, "GET", "/nodes/NODE/inventory", ""},
		{nodespec.CreatePort, "POST", "/ports", `{"node_uuid": "NODE", "address": "MAC"}`},
		{nodespec.UpdatePort, "PATCH", "/ports/PORT", `[{"op": "add", "path": "/pxe_enabled", "value": true}]`},
		{nodespec.CreatePortGroup, "POST", "/portgroups", `{"node_uuid": "NODE"}`},
		{nodespec.UpdatePortGroup, "PATCH", "/portgroups/GROUP", `[{"op": "add", "path": "/mode", "value": "802.3ad"}]`},
		{nodespec.DeletePortGroup, "DELETE", "/portgroups/GROUP", ""},
	}
	none := []object{}
	for path, value := range (object{
		"/protected": false, "/extra/a": "b", "/instance_info/a": "b", "/instance_uuid": "NODE", "/driver_info/a": "b",
		"/deploy_interface": "fake", "/driver": "fake-hardware", "/properties/a": "b", "/name": "s00-NODE", "/network_data": object{"links": none, "networks": none, "services": none},
		"/conductor_group": "", "/shard": "a", "/disable_power_off": false, "/automated_clean": false, "/resource_class": "a",
		"/owner": "OWNER", "/lessee": "LESSEE",
	}) {
		body, _ := json.Marshal([]object{{"op": "add", "path": path, "value": value}})
		all = append(all, attempt{nodespec.Change{Path: path, Value: value}.Rule(), "PATCH", "/nodes/NODE", string(body)})
	}
	return append(all, attempt{nodespec.DeletePort, "DELETE", "/ports/PORT", ""}, attempt{nodespec.DeleteNode, "DELETE", "/nodes/NODE", ""})
}

func (o *openStack) testPolicy(t *testing.T) {
	for _, rule := range nodespec.Rules() {
		if !slices.ContainsFunc(attempts(), func(a attempt) bool { return a.rule == rule }) {
			t.Errorf("%s is not tried", rule)
		}
	}
	s := o.newSite(t)
	project, other, service := o.NewProject(t, s.name), o.NewProject(t, s.name+"-other"), o.NewProject(t, elevated)
	for i, c := range []struct {
		role, project string
		// owner and lessee are the node's.
		owner, lessee string
	}{
		{"admin", "", "", ""}, {"member", "", "", ""}, {"reader", "", "", ""}, {"service", "", "", ""},
		{"admin", project, project, ""}, {"manager", project, project, ""}, {"member", project, project, ""},
		{"reader", project, project, ""}, {"service", project, project, ""},
		{"admin", project, other, project}, {"member", project, other, project}, {"reader", project, other, project},
		{"service", service, service, ""}, {"service", service, other, ""},
	} {
		login := o.NewLogin(t, fmt.Sprint(s.name, "-", i), c.role, c.project)
		client, err := ironic.New(ironic.Options{URL: o.ironic.URL, Cloud: "lab", CloudsFile: s.write("clouds.yaml", o.cloudsFile(login))})
		must(t, err)
		has, err := client.Capabilities(t.Context())
		must(t, err)
		who := fmt.Sprintf("%s (owner: %t)", has.Access.Login(), c.owner == c.project)
		if has.Unlisted != (c.project != "") || has.HidesNodes() != (c.project == project) || has.Access.OwnPolicy {
			t.Errorf("%s: %+v, unlisted %t", who, has.Access, has.Unlisted)
		}

		var made, port, group struct{ UUID string }
		mac := fmt.Sprintf("52:54:%02x:ff:ff:%02x", s.number, i)
		fields := object{"name": login.Name, "driver": "fake-hardware"}
		for key, id := range map[string]string{"owner": c.owner, "lessee": c.lessee} {
			if id != "" {
				fields[key] = id
			}
		}
		s.person.api(http.MethodPost, "/nodes", fields, &made)
		s.person.api(http.MethodPost, "/ports", object{"node_uuid": made.UUID, "address": mac}, &port)
		s.person.api(http.MethodPost, "/portgroups", object{"node_uuid": made.UUID}, &group)
		node := listed(t, client, made.UUID)
		if node.Redacted != (c.lessee != "") || node.Reservation != "" || node.LastError != "" || len(node.Ports) != 1 {
			t.Errorf("%s sees %+v", who, node)
		}

		token, fill := o.Token(t, login), strings.NewReplacer("NODE", made.UUID, "PORT", port.UUID, "GROUP", group.UUID, "MAC", mac, "OWNER", c.owner, "LESSEE", c.lessee)
		for _, a := range attempts() {
			on := node
			if a.rule == nodespec.CreateNode {
				on = nil
			}
			status, reply := o.try(t, token, a.method, fill.Replace(a.path), fill.Replace(a.body))
			if may := has.Access.May(a.rule, on); may == (status == http.StatusForbidden) || status == http.StatusUnauthorized {
				t.Errorf("%s: %s is taken to be allowed: %t, but %s %s %s gave %d %s", who, a.rule, may, a.method, a.path, a.body, status, reply)
			}
		}
		// It would be an orphan in the report of every site with system scope.
		eventually(t, "the node is deleted", func() bool {
			o.try(t, o.AdminToken, "PUT", "/nodes/"+made.UUID+"/maintenance", "{}")
			status, _ := o.try(t, o.AdminToken, "DELETE", "/nodes/"+made.UUID, "")
			return status == http.StatusNoContent || status == http.StatusNotFound
		})
	}
}

func listed(t *testing.T, client *ironic.Client, uuid string) *drift.Node {
	t.Helper()
	nodes, err := client.Nodes(t.Context())
	must(t, err)
	i := slices.IndexFunc(nodes, func(n *drift.Node) bool { return n.UUID == uuid })
	if i < 0 {
		t.Fatalf("the node %s is not listed", uuid)
	}
	return nodes[i]
}

func (o *openStack) try(t *testing.T, token, method, path, body string) (status int, reply []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, o.ironic.URL+"/v1"+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-OpenStack-Ironic-API-Version", fmt.Sprint("1.", o.ironic.Microversion))
	request.Header.Set("X-Auth-Token", token)
	response, err := personClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, reply
}
