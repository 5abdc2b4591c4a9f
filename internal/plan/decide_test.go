package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/inventory"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

var capabilities = nodespec.Capabilities{Microversion: 96, Drivers: map[string]nodespec.Driver{
	"":      {Enabled: map[string][]string{"deploy": {"direct", "ramdisk", "custom-agent"}}},
	"other": {Enabled: map[string][]string{"deploy": {"direct"}}},
}}

func deployed() *facts.Facts {
	return &facts.Facts{
		Site: &facts.Site{Policy: facts.Policy{Site: "lab"}, Epoch: 1, Now: noon, Capabilities: capabilities},
		Host: &inventory.Host{Name: "a", Spec: inventory.Spec{
			State: inventory.Active, Reimage: inventory.ReimageRoot, AutomatedCleaningMode: inventory.CleanMetadata,
			Image: &inventory.Image{URL: "http://images.example.com/v2.qcow2", Checksum: "ab12"},
		}},
		Record: journal.Record{
			Identity: journal.Identity{Serial: "CN7016", UUID: "4c4c4544-0000-1000-8000-000000000001"},
			Disks:    unknownSince(3, noon),
		},
	}
}

func unknownSince(generation int, origin time.Time) (state disks.State) {
	for range generation {
		state = state.Apply(disks.Doubted{Origin: origin})
	}
	return state
}

// takes reports whether the host would spend a token on something that any grant covers.
func takes(s *facts.Facts, token string) bool {
	s.Offers = facts.OffersOf([]inventory.Grant{{Host: s.Host.Name, Token: token}})
	claim := grant.Claim(s, "")
	claim.Cost = disks.Cost{Scope: disks.System}
	permit, _ := disks.Authorise(s.Record.Disks, claim.Cost, claim, grant.OnOffer(s))
	return permit.Token() == token
}

func tokenFor(s *facts.Facts) string {
	_, missing := grant.Permit(s, goal.Cost(s))
	return missing.Token
}

// Grants that people have committed, and operations in their journals, must outlive an upgrade.
func TestTokensAreTheSameInEveryRelease(t *testing.T) {
	s := deployed()
	if !takes(s, "gtra7ibxnwrxbw74uyc2j4qwas") || grant.Claim(s, "").Intent != "e99da0a505c1f7cd" {
		t.Errorf("release 1's token does not fit, or the intent is %s", grant.Claim(s, "").Intent)
	}
	if token := tokenFor(deployed()); token != "gdzkacqungscrmyea4hdzkpco5" {
		t.Errorf("the token is %s", token)
	}
}

// RAID and deploy steps are hashed from public types, so reordering a field there would void
// grants, and ask for every array to be rebuilt.
func TestDigestsOfHintsRAIDAndStepsAreTheSameInEveryRelease(t *testing.T) {
	hints := func(name, serial string) inventory.RootDeviceHints {
		return inventory.RootDeviceHints{
			DeviceName: name, HCTL: "0:0:0:0", Model: "m", Vendor: "v", SerialNumber: serial, MinSizeGigabytes: 100,
			WWN: "0x5", WWNWithExtension: "0x56", WWNVendorExtension: "0x6", Rotational: new(false),
		}
	}
	for want, declare := range map[[4]string]func(*inventory.Spec){
		{"g2dqndxytdh2atia62eapsfg45", "af5c785893923baa", "", ""}: func(s *inventory.Spec) {
			s.RootDeviceHints = new(hints("/dev/sda", "S1"))
		},
		{"gsvpcbpblomjcsoyyrxbaazwbn", "2e85dee6c74aa3e8", "5dd9f606db32a629", ""}: func(s *inventory.Spec) {
			s.RAID = &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{{
				Level: "1", SizeGibibytes: 200, Name: "root", Rotational: new(true), NumberOfPhysicalDisks: 2, Controller: "c0", PhysicalDisks: []string{"d0", "d1"},
			}}}
		},
		{"gvsrxfqrydbsmreqzxzr7fkbef", "f39aff33b55a6dc8", "033ab6ede82093fe", ""}: func(s *inventory.Spec) {
			s.RAID = &inventory.RAID{SoftwareRAIDVolumes: []inventory.SoftwareVolume{{
				Level: "1", SizeGibibytes: 50, RootVolume: true, PhysicalDisks: []inventory.RootDeviceHints{{SerialNumber: "S1"}, hints("/dev/sdb", "S2")},
			}}}
		},
		{"gh7r7gd3nsop7fo2iaejmvzmty", "45da9352e1a4ca7e", "", "37d1ef45edf02e7d"}: func(s *inventory.Spec) {
			s.CustomDeploy = &inventory.CustomDeploy{Method: "install_coreos"}
			s.DeploySteps = []inventory.DeployStep{{Interface: "bios", Step: "factory_reset", Priority: 150, Args: map[string]any{"a": 1}}}
		},
	} {
		s := deployed()
		declare(&s.Host.Spec)
		if got := [4]string{want[0], grant.Claim(s, "").Intent, hostfield.RAID(s.Spec()), goal.Deployment(s).Settings["deploySteps"]}; got != want || !takes(s, want[0]) {
			t.Errorf("got %q, want %q, and a token that fits", got, want)
		}
	}
}

func TestATokenFitsOneLossOnly(t *testing.T) {
	granted := tokenFor(deployed())
	for name, c := range map[string]struct {
		change func(*facts.Facts)
		fits   bool
	}{
		"site":       {func(s *facts.Facts) { s.Policy.Site = "other" }, false},
		"epoch":      {func(s *facts.Facts) { s.Epoch++ }, false},
		"machine":    {func(s *facts.Facts) { s.Record.Identity.Serial = "CN7017" }, false},
		"generation": {func(s *facts.Facts) { s.Record.Disks = unknownSince(4, noon) }, false},
		"origin":     {func(s *facts.Facts) { s.Record.Disks = unknownSince(3, noon.Add(time.Microsecond)) }, false},
		"use":        {func(s *facts.Facts) { s.Record.Tell(disks.SeenRunning{}) }, false},
		"digest":     {func(s *facts.Facts) { s.Host.Spec.Image.Checksum = "cd34" }, false},
		"goal":       {func(s *facts.Facts) { s.Host.Spec.State = inventory.Retired }, false},
		"hints":      {func(s *facts.Facts) { s.Host.Spec.RootDeviceHints = &inventory.RootDeviceHints{DeviceName: "/dev/sdb"} }, false},
		"raid": {func(s *facts.Facts) {
			s.Host.Spec.RAID = &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{}}
		}, false},
		"name":   {func(s *facts.Facts) { s.Host.Name = "b" }, true},
		"mirror": {func(s *facts.Facts) { s.Host.Spec.Image.URL = "http://mirror.example.com/x.qcow2" }, true},
		"retry":  {func(s *facts.Facts) { s.Host.Spec.Retry = "2" }, true},
	} {
		s := deployed()
		c.change(s)
		if (tokenFor(s) == granted) != c.fits {
			t.Errorf("another %s: fits is %t", name, !c.fits)
		}
	}
}

func TestOurClockIgnoresHeartbeatsButNotProgress(t *testing.T) {
	s := deployed()
	s.Host = nil
	look := func(after time.Duration, step string, heard time.Duration) bool {
		s.Now = noon.Add(after)
		s.Node = &drift.Node{UUID: "n", ProvisionState: "clean wait", Step: step, ProvisionUpdatedAt: noon.Add(heard)}
		return strings.Contains(decide(s).Message, "overdue")
	}
	const metadata = "deploy.erase_devices_metadata"
	for _, c := range []struct {
		name         string
		after, heard time.Duration
		step         string
		overdue      bool
	}{
		{"the start", 0, 0, metadata, false},
		{"heartbeats, and no progress", 61 * time.Minute, 61 * time.Minute, metadata, true},
		{"a new step", 62 * time.Minute, 62 * time.Minute, disks.FullErase, false},
		{"a long erase", 20 * time.Hour, 20 * time.Hour, disks.FullErase, false},
		{"a ramdisk that has gone silent", 22 * time.Hour, 20 * time.Hour, disks.FullErase, true},
		{"an erase without end", 80 * time.Hour, 80 * time.Hour, disks.FullErase, true},
	} {
		if got := look(c.after, c.step, c.heard); got != c.overdue {
			t.Errorf("%s: overdue is %t", c.name, got)
		}
	}
	if !s.Record.Clock.Since.Equal(noon) {
		t.Errorf("since moved to %v", s.Record.Clock.Since)
	}
}

func TestASpentLoginBudgetAllowsEverRarerTries(t *testing.T) {
	host := deployed().Host
	account := AccountOf(host, "bmc", "0123abcd")
	logins := account.Refused(journal.Logins{}, 2, noon)
	for _, wait := range []time.Duration{1, 2, 4, 8, 16, 24, 24} {
		due := logins.Last.Add(wait * time.Hour)
		if account.MayTry(logins, 2, due.Add(-time.Second)) || !account.MayTry(logins, 2, due) {
			t.Fatalf("after %d refusals the wait is not %d hours", logins.Failures, wait)
		}
		logins = account.Refused(logins, 1, due)
	}
	if !AccountOf(host, "bmc", "ffffabcd").MayTry(logins, 2, logins.Last) {
		t.Error("a new secret does not renew the budget")
	}
}
