package drift

import (
	"maps"
	"slices"
)

// Pool counts the pooled hosts of one resource class by their Use.
type Pool struct {
	// ResourceClass is empty for the nodes that have none.
	ResourceClass string `json:"resourceClass"`
	Free          int    `json:"free"`
	Used          int    `json:"used"`
	Busy          int    `json:"busy"`
	Broken        int    `json:"broken"`
}

// Use says what a pooled host is to its tenants.
type Use string

// The uses.
const (
	// Free can be given to a tenant now.
	Free Use = "free"
	// Used is reserved or deployed by a tenant.
	Used Use = "used"
	// Busy is being enrolled, cleaned or changed.
	Busy Use = "busy"
	// Broken needs a person, whether or not a tenant has it.
	Broken Use = "broken"
)

// PoolMember is a host's place in a pool.
type PoolMember struct {
	ResourceClass string `json:"resourceClass,omitempty"`
	Use           Use    `json:"use"`
	// Instance is the tenant's instance or allocation, and Lessee its project, where Ironic has them.
	Instance string `json:"instance,omitempty"`
	Lessee   string `json:"lessee,omitempty"`
}

// PoolsOf counts the hosts that are in a pool, in order of resource class.
func PoolsOf(hosts []HostReport) []Pool {
	byClass := map[string]Pool{}
	for i := range hosts {
		member := hosts[i].Pool
		if member == nil {
			continue
		}
		pool := byClass[member.ResourceClass]
		switch pool.ResourceClass = member.ResourceClass; member.Use {
		case Free:
			pool.Free++
		case Used:
			pool.Used++
		case Busy:
			pool.Busy++
		case Broken:
			pool.Broken++
		}
		byClass[member.ResourceClass] = pool
	}
	var pools []Pool
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		pools = append(pools, byClass[class])
	}
	return pools
}
