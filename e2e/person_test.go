//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/sim"
)

// person uses a site's Ironic directly, past the recording proxy.
type person struct{ site *site }

// node is Ironic's record as its API gives it. These functions share no code with the agent.
type node struct {
	UUID, Name, Reservation, Fault string
	Maintenance, Protected         bool
	Properties, Extra              object

	ProvisionState    string `json:"provision_state"`
	ParentNode        string `json:"parent_node"`
	LastError         string `json:"last_error"`
	MaintenanceReason string `json:"maintenance_reason"`
	DeployInterface   string `json:"deploy_interface"`
	DriverInfo        object `json:"driver_info"`
	InstanceInfo      object `json:"instance_info"`
}

type port struct{ UUID, Address string }

var personClient = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// tryAPI calls a path below Ironic's /v1 as a person would, unseen by the proxy. Both body and out may be nil.
func (p *person) tryAPI(method, path string, body, out any) (status int, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequest(method, p.site.ironic.URL+"/v1"+path, bytes.NewReader(payload))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-OpenStack-Ironic-API-Version", fmt.Sprint("1.", p.site.ironic.Microversion))
	response, err := personClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	if err == nil && out != nil {
		err = json.Unmarshal(reply, out)
	}
	return response.StatusCode, err
}

// api is tryAPI that waits for a node's lock, and fails the test on any other error.
func (p *person) api(method, path string, body, out any) {
	p.site.t.Helper()
	eventually(p.site.t, path+" is unlocked", func() bool {
		p.site.t.Helper()
		_, err := p.tryAPI(method, path, body, out)
		if err != nil && strings.Contains(err.Error(), "is locked by host") {
			return false
		}
		must(p.site.t, err)
		return true
	})
}

// node reads a node by name or UUID.
func (p *person) node(name string) node {
	p.site.t.Helper()
	var n node
	p.api(http.MethodGet, "/nodes/"+name, nil, &n)
	return n
}

func (p *person) hasNode(name string) bool {
	p.site.t.Helper()
	status, err := p.tryAPI(http.MethodGet, "/nodes/"+name+"?fields=uuid", nil, nil)
	if status != http.StatusNotFound {
		must(p.site.t, err)
	}
	return err == nil
}

// ports returns a node's ports, sorted by address.
func (p *person) ports(name string) []port {
	p.site.t.Helper()
	var listing struct{ Ports []port }
	p.api(http.MethodGet, "/ports?node="+name, nil, &listing)
	slices.SortFunc(listing.Ports, func(a, b port) int { return strings.Compare(a.Address, b.Address) })
	return listing.Ports
}

func (p *person) macs(name string) []string {
	p.site.t.Helper()
	var macs []string
	for _, p := range p.ports(name) {
		macs = append(macs, p.Address)
	}
	return macs
}

// awaitState waits until a node exists, is in a provision state and, unless the state is one in
// which Ironic works, is unlocked.
func (p *person) awaitState(name, state string) {
	p.site.t.Helper()
	eventually(p.site.t, name+" is "+state, func() bool {
		var n node
		_, err := p.tryAPI(http.MethodGet, "/nodes/"+name, nil, &n)
		return err == nil && n.ProvisionState == state && (n.Reservation == "" || strings.HasSuffix(state, "ing"))
	})
}

// provision sends a verb by hand, and waits for a state.
func (p *person) provision(name, verb, state string) {
	p.site.t.Helper()
	p.api(http.MethodPut, "/nodes/"+name+"/states/provision", object{"target": verb}, nil)
	p.awaitState(name, state)
}

// patch sets one field of a node by hand, as in "/driver_info/deploy_iso".
func (p *person) patch(name, path string, value any) {
	p.site.t.Helper()
	change := object{"op": "add", "path": path, "value": value}
	p.api(http.MethodPatch, "/nodes/"+name, []object{change}, nil)
}

// enrol makes a node, with a port, that no site owns. Its name must start as the site's hosts' do.
func (p *person) enrol(name string, m *sim.Machine) node {
	p.site.t.Helper()
	state := m.State()
	var n node
	p.api(http.MethodPost, "/nodes", object{"name": name, "driver": "redfish", "deploy_interface": "direct", "driver_info": object{
		"redfish_address": m.Origin(), "redfish_system_id": sim.SystemPath, "redfish_username": state.Username, "redfish_password": state.Password,
		"deploy_iso": p.site.fleet.Images().DeployISO(),
	}, "boot_interface": "redfish-virtual-media"}, &n)
	p.api(http.MethodPost, "/ports", object{"node_uuid": n.UUID, "address": state.MACs[0]}, nil)
	return n
}

// removeNodes keeps a shared Ironic's listings short. A node that resists does no harm.
func (p *person) removeNodes() {
	var listing struct{ Nodes []node }
	_, _ = p.tryAPI(http.MethodGet, "/nodes?fields=uuid,name,protected", nil, &listing)
	for _, n := range listing.Nodes {
		if !strings.HasPrefix(n.Name, p.site.name+"-") {
			continue
		}
		if n.Protected {
			_, _ = p.tryAPI(http.MethodPatch, "/nodes/"+n.UUID, []object{{"op": "add", "path": "/protected", "value": false}}, nil)
		}
		_, _ = p.tryAPI(http.MethodPut, "/nodes/"+n.UUID+"/maintenance", object{}, nil)
		_, _ = p.tryAPI(http.MethodDelete, "/nodes/"+n.UUID, nil, nil)
	}
}
