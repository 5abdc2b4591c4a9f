package nodespec

import (
	"maps"
	"slices"
	"strings"
)

// Rule is the name of a rule in Ironic's policy.
type Rule string

// The rules that the agent's requests come under, besides those for listing nodes and ports.
const (
	CreateNode            Rule = "baremetal:node:create"
	DeleteNode            Rule = "baremetal:node:delete"
	UpdateNode            Rule = "baremetal:node:update"
	UpdateExtra           Rule = "baremetal:node:update_extra"
	UpdateInstanceInfo    Rule = "baremetal:node:update_instance_info"
	UpdateInstanceUUID    Rule = "baremetal:node:update:instance_uuid"
	UpdateDriverInfo      Rule = "baremetal:node:update:driver_info"
	UpdateInterfaces      Rule = "baremetal:node:update:driver_interfaces"
	UpdateProperties      Rule = "baremetal:node:update:properties"
	UpdateName            Rule = "baremetal:node:update:name"
	UpdateNetworkData     Rule = "baremetal:node:update:network_data"
	UpdateConductorGroup  Rule = "baremetal:node:update:conductor_group"
	UpdateOwner           Rule = "baremetal:node:update:owner"
	UpdateLessee          Rule = "baremetal:node:update:lessee"
	UpdateShard           Rule = "baremetal:node:update:shard"
	UpdateDisablePowerOff Rule = "baremetal:node:update:disable_power_off"
	DisableCleaning       Rule = "baremetal:node:disable_cleaning"
	SetProvisionState     Rule = "baremetal:node:set_provision_state"
	SetPowerState         Rule = "baremetal:node:set_power_state"
	SetSecureBoot         Rule = "baremetal:node:set_secure_boot"
	SetRAIDState          Rule = "baremetal:node:set_raid_state"
	SetTraits             Rule = "baremetal:node:traits:set"
	SetMaintenance        Rule = "baremetal:node:set_maintenance"
	ClearMaintenance      Rule = "baremetal:node:clear_maintenance"
	GetBootDevice         Rule = "baremetal:node:get_boot_device"
	ValidateNode          Rule = "baremetal:node:validate"
	DetachMedia           Rule = "baremetal:node:vmedia:detach"
	ReadHistory           Rule = "baremetal:node:history:get"
	ReadInventory         Rule = "baremetal:node:inventory:get"
	CreatePort            Rule = "baremetal:port:create"
	UpdatePort            Rule = "baremetal:port:update"
	DeletePort            Rule = "baremetal:port:delete"
	CreatePortGroup       Rule = "baremetal:portgroup:create"
	UpdatePortGroup       Rule = "baremetal:portgroup:update"
	DeletePortGroup       Rule = "baremetal:portgroup:delete"
)

// passers lists the roles that pass a rule, the usual one first: with system scope, in the
// project that owns the node, and in the one that leases it.
type passers struct{ system, owner, lessee string }

// policy is the default in Ironic's common/policy.py. Creating and deleting include their
// self_owned_node forms.
var policy = func() map[Rule]passers {
	var (
		anyMember    = passers{"member service", "member", "member"}
		ownerMember  = passers{"member service", "member service", ""}
		ownerManager = passers{"member service", "manager admin service", ""}
		deployer     = passers{"member service", "member service", "manager admin"}
		ownerReader  = passers{"reader service", "reader service", ""}
		portManager  = passers{"admin service", "manager admin service", ""}
		systemAdmin  = passers{system: "admin"}
	)
	return map[Rule]passers{
		CreateNode: {"admin service", "admin service", ""}, DeleteNode: {"admin", "admin", ""},
		UpdateNode: anyMember, UpdateExtra: anyMember, SetPowerState: anyMember, SetSecureBoot: anyMember, DetachMedia: anyMember,
		UpdateInstanceUUID: ownerMember, UpdateDriverInfo: ownerMember, UpdateProperties: ownerMember,
		UpdateName: ownerMember, UpdateNetworkData: ownerMember, SetRAIDState: ownerMember, UpdateLessee: ownerMember,
		UpdateInterfaces: ownerManager, SetTraits: ownerManager, GetBootDevice: ownerManager, UpdatePort: ownerManager,
		UpdateInstanceInfo: deployer, SetProvisionState: deployer, SetMaintenance: deployer, ClearMaintenance: deployer, ValidateNode: deployer,
		ReadHistory: ownerReader, ReadInventory: ownerReader,
		CreatePort: portManager, DeletePort: portManager, CreatePortGroup: portManager, DeletePortGroup: portManager, UpdatePortGroup: ownerManager,
		UpdateConductorGroup: {system: "member"}, UpdateOwner: {system: "member"},
		UpdateShard: systemAdmin, UpdateDisablePowerOff: systemAdmin, DisableCleaning: systemAdmin,
	}
}()

// Rules returns every rule, by name.
func Rules() []Rule { return slices.Sorted(maps.Keys(policy)) }

var fieldRules = map[string]Rule{
	"extra": UpdateExtra, "instance_info": UpdateInstanceInfo, "instance_uuid": UpdateInstanceUUID,
	"driver_info": UpdateDriverInfo, "driver": UpdateInterfaces, "properties": UpdateProperties, "name": UpdateName,
	"network_data": UpdateNetworkData, "conductor_group": UpdateConductorGroup, "shard": UpdateShard,
	"disable_power_off": UpdateDisablePowerOff, "owner": UpdateOwner, "lessee": UpdateLessee,
}

// Rule returns the one that Ironic holds a change of an existing node to.
func (c Change) Rule() Rule {
	field, _, _ := strings.Cut(c.Path[1:], "/")
	switch {
	case fieldRules[field] != "":
		return fieldRules[field]
	case strings.HasSuffix(field, "_interface"):
		return UpdateInterfaces
	case field == "automated_clean" && c.Value == false:
		return DisableCleaning
	}
	return UpdateNode
}
