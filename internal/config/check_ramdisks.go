package config

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// otherArchitectures are names that people use, and that no node has.
var otherArchitectures = map[string]string{"amd64": "x86_64", "x86-64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}

func (c *checker) ramdisks() {
	keys := append(nodespec.RamdiskImages(), "bootloader", "kernel_append_params")
	for name, ramdisk := range yamldoc.Entries(yamldoc.Find(c.root, "ironic", "ramdisks")) {
		if usual := otherArchitectures[strings.ToLower(name.Value)]; usual != "" {
			c.failAt(name.Line, "ironic.ramdisks: Ironic uses the kernel's names; did you mean %q?", usual)
		}
		for key, value := range yamldoc.Entries(ramdisk) {
			if !slices.Contains(keys, key.Value) {
				c.failAt(key.Line, "ironic.ramdisks: expected one of %s", strings.Join(keys, ", "))
			} else if yamldoc.IsNull(value) || value.Value == "" {
				c.failAt(key.Line, "ironic.ramdisks: the key on this line has no value")
			}
		}
		has := func(key string) bool { return yamldoc.Find(ramdisk, key) != nil }
		if has("deploy_kernel") != has("deploy_ramdisk") || !has("deploy_kernel") && !has("deploy_iso") {
			c.failAt(name.Line, "ironic.ramdisks: give deploy_iso, or both deploy_kernel and deploy_ramdisk")
		}
	}
}
