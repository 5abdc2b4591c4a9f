package convert

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// hintsOf is the reverse of nodespec.RootDevice. It is nil unless the hints mean just the same.
func hintsOf(device map[string]any) *inventory.RootDeviceHints {
	exact := true
	text := func(key, operator string) string {
		value, found := strings.CutPrefix(nodespec.Text(device[key]), operator)
		// A bare value is compared whole, which is what "s==" does and no other operator.
		exact = exact && (found || value == "" || operator == "s== " && !strings.ContainsAny(value, "<>="))
		return value
	}
	hints := &inventory.RootDeviceHints{
		DeviceName:         cmp.Or(text("name", "s== "), text("by_path", "s== ")),
		HCTL:               text("hctl", "s== "),
		SerialNumber:       text("serial", "s== "),
		WWN:                text("wwn", "s== "),
		WWNWithExtension:   text("wwn_with_extension", "s== "),
		WWNVendorExtension: text("wwn_vendor_extension", "s== "),
		Model:              text("model", "<in> "),
		Vendor:             text("vendor", "<in> "),
	}
	hints.MinSizeGigabytes, _ = strconv.Atoi(text("size", ">= ")) // a bad one fails the comparison below
	if rotational, ok := parseFlag(nodespec.Text(device["rotational"])); ok {
		hints.Rotational = &rotational
	}
	same := nodespec.DescribeRootDevice(nodespec.RootDevice(hints)) == nodespec.DescribeRootDevice(device)
	if !exact || !same || !declarableDevice(hints.DeviceName) {
		return nil
	}
	return hints
}

// declarableDevice is false of the aliases that the inventory refuses, such as /dev/disk/by-id.
func declarableDevice(name string) bool {
	if strings.HasPrefix(name, "/dev/disk/") {
		return strings.HasPrefix(name, "/dev/disk/by-path/")
	}
	return name == "" || strings.HasPrefix(name, "/dev/")
}
