package sim_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/sim"
)

func discovery(a api) {
	same(a.t, "version", a.ok("GET", "/", nil)["default_version"].(object)["version"], a.version)
	same(a.t, "header", a.do("GET", "/v1/", nil).header.Get("X-OpenStack-Ironic-API-Maximum-Version"), a.version)
	a.expect(404, "", "GET", "/v1/nothing", nil)
	drivers := a.ok("GET", "/v1/drivers?detail=true", nil)["drivers"].([]any)
	redfish := drivers[slices.IndexFunc(drivers, func(d any) bool { return d.(object)["name"] == "redfish" })].(object)
	for kind, want := range map[string]string{"boot": "redfish-virtual-media", "deploy": "direct", "inspect": "redfish", "bios": "redfish", "raid": "redfish"} {
		same(a.t, kind, redfish["default_"+kind+"_interface"], want)
	}
	same(a.t, "deploy interfaces", len(redfish["enabled_deploy_interfaces"].([]any)), 3)

	a.at(a.release+1).expect(406, "not supported", "GET", "/v1/nodes", nil)
}

func names(page object) (list []string) {
	for _, n := range page["nodes"].([]any) {
		list = append(list, fmt.Sprint(n.(object)["name"]))
	}
	return list
}

func paging(a api) {
	var uuids []string
	for _, name := range []string{"page-c", "page-a", "page-d", "page-b"} {
		uuids = append(uuids, a.ok("POST", "/v1/nodes", object{"driver": "fake-hardware", "name": name, "shard": "paging"})["uuid"].(string))
	}
	const list = "/v1/nodes?shard=paging&fields=uuid,name&limit=2"
	first := a.ok("GET", list, nil)
	same(a.t, "first page", names(first), "[page-c page-a]")
	same(a.t, "next keeps the filter", strings.Contains(first["next"].(string), "shard"), false)
	second := a.ok("GET", list+"&marker="+uuids[1], nil)
	same(a.t, "second page, which is full", []any{names(second), second["next"] != nil}, "[[page-d page-b] true]")
	same(a.t, "last page", a.ok("GET", list+"&marker="+uuids[3], nil), object{"nodes": []any{}})
	same(a.t, "by name", names(a.ok("GET", list+"&sort_key=name&sort_dir=desc&marker="+uuids[2], nil)), "[page-c page-b]")

	for _, at := range []int{2, 0} {
		a.ok("PATCH", "/v1/nodes/"+uuids[at], add("/extra/a", "b"))
		for range 3 {
			a.tick()
		}
	}
	same(a.t, "latest first", names(a.ok("GET", list+"&sort_key=updated_at&sort_dir=desc", nil)), "[page-c page-d]")
	same(a.t, "other group", names(a.ok("GET", list+"&conductor_group=other", nil)), "[]")

	a.ok("DELETE", "/v1/nodes/"+uuids[1], nil)
	a.expect(404, "could not be found", "GET", list+"&marker="+uuids[1], nil)
	a.expect(400, "", "GET", list+"&detail=true", nil)
	a.expect(400, "invalid field for sorting", "GET", list+"&sort_key=extra", nil)
	a.expect(500, "", "GET", "/v1/nodes?fields=uuid,nothing", nil)
	for _, stamp := range []string{"created_at", "updated_at"} {
		a.expect(400, "is not a valid field", "GET", "/v1/nodes?fields=uuid,"+stamp, nil)
	}
}

func masking(a api) {
	n := a.ok("POST", "/v1/nodes", object{
		"driver":        "fake-hardware",
		"driver_info":   object{"redfish_password": "p", "redfish_username": "u", "some_token": ""},
		"instance_info": object{"image_url": "u", "configdrive": "c", "image_source": "http://u:p@images.example.com/a?token=abc"},
		"extra":         object{"password": "shown"},
	})
	same(a.t, "driver_info", n["driver_info"], object{"redfish_password": "******", "redfish_username": "u", "some_token": "******"})
	same(a.t, "instance_info", n["instance_info"], object{"image_url": "******", "configdrive": "******", "image_source": "http://u:p@images.example.com/a?token=******"})
	same(a.t, "extra", n["extra"], object{"password": "shown"})
}

func records(a api) {
	h := a.enrol(sim.MachineSpec{}, object{"instance_uuid": someInstance + "3"})
	n := a.at(sim.DefaultMicroversion).ok("GET", h.path, nil)
	for _, link := range []string{"links", "ports", "portgroups", "states", "volume"} {
		delete(n, link)
	}
	same(a.t, "fields", slices.Sorted(maps.Keys(n)), strings.Fields(`allocation_uuid automated_clean bios_interface boot_interface
		boot_mode chassis_uuid clean_step conductor conductor_group console_enabled console_interface created_at deploy_interface
		deploy_step description driver driver_info driver_internal_info extra fault inspect_interface inspection_finished_at
		inspection_started_at instance_info instance_uuid last_error lessee maintenance maintenance_reason management_interface name
		network_data network_interface owner power_interface power_state properties protected protected_reason provision_state
		provision_updated_at raid_config raid_interface rescue_interface reservation resource_class retired retired_reason secure_boot
		shard storage_interface target_power_state target_provision_state target_raid_config traits updated_at uuid vendor_interface`))
	h.has(n, object{"provision_state": "enroll", "provision_updated_at": nil, "conductor_group": "", "automated_clean": nil, "traits": []any{}})

	for phrase, clash := range map[string]string{"name": "name", "UUID": "uuid", "already associated with a node": "instance_uuid"} {
		a.expect(409, phrase, "POST", "/v1/nodes", object{"driver": "redfish", clash: n[clash]})
	}
	for _, bad := range []object{{"name": "a b"}, {"name": "detail"}, {"driver": "ilo"}, {"conductor_group": "far"}, {"deploy_interface": "fake"}, {"traits": []string{}}} {
		if bad["driver"] == nil {
			bad["driver"] = "redfish"
		}
		a.expect(400, "", "POST", "/v1/nodes", bad)
	}
	for _, bad := range [][]object{
		remove("/extra/absent"), add("/extra/a/b", 1), add("/provision_state", "active"), add("/traits", []string{}),
		{{"op": "test", "path": "/name", "value": "x"}}, {{"op": "replace", "path": "/extra/absent", "value": 1}},
	} {
		a.expect(400, "", "PATCH", h.path, bad)
	}
	a.expect(409, "is associated with instance", "PATCH", h.path, add("/instance_uuid", someInstance+"4"))
	a.expect(409, "can only be made protected", "PATCH", h.path, add("/protected", true))
	h.set("/name", "renamed")
	h.set("/deploy_interface", "ramdisk")
	h.has(a.ok("PATCH", "/v1/nodes/renamed", remove("/deploy_interface")), object{"uuid": h.uuid, "deploy_interface": "direct"})

	a.expect(204, "", "PUT", h.path+"/traits", object{"traits": []string{"CUSTOM_A"}})
	a.expect(400, "", "PUT", h.path+"/traits", object{"traits": []string{"gpu"}})
	h.has(h.node(), object{"traits": []string{"CUSTOM_A"}})
}

func ports(a api) {
	h := a.managed(sim.MachineSpec{}, nil)
	p := a.ok("POST", "/v1/ports", object{"node_uuid": h.uuid, "address": "52:54:02:AA:00:01", "physical_network": "prov"})
	h.has(p, object{"address": "52:54:02:aa:00:01", "pxe_enabled": true, "physical_network": "prov", "local_link_connection": object{}})
	path := fmt.Sprint("/v1/ports/", p["uuid"])
	a.expect(409, "already exists", "POST", "/v1/ports", object{"node_uuid": h.uuid, "address": p["address"]})
	a.expect(400, "", "POST", "/v1/ports", object{"node_uuid": h.uuid, "address": "525402aa0002"})
	h.has(a.ok("PATCH", path, add("/pxe_enabled", false)), object{"pxe_enabled": false})
	first := a.ok("GET", "/v1/ports?limit=1&node="+h.uuid, nil)["ports"].([]any)[0].(object)
	rest := a.ok("GET", fmt.Sprint("/v1/ports?fields=address,node_uuid&node=", h.uuid, "&marker=", first["uuid"]), nil)["ports"].([]any)
	h.has(rest[0].(object), object{"address": p["address"], "node_uuid": h.uuid, "pxe_enabled": nil})

	h.move("adopt", "active")
	a.expect(409, "connectivity attributes", "PATCH", path, add("/pxe_enabled", true))
	a.expect(409, "Cannot update hardware address", "PATCH", path, add("/address", "52:54:02:aa:00:03"))
	a.expect(204, "", "DELETE", path, nil)
	a.expect(404, "could not be found", "GET", path, nil)
}

func portGroups(a api) {
	h := a.managed(sim.MachineSpec{}, nil)
	bond := object{"node_uuid": h.uuid, "address": "52:54:02:ab:00:01", "mode": "802.3ad"}
	group := a.ok("POST", "/v1/portgroups", bond)["uuid"]
	groupPath := fmt.Sprint("/v1/portgroups/", group)
	a.expect(409, "already exists", "POST", "/v1/portgroups", bond)
	listed := a.ok("GET", "/v1/portgroups?fields=uuid,node_uuid,name,address,mode&node="+h.uuid, nil)["portgroups"].([]any)
	h.has(listed[0].(object), bond)

	member := object{"node_uuid": h.uuid, "address": "52:54:02:ab:00:01", "portgroup_uuid": group, "physical_network": "a"}
	path := fmt.Sprint("/v1/ports/", a.ok("POST", "/v1/ports", member)["uuid"])
	member["address"], member["physical_network"] = "52:54:02:ab:00:02", "b"
	a.expect(409, "cannot become a member", "POST", "/v1/ports", member)
	a.expect(400, "", "PATCH", path, add("/local_link_connection", object{"switch_info": "leaf", "port_id": "1"}))
	a.expect(400, "datapath", "PATCH", path, add("/local_link_connection", object{"switch_id": "leaf", "port_id": "1"}))
	if a.release < sim.Ironic29Microversion {
		a.expect(500, "FOREIGN KEY", "DELETE", groupPath, nil)
	} else {
		a.expect(400, "contains ports", "DELETE", groupPath, nil)
	}

	h.move("adopt", "active")
	h.has(a.ok("PATCH", groupPath, add("/mode", "balance-xor")), object{"mode": "balance-xor"})
	a.expect(409, "connectivity attributes", "PATCH", path, remove("/portgroup_uuid"))
	a.ok("PUT", h.path+"/maintenance", object{})
	h.has(a.ok("PATCH", path, append(add("/pxe_enabled", false), remove("/portgroup_uuid")...)), object{"portgroup_uuid": group})
	h.has(a.ok("PATCH", path, remove("/portgroup_uuid")), object{"portgroup_uuid": nil})
	a.expect(204, "", "DELETE", groupPath, nil)
}

func deployValidation(a api) {
	h := a.available(used, nil)
	deploy, provision := object{"target": "active"}, h.path+"/states/provision"
	h.refusesAllBut("manage", "active")
	a.expect(400, "image_source", "PUT", provision, deploy)
	h.set("/instance_info/image_source", a.fleet.Images().URL("os.img"))
	a.expect(400, "image_checksum", "PUT", provision, deploy)
	h.set("/instance_info", a.diskImage("os.img")["instance_info"])
	a.ok("PATCH", h.path, remove("/driver_info/deploy_iso"))
	a.expect(400, "deploy_ramdisk", "PUT", provision, deploy)

	// The refused deploys have left Ironic sure that there is an image on the disk.
	h.set("/deploy_interface", "ramdisk")
	h.set("/instance_info", a.liveISO("live.iso")["instance_info"])
	h.move("active", "active")
	h.is(truth{On: true, Running: used.Root, Root: used.Root, Data: used.Data})
	h.move("deleted", "available")

	h.set("/instance_info", a.liveISO("live.iso")["instance_info"])
	h.order(object{"target": "active", "configdrive": "H4sIAAAAAAACAwMAAAAAAAAAAAA="})
	h.stepFailed(h.settle("deploy failed"), "virtual USB slot")
}
