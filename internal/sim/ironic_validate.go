package sim

import (
	"cmp"
	"slices"
	"strings"
)

// validate makes the checks of each interface. Like Ironic's, it asks no BMC, and passes an image that is missing.
func (a *restAPI) validate(c *call) (reply, error) {
	n := c.node
	if err := a.conductor.probeImage(n); err != nil {
		return reply{}, err
	}
	results := object{}
	for kind, name := range n.Interfaces {
		var err error
		switch {
		case kind == "vendor":
			continue
		case strings.HasPrefix(name, "no-"):
			err = n.errUnsupported(kind)
		case kind == "rescue":
			err = cmp.Or(a.config.checkRescue(n), n.checkRescuePassword())
		case kind == "boot":
			err = a.config.checkBoot(n)
		case kind == "deploy":
			err = a.config.checkDeploy(n)
		case kind == "inspect" && name == "agent":
			err = a.config.checkManagedInspection(n)
		case name == "redfish" || name == "ipmitool":
			err = n.checkPowerInfo()
		}
		results[kind] = object{"result": true}
		if err != nil {
			results[kind] = object{"result": false, "reason": err.Error()}
		}
	}
	return ok(results), nil
}

func (n *node) hasInstanceInfo(key string) bool { return text(n.InstanceInfo[key]) != "" }

// missing lists, as Python would, the keys that have no value. It is empty if all have one.
func missing(info object, keys ...string) string {
	keys = slices.DeleteFunc(keys, func(key string) bool { return text(info[key]) != "" })
	if len(keys) == 0 {
		return ""
	}
	return "['" + strings.Join(keys, "', '") + "']"
}

// ramdiskImage is what the machine boots to run the ramdisk, and empty if there is none.
func (cfg *config) ramdiskImage(n *node) string {
	info := n.DriverInfo
	complete := missing(info, "deploy_kernel", "deploy_ramdisk") == ""
	switch iso := cmp.Or(text(info["deploy_iso"]), text(info["redfish_deploy_iso"])); {
	case !n.usesVirtualMedia() && (complete || !cfg.options.NoRamdisk):
		return Ramdisk
	case n.usesVirtualMedia() && iso != "":
		return iso
	case complete:
		return text(info["deploy_ramdisk"])
	}
	return ""
}

func (cfg *config) checkRamdisk(n *node) error {
	switch {
	case cfg.ramdiskImage(n) != "":
		return nil
	case n.usesVirtualMedia():
		return badRequest("Error validating Redfish virtual media. Some parameters were missing in node's driver_info. " +
			"Missing are: ['deploy_kernel', 'deploy_ramdisk']")
	}
	return badRequest("Cannot validate PXE bootloader. Some parameters were missing in node's driver_info and configuration. "+
		"Missing are: %s", missing(n.DriverInfo, "deploy_kernel", "deploy_ramdisk"))
}

func (cfg *config) checkManagedInspection(n *node) error {
	if err := cfg.checkRamdisk(n); err != nil {
		return badRequest("Insufficient information provided for managed inspection: %v", err)
	}
	return nil
}

func (cfg *config) checkBoot(n *node) error {
	if n.Interfaces["boot"] == "fake" {
		return nil
	}
	if !n.usesVirtualMedia() && len(n.ports) == 0 {
		return badRequest("Node %s does not have any port associated with it", n.UUID)
	}
	live := n.Interfaces["deploy"] == "ramdisk"
	if !live || cfg.cleansAutomatically(n) {
		if err := cfg.checkRamdisk(n); err != nil {
			return err
		}
	}
	if (live || !n.usesVirtualMedia()) && n.hasInstanceInfo("image_source") && n.hasInstanceInfo("boot_iso") {
		return badRequest("An 'image_source' and 'boot_iso' parameter may not be specified at the same time.")
	}
	hasImage := n.hasInstanceInfo("boot_iso") || n.hasInstanceInfo("image_source") && cfg.has(sinceLiveImageSource)
	if absent := missing(n.InstanceInfo, "kernel", "ramdisk"); live && !hasImage && absent != "" {
		return badRequest("Cannot validate image information for node %s because one or more parameters are missing from its "+
			"instance_info and insufficient information is present to boot from a remote volume. Missing are: %s", n.UUID, absent)
	}
	return nil
}

func (cfg *config) checkDeploy(n *node) error {
	switch n.deployInterface() {
	case "ramdisk":
		return cfg.checkBoot(n)
	case "custom-agent":
		return cmp.Or(cfg.checkBoot(n), n.checkRootHints())
	case "direct":
		return cmp.Or(cfg.checkBoot(n), n.checkRootHints(), cfg.checkImageInfo(n), n.checkDownloadSource())
	}
	return nil
}

func (n *node) checkDownloadSource() error {
	switch source := text(n.DriverInfo["image_download_source"]); source {
	case "", "swift", "http", "local":
		return nil
	default:
		return badRequest(`Invalid value for image_download_source: "%s". Valid values are swift, http or local.`, source)
	}
}

func (n *node) checkRootHints() error {
	hints := rootHints(n.InstanceInfo, n.Properties)
	if err := checkHints(hints); err != nil {
		return badRequest("Failed to validate the root device hints %s for node %s: %v", pythonRepr(hints), n.UUID, err)
	}
	return nil
}

func (cfg *config) checkImageInfo(n *node) error {
	has, source := n.hasInstanceInfo, text(n.InstanceInfo["image_source"])
	switch halfAHash := has("image_os_hash_algo") != has("image_os_hash_value"); {
	case source == "":
		return badRequest("Node %s failed to validate deploy image info. Some parameters were missing. "+
			"Missing are: ['instance_info.image_source']", n.UUID)
	case strings.HasPrefix(source, "file://"), strings.HasPrefix(source, "oci://") && cfg.has(sinceOCI):
		return nil
	case halfAHash || !has("image_os_hash_value") && !has("image_checksum"):
		return badRequest(`image_source's "image_checksum", or "image_os_hash_algo" and "image_os_hash_value" `+
			`must be provided in instance_info for node %s`, n.UUID)
	}
	return nil
}
