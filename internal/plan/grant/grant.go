// Package grant puts a host's case to the kernel: which grants are on offer, and what one would be
// for. It words the grant that is missing. Only the kernel says yes or no.
package grant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// stop is the purpose of a grant under limits.stopsPerChange.
const stop = "stop"

// renderedAs puts a digest after a purpose, so that a grant for one edit of a template or a network is none for the next.
const renderedAs = ", rendered as "

// OnOffer returns the grants that the inventory has for the host or its machine.
func OnOffer(f *facts.Facts) disks.Grants {
	grants := f.GrantsAt(f.Now)
	if f.Host != nil && len(f.Offers)+len(f.Supposed) > 0 {
		grants.Tokens = slices.Clone(f.Offers.ForHost(f.Host.Name))
		for _, name := range identity.Names(&f.Record, f.Host) {
			grants.Tokens = append(grants.Tokens, f.Offers[name]...)
		}
		grants.Tokens = append(grants.Tokens, f.Supposed...)
	}
	return grants
}

// Claim is what a grant for one of the host's purposes would be for.
func Claim(f *facts.Facts, purpose string) disks.Claim {
	claim := UnpricedClaim(f, purpose)
	if !f.Record.Service.StopNeedsGrant {
		claim.Cost = goal.Cost(f)
	}
	return claim
}

// UnpricedClaim lacks the cost of the way, which is slow to work out and bears only on tokens.
func UnpricedClaim(f *facts.Facts, purpose string) disks.Claim {
	claim := disks.Claim{
		Site: f.Policy.Site, Epoch: f.Epoch, Machine: identity.Name(&f.Record, f.Host), Reason: purpose,
		Cost: disks.Cost{Scope: disks.Stop}, Named: disks.DiskOf(nodespec.RootDevice(f.Spec().RootDeviceHints)),
	}
	claim.Intent, claim.Details = facts.Intent(f)
	if macs := f.Record.MACs; len(macs) > 0 {
		claim.NIC = macs[0]
	}
	return claim
}

// Purposes lists why the host would use a grant now: "" where its intent demands that, and else each
// lesser difference that only a reimage fixes. partial is set while some cannot be seen.
func Purposes(f *facts.Facts) (purposes []string, partial bool) {
	switch {
	case f.Record.Service.StopNeedsGrant:
		return []string{stop}, false
	case !f.HoldsSystem() || f.Spec().State != inventory.Active || goal.DemandsReimage(f):
		return []string{""}, false
	case !f.Deployable():
		return nil, false
	}
	for _, finding := range compare.FixedByReimage(f, compare.Findings(f)) {
		purpose := strings.Join(strings.Fields(finding.Code+" "+finding.Field+" "+finding.Git), " ")
		if r := f.Host.Rendering(finding.Field); r != nil && finding.Code == drift.FindingDeployment {
			purpose += renderedAs + r.Digest
		} else if n := f.Spec().DriveNetwork(); n != nil && finding.Code == drift.FindingDeployment && finding.Field == "network" {
			purpose += renderedAs + n.Digest
		}
		purposes = append(purposes, purpose)
	}
	return purposes, f.Unread() || !provision.AtRest(f.Node) || compare.Unread(f) != "" || identity.Check(f) != nil
}

// Awaited returns the tokens that the host would spend.
func Awaited(f *facts.Facts) (tokens []string) {
	if f.Host == nil {
		return nil
	}
	purposes, _ := Purposes(f)
	for _, purpose := range purposes {
		claim := Claim(f, purpose)
		if permit, _ := disks.Authorise(f.Record.Disks, claim.Cost, claim, OnOffer(f)); permit.Token() != "" {
			tokens = append(tokens, permit.Token())
		}
	}
	return tokens
}

// Permit asks the kernel to permit a cost, for whichever of the host's purposes has a grant.
// Otherwise it returns the grant that the first would need.
func Permit(f *facts.Facts, cost disks.Cost) (permit disks.Permit, missing *inventory.Grant) {
	state := f.Record.Disks
	if state.Free(cost) {
		permit, _ = disks.Authorise(state, cost, disks.Claim{}, disks.Grants{})
		return permit, nil
	}
	purposes, _ := Purposes(f)
	if len(purposes) == 0 {
		purposes = []string{""}
	}
	for _, purpose := range purposes {
		if state.Operating() {
			if permit, refusal := disks.Authorise(state, cost, UnpricedClaim(f, purpose), disks.Grants{}); refusal == nil {
				return permit, nil
			}
		}
		permit, refusal := disks.Authorise(state, cost, Claim(f, purpose), OnOffer(f))
		if refusal == nil {
			return permit, nil
		}
		if missing == nil {
			missing = &inventory.Grant{
				Host: f.Host.Name, Machine: identity.Name(&f.Record, f.Host), Contents: compare.DescribeContents(f.Contents()),
				Loses: describeLoss(f, refusal.Cost), Becomes: describeGoal(f, purpose), Token: refusal.Token,
			}
			missing.Effect, missing.Disks = describeEffect(f, refusal.Cost)
		}
	}
	return disks.Permit{}, missing
}

func describeGoal(f *facts.Facts, purpose string) string {
	switch spec := f.Spec(); {
	case purpose == stop && spec.State == inventory.Active:
		return "switched off"
	case spec.State == inventory.Rescue:
		return "rescued"
	case spec.State != inventory.Active || spec.ExternallyProvisioned:
		return string(spec.State)
	case purpose != "":
		// Without the digest, hosts share these words.
		purpose, _, _ = strings.Cut(purpose, renderedAs)
		return "active with " + f.WantedImage().String() + ", to correct its " + purpose
	}
	return "active with " + f.WantedImage().String()
}

// Loss classes a cost for the report.
func Loss(contents disks.Contents, cost disks.Cost) (drift.Scope, drift.Loss) {
	switch root := contents.Root; {
	case cost.Scope == disks.EveryDisk:
		return drift.AllDisks, drift.LosesEveryDisk
	case cost.Scope == disks.AnyDisk:
		return drift.AllDisks, drift.LosesAnyDisk
	case cost.Scope == disks.OneDisk && root == "":
		return drift.RootDisk, drift.LosesNamedDisk
	case cost.Scope == disks.OneDisk && cost.Disk != root:
		return drift.AllDisks, drift.LosesNamedDisk
	case cost.Scope < disks.System:
		return "", ""
	case root == "":
		return drift.RootDisk, drift.LosesSystem
	}
	return drift.RootDisk, drift.LosesRootDisk
}

func describeLoss(f *facts.Facts, cost disks.Cost) string {
	root := f.Contents().Root
	switch scope, loss := Loss(f.Contents(), cost); loss {
	case drift.LosesEveryDisk:
		if cost.Sanitises {
			return "every disk, data included, beyond recovery (erase: " + string(f.Spec().Erase) + ")"
		}
		if cost.Spares != "" {
			// The ramdisk matches each partition against the hints by itself, and finds no serial on one.
			return "every disk, data included; even the partitions on " + disks.DescribeSpares(cost.Spares) + " may be erased"
		}
		return "every disk, data included"
	case drift.LosesAnyDisk:
		return "any disk, data included, since " + suggestHint(f)
	case drift.LosesNamedDisk:
		if scope == drift.RootDisk {
			return fmt.Sprintf("the root disk that the hints name, %s, whatever it holds now; other disks are kept", cost.Disk)
		}
		return fmt.Sprintf("the root disk, %s, and the disk that the hints name, %s, which may hold data; other disks are kept", root, cost.Disk)
	case drift.LosesRootDisk:
		return fmt.Sprintf("the root disk, %s; data disks are kept", root)
	case drift.LosesSystem:
		if !f.InService() && f.Power() == "off" {
			return "the system that it would boot, though none is running; Ironic writes no disk"
		}
		return "the running system; Ironic writes no disk"
	}
	return "no data, but it goes out of service"
}

// describeEffect parts describeLoss into what hosts can share, and this host's disks. It is empty
// where the loss names no disk anyway.
func describeEffect(f *facts.Facts, cost disks.Cost) (effect, named string) {
	root := f.Contents().Root
	switch scope, loss := Loss(f.Contents(), cost); {
	case loss == drift.LosesAnyDisk:
		return "any disk, data included, since no serial or WWN names the root disk; to keep the others, set rootDeviceHints.serialNumber", ""
	case loss == drift.LosesNamedDisk && scope == drift.RootDisk:
		return "the root disk that the hints name, whatever it holds now; other disks are kept", cost.Disk
	case loss == drift.LosesNamedDisk:
		return "the root disk, and the disk that the hints name, which may hold data; other disks are kept", root + " and " + cost.Disk
	case loss == drift.LosesRootDisk:
		return "the root disk; data disks are kept", root
	}
	return "", ""
}

// suggestHint says why any disk may go, and how to avoid that.
func suggestHint(f *facts.Facts) string {
	why := "nothing that cannot change names the root disk"
	if hints := nodespec.DescribeRootDevice(goal.RootDevice(f)); hints != "" {
		why = "the hints (" + hints + ") may lead to another disk at each boot"
	}
	why += "; to keep the others, set rootDeviceHints.serialNumber to "
	if serial, known := strings.CutPrefix(f.Contents().Root, "serial "); known {
		return why + serial
	}
	listed, _ := goal.ListedDisks(f)
	var choices []string
	for _, d := range listed {
		if d.Serial != "" && !d.InVolume {
			choices = append(choices, fmt.Sprintf("%s (%d GiB)", d.Serial, d.Bytes>>30))
		}
	}
	if len(choices) == 0 {
		return why + "the root disk's"
	}
	return why + "the root disk's, among " + reason.Clip(strings.Join(choices, ", "))
}
