package render

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var night = time.Date(2026, 3, 7, 2, 41, 0, 0, time.UTC)

const (
	oldImage   = "http://images.example.com/debian-12.qcow2"
	newImage   = "http://images.example.com/debian-13.qcow2"
	someCommit = "4f1c9a7be02d5566778899aabbccddeeff001122"
)

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs (go test -update rewrites it):\n%s", path, diff)
	}
}

func written(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var b bytes.Buffer
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func treeOf(files map[string][]byte) fstest.MapFS {
	tree := fstest.MapFS{}
	for path, data := range files {
		tree[path] = &fstest.MapFile{Data: data}
	}
	return tree
}

// fleet has n running hosts, all in sync.
func fleet(n, perRack int) *drift.Report {
	r := &drift.Report{Site: "lab", Commit: someCommit}
	for i := range n {
		rack := fmt.Sprintf("r%d", i/perRack+1)
		mac := fmt.Sprintf("52:54:00:%02x:%02x:%02x", i>>16, i>>8&255, i&255)
		address := fmt.Sprintf("redfish://bmc-%d.example.com/redfish/v1/Systems/1", i)
		r.Hosts = append(r.Hosts, drift.HostReport{
			Name: fmt.Sprintf("%s-%02d", rack, i%perRack+1), Verdict: drift.InSync, Findings: []drift.Finding{}, Steps: []drift.Step{},
			File: "hosts/" + rack + ".yaml", Line: 1 + 12*(i%perRack), Labels: map[string]string{"rack": rack}, Contents: "debian-12.qcow2",
			Wanted: &drift.Wanted{State: "active", Power: "on", Image: oldImage, BMC: address, BootMAC: mac},
			Node: &drift.NodeSummary{
				UUID: fmt.Sprintf("6a1f0c52-0000-4000-8000-%012d", i), ProvisionState: "active", PowerState: "power on",
				Image: oldImage, BMC: address, MACs: []string{mac}, Protected: true,
			},
			Machine: &drift.Machine{
				Manufacturer: "Contoso", Model: "R640", Serial: fmt.Sprintf("CN%05d", i), UUID: fmt.Sprintf("4c4c4544-0000-4000-8000-%012d", i),
				PowerState: "On", Health: "OK", BIOSVersion: "2.19.1", MACs: []string{mac}, System: "/redfish/v1/Systems/1",
			},
		})
	}
	slices.SortFunc(r.Hosts, func(a, b drift.HostReport) int { return strings.Compare(a.Name, b.Name) })
	return r
}

func enrolling(h *drift.HostReport) {
	h.Verdict, h.Reason, h.Node, h.Contents = drift.Drifted, "steps-planned", nil, "nothing"
	h.Machine.PowerState = "Off"
	h.Findings = []drift.Finding{{Code: "node", Git: "declared", Ironic: "absent"}}
	h.Steps = []drift.Step{
		{Action: drift.Enrol, Risk: drift.Safe}, {Action: drift.AddPort, Risk: drift.Safe, Detail: h.Wanted.BootMAC},
		{Action: drift.Manage, Risk: drift.Safe}, {Action: drift.Provide, Risk: drift.Destructive}, {Action: drift.Deploy, Risk: drift.Destructive},
	}
}

func claiming(h *drift.HostReport) {
	h.Verdict, h.Reason, h.Watched = drift.Drifted, "steps-planned", true
	h.Steps = []drift.Step{{Action: drift.Update, Risk: drift.Safe}}
}

func reimaging(h *drift.HostReport) {
	h.Verdict, h.Reason, h.Loses, h.Wanted.Image = drift.Drifted, "steps-planned", drift.RootDisk, newImage
	h.Findings = []drift.Finding{{Code: "image", Git: newImage, Ironic: oldImage}}
	h.Steps = []drift.Step{{Action: drift.Undeploy, Risk: drift.Destructive}, {Action: drift.Deploy, Risk: drift.Destructive, Detail: newImage}}
}

func ungranted(h *drift.HostReport) {
	reimaging(h)
	h.Verdict, h.Reason, h.Loses = drift.Blocked, "wipe-not-granted", drift.AllDisks
	h.Message, h.Remedy = "A new image would destroy what "+h.Name+" holds.", "Commit what `metalsync grant` prints, or revert the change."
	h.Grant = &inventory.Grant{Host: h.Name, Machine: h.Machine.Serial, Contents: h.Contents, Loses: "all disks", Becomes: newImage, Token: "v1-7c0ffee-" + h.Name}
}

func stuck(h *drift.HostReport) {
	h.Verdict, h.Reason, h.Since, h.Attempts, h.WipeOwed = drift.Stuck, "clean-failed", night, 3, true
	h.Message = "Cleaning failed 3 times."
	h.Remedy = "Check that the ramdisk can reach Ironic. Then change spec.retry to start the attempts afresh."
	h.FirstError, h.LastError = "Timeout reached while cleaning the node.", "Agent returned error for clean step erase_devices_metadata: /dev/sdb is busy"
	h.Node.ProvisionState, h.Node.LockedBy, h.Node.Image = "clean failed", "conductor-1", ""
	h.Findings = []drift.Finding{{Code: "state", Git: "active", Ironic: "clean failed"}}
	h.Steps = []drift.Step{{Action: drift.Manage, Risk: drift.Safe}}
}

func unreachable(h *drift.HostReport) {
	h.Verdict, h.Reason, h.Since, h.Machine = drift.Unknown, "bmc-unreachable", night, nil
	h.Message, h.BMCError, h.Remedy = "The BMC does not answer.", "connection refused", "Check the BMC's cable and address."
}

// troubled has 20 hosts and one of everything.
func troubled() *drift.Report {
	r := fleet(20, 10)
	h := hostsOf(r).byName()
	ungranted(h["r1-01"])
	reimaging(h["r1-02"])
	reimaging(h["r1-03"])
	h["r1-02"].Wave, h["r1-02"].Canary, h["r1-03"].Wave = 1, true, 2
	h["r1-04"].Verdict, h["r1-04"].Reason, h["r1-04"].Message = drift.Working, "waiting-window", "Waits for the maintenance window."
	h["r1-04"].Steps = []drift.Step{{Action: drift.SoftReboot, Risk: drift.Disruptive}}
	h["r1-05"].Verdict, h["r1-05"].Reason, h["r1-05"].Message = drift.Held, "on-hold", "Replacing a fan."
	h["r1-06"].Verdict, h["r1-06"].Reason, h["r1-06"].Message = drift.Blocked, "identity-mismatch", "The BMC shows another machine."
	h["r1-06"].Findings = []drift.Finding{{Code: "identity", Field: "serial", Git: "CN7016", BMC: "CN00005"}}
	h["r1-06"].Edit = &drift.Edit{Set: map[string]string{"expect.serial": "CN00005"}}
	stuck(h["r1-07"])
	h["r1-08"].Warnings = []string{"The BMC lists no NICs, so the boot MAC is not confirmed."}
	for _, name := range []string{"r2-01", "r2-02", "r2-03", "r2-04", "r2-05"} {
		enrolling(h[name])
	}
	unreachable(h["r2-06"])
	unreachable(h["r2-07"])
	*h["r2-10"] = drift.HostReport{
		Name: "r2-10", Verdict: drift.Orphan, Reason: "undeclared", Message: "No host declares this node.", Node: h["r2-10"].Node,
		Findings: []drift.Finding{}, Steps: []drift.Step{},
	}
	r.Notices = []string{"Disruptive work waits for the window that opens at 22:00."}
	r.Incidents = []drift.Incident{{
		ID: "a", Verdict: drift.Unknown, Reason: "bmc-unreachable", Cause: "BMCs in rack r2 refuse connections.",
		Remedy: "Check the management switch.", Since: night, Hosts: []string{"r2-06", "r2-07"},
	}}
	r.Problems = []inventory.Problem{
		{File: "hosts/r1.yaml", Line: 40, Severity: inventory.Warning, Message: "spec.consumerRef is not acted on"},
		{File: "hosts/r3.yaml", Line: 7, Severity: inventory.Error, Message: `unknown field "onlin"; did you mean "online"?`},
	}
	r.StaleGrants = []drift.StaleGrant{{Host: "r1-09", File: "grants/old.yaml", Line: 6, Status: "spent"}}
	r.Ended = []drift.Ending{{
		Host: "r0-01", State: inventory.Abandoned, Serial: "CN6001", Erased: "nothing", Power: "unconfirmed",
		Reason: "The board is dead.", Commit: someCommit, At: night,
	}}
	return r
}

// mixed is a large fleet with scattered trouble, and one rack whose BMCs are dead.
func mixed(n int) *drift.Report {
	r := fleet(n, 40)
	for i, h := range hostsOf(r) {
		switch {
		case h.Labels["rack"] == "r17":
			unreachable(h)
		case i%997 == 5:
			stuck(h)
		case i%811 == 9:
			ungranted(h)
		case i%401 == 3:
			reimaging(h)
		case i%211 == 8:
			h.Verdict, h.Reason = drift.Blocked, "rollout-halted"
		case i%211 == 7:
			h.Verdict = []drift.Verdict{drift.Working, drift.Held, drift.Orphan}[i%3]
		}
	}
	return r
}

func touchingAll(before, after *drift.Report) Review {
	return Review{Before: before, After: after, Touched: hostsOf(after).names()}
}
