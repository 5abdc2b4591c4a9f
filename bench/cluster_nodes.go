//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

// copyNodes puts the nodes that the agent has taken over in the simulated Ironic into the cluster's
// database, since adopting them there would take half an hour. One enrolled node gives the other columns.
func (c *clusterSite) copyNodes() {
	must(enrol(c.api, c.machines[0], c.iso))
	var script strings.Builder
	script.WriteString(`CREATE TEMPORARY TABLE node SELECT * FROM nodes;
CREATE TEMPORARY TABLE port SELECT * FROM ports;
BEGIN;
DELETE FROM ports;
DELETE FROM nodes;
`)
	for i, node := range c.ironic.Nodes() {
		fmt.Fprintf(&script, "UPDATE node SET id = %d, %s;\nINSERT INTO nodes SELECT * FROM node;\n", i+1, assignments(node))
		for _, mac := range node.MACs {
			fmt.Fprintf(&script, "UPDATE port SET id = id + 1, uuid = UUID(), node_id = %d, address = %s;\nINSERT INTO ports SELECT * FROM port;\n", i+1, literal(mac))
		}
	}
	must(c.cluster.SQL(script.String() + "COMMIT;"))
}

func assignments(node sim.Node) string {
	var list []string
	for column, value := range (object{
		"uuid": node.UUID, "name": node.Name, "instance_uuid": node.InstanceUUID,
		"provision_state": node.ProvisionState, "power_state": node.PowerState,
		"protected": node.Protected, "automated_clean": node.AutomatedClean,
		"updated_at": node.UpdatedAt, "provision_updated_at": node.ProvisionUpdatedAt,
		"driver_info": node.DriverInfo, "instance_info": node.InstanceInfo, "properties": node.Properties, "extra": node.Extra,
	}) {
		list = append(list, column+" = "+literal(value))
	}
	return strings.Join(list, ", ")
}

// literal gives text in hexadecimal, which needs no quoting. JSON spells true, false and null as SQL does.
func literal(value any) string {
	switch v := value.(type) {
	case time.Time:
		return v.Format("'2006-01-02 15:04:05'")
	case object:
		return literal(string(must(json.Marshal(v))))
	case string:
		if v == "" {
			return "NULL"
		}
		return fmt.Sprintf("x'%x'", v)
	}
	return string(must(json.Marshal(value)))
}
