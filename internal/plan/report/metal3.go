package report

import (
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// handOverWarnings say who else is at work on a node, and what is presumed or passed over.
func handOverWarnings(f *facts.Facts) (warnings []string) {
	if i := f.Record.Node.Intrusion; i != nil {
		warnings = append(warnings, "someone else has written to its node ("+strings.Join(i.Fields, ", ")+"), last at "+i.At.Format(time.RFC3339)+
			"; if that is Metal3, remove the BareMetalHost from the cluster, and then change retry")
	}
	if refused := goal.RefusedSecret(f); refused != "" {
		warnings = append(warnings, "it cannot be deployed: "+refused)
	} else if f.Secrets.RamdiskUnused != "" {
		warnings = append(warnings, f.Secrets.RamdiskUnused)
	}
	if f.Node != nil && !f.Ours() && f.Spec().TakeOver {
		if replaced := nodespec.ReplacedRamdisk(f.Node, nodespec.Changes(f.Node, f.Rendering().Owned())); replaced != "" {
			warnings = append(warnings, "the site's ramdisk replaces its node's own "+reason.Clip(replaced))
		}
	}
	if f.HoldsSystem() && goal.ClearsSoftwareRAID(f) {
		warnings = append(warnings, "softwareRAIDVolumes is empty, so its next reimage deletes its volumes, and costs every disk")
	}
	if f.Host.Metal3 == nil || f.Node == nil {
		return warnings
	}
	if f.Spec().RAID == nil && nodespec.HasSoftwareRAID(f.Node) {
		warnings = append(warnings, "it has software RAID and declares none; Metal3 would delete that, and metalsync does so only for softwareRAIDVolumes: []")
	}
	if !f.HoldsSystem() {
		if f.Record.Node.Inherited && f.Record.RAID == "" && goal.RAIDDiffers(f) && len(f.Node.TargetRAIDConfig)+len(f.Node.RAIDConfig) == 0 {
			warnings = append(warnings, "Ironic has no record of its RAID volumes; Metal3 would trust the BareMetalHost's status, and metalsync takes them for not built")
		}
		return warnings
	}
	if f.Spec().Image != nil && f.RunsWantedImage() && nodespec.NodeImage(f.Node) == nil {
		warnings = append(warnings, "its node names no image, as after Metal3 has adopted it again; it is taken to run the declared one")
	}
	if raid := nodespec.RAIDOf(f.Spec()); raid != nil && !goal.RAIDDiffers(f) && !raid.WasBuiltOn(f.Node) {
		warnings = append(warnings, "Ironic has no record of its RAID volumes; they are taken to be the declared ones")
	}
	return warnings
}

// warnOfSharedRamdisk warns the hosts that get the site's one ramdisk, if they differ in architecture.
func warnOfSharedRamdisk(site *facts.Site, hosts []*facts.Facts, entries []drift.HostReport) {
	var sharing []int
	architectures := map[string]bool{}
	for i := range hosts {
		f := hosts[i]
		if !f.Declared() || f.Record.Ended != nil || f.Node != nil && !f.Ours() && !f.Spec().TakeOver {
			continue
		}
		if architecture := f.Architecture(); architecture != "" && site.DriverInfoFor[architecture] == nil {
			sharing, architectures[architecture] = append(sharing, i), true
		}
	}
	if warning := nodespec.SharedRamdisk(site.DriverInfo, architectures); warning != "" {
		for _, i := range sharing {
			entries[i].Warnings = append(entries[i].Warnings, warning)
		}
	}
}
