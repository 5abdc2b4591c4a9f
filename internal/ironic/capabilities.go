package ironic

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/nodespec"
)

// Capabilities negotiates the version, lists the drivers and works out what the login may do,
// afresh on each call.
func (c *Client) Capabilities(ctx context.Context) (nodespec.Capabilities, error) {
	if c.api.keystone != nil {
		return c.policy.capabilities(ctx)
	}
	version, err := c.api.negotiate(ctx)
	if err != nil {
		return nodespec.Capabilities{}, err
	}
	drivers, err := c.api.drivers(ctx, false)
	return nodespec.Capabilities{Microversion: version, Drivers: drivers}, err
}

// drivers lists them. A request that is expected to be denied is not repeated.
func (a *api) drivers(ctx context.Context, once bool) (map[string]nodespec.Driver, error) {
	var answer struct {
		Drivers []map[string]any `json:"drivers"`
	}
	r := request{path: "drivers?detail=true", into: &answer, once: once}
	if err := a.call(ctx, r); err != nil {
		return nil, err
	}
	if answer.Drivers == nil {
		return nil, r.malformed(errors.New("it has no list of drivers"))
	}
	drivers := make(map[string]nodespec.Driver, len(answer.Drivers))
	for _, fields := range answer.Drivers {
		name, _ := fields["name"].(string)
		if name == "" {
			return nil, r.malformed(errors.New("a driver has no name"))
		}
		drivers[name] = driverOf(fields)
	}
	return drivers, nil
}

func driverOf(fields map[string]any) nodespec.Driver {
	driver := nodespec.Driver{Enabled: map[string][]string{}, Default: map[string]string{}}
	for key, value := range fields {
		if kind, ok := strings.CutPrefix(key, "default_"); ok {
			if name, _ := value.(string); name != "" {
				driver.Default[strings.TrimSuffix(kind, "_interface")] = name
			}
		}
		if kind, ok := strings.CutPrefix(key, "enabled_"); ok {
			kind = strings.TrimSuffix(kind, "_interfaces")
			names, _ := value.([]any)
			for _, name := range names {
				if name, ok := name.(string); ok {
					driver.Enabled[kind] = append(driver.Enabled[kind], name)
				}
			}
		}
	}
	return driver
}

// driversInUse stands in for the list of drivers: what a node has is enabled. One page is enough,
// because what it misses only counts as unproven.
func (a *api) driversInUse(ctx context.Context, version int) (map[string]nodespec.Driver, error) {
	kinds := []string{"bios", "boot", "console", "deploy", "inspect", "management", "network", "power", "raid", "rescue", "storage", "vendor"}
	if version >= nodespec.FirmwareSince {
		kinds = append(kinds, "firmware")
	}
	var answer struct {
		Nodes []map[string]any `json:"nodes"`
	}
	path := "nodes?limit=" + strconv.Itoa(pageSize) + "&fields=uuid,driver," + strings.Join(kinds, "_interface,") + "_interface"
	if version >= childrenSince {
		path += "&include_children=true"
	}
	if err := a.call(ctx, request{path: path, into: &answer}); err != nil {
		return nil, err
	}
	drivers := map[string]nodespec.Driver{}
	for _, node := range answer.Nodes {
		name, _ := node["driver"].(string)
		if _, seen := drivers[name]; !seen {
			drivers[name] = nodespec.Driver{Enabled: map[string][]string{}}
		}
		enabled := drivers[name].Enabled
		for _, kind := range kinds {
			if used, _ := node[kind+"_interface"].(string); used != "" && !slices.Contains(enabled[kind], used) {
				enabled[kind] = append(enabled[kind], used)
			}
		}
	}
	return drivers, nil
}
