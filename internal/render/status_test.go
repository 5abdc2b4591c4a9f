package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
)

func TestStatusGolden(t *testing.T) {
	files := StatusFiles(troubled())
	for _, name := range []string{"README.md", "report.json", "map.svg", "ended.md", "hosts/README.md", "hosts/rack-r1.md"} {
		golden(t, "status-"+strings.ReplaceAll(name, "/", "-"), string(files[name]))
	}
	var public drift.Report
	if err := json.Unmarshal(files["report.json"], &public); err != nil || len(public.Hosts) != 20 {
		t.Errorf("report.json has %d hosts: %v", len(public.Hosts), err)
	}
}

func TestStatusReadsBack(t *testing.T) {
	for _, want := range []*drift.Report{troubled(), {Site: "empty", Hosts: []drift.HostReport{}}} {
		tree := treeOf(StatusFiles(want))
		want.Commit = ""
		for _, h := range hostsOf(want) {
			h.Line = 0
			if got, err := HostOf(tree, h.Name); err != nil || !cmp.Equal(h, got) {
				t.Errorf("HostOf(%s): %v\n%s", h.Name, err, cmp.Diff(h, got))
			}
		}
		if got, err := ReadStatus(tree); err != nil || !cmp.Equal(want, got) {
			t.Errorf("ReadStatus: %v\n%s", err, cmp.Diff(want, got))
		}
		if got, err := HostOf(tree, "absent"); got != nil || err != nil {
			t.Errorf("an absent host gave %v, %v", got, err)
		}
	}
}

func TestDamagedStatusIsNotAnAbsentOne(t *testing.T) {
	if _, err := ReadStatus(treeOf(nil)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty tree gave %v", err)
	}
	tree := treeOf(StatusFiles(troubled()))
	tree[HostFile("r1-07")].Data = []byte("[{")
	if _, err := HostOf(tree, "r1-07"); err == nil || !strings.Contains(err.Error(), HostFile("r1-07")) {
		t.Errorf("a broken file gave %v", err)
	}
	delete(tree, HostFile("r1-07"))
	if _, err := ReadStatus(tree); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestQuietFleetChangesNoFile(t *testing.T) {
	r := troubled()
	r.Commit = "another"
	for _, h := range hostsOf(r) {
		h.Line += 3
		h.Since = h.Since.In(time.FixedZone("east", 3600))
		if h.Node != nil && h.Verdict != drift.Stuck {
			h.Node.LockedBy = "conductor-2"
		}
	}
	if diff := cmp.Diff(StatusFiles(troubled()), StatusFiles(r)); diff != "" {
		t.Error(diff)
	}
	if r.Hosts[0].Node.LockedBy == "" {
		t.Error("the report itself was changed")
	}
}

func TestOneHostRewritesKilobytes(t *testing.T) {
	for _, perRack := range []int{40, 5000} {
		r := fleet(5000, perRack)
		before := StatusFiles(r)
		stuck(&r.Hosts[700])
		r.Hosts = r.Hosts[1:]
		size := 0
		for name, data := range StatusFiles(r) {
			if strings.HasPrefix(name, "hosts/") && !bytes.Equal(before[name], data) {
				size += len(data)
			}
		}
		if size == 0 || size > 80_000 {
			t.Errorf("with %d hosts a rack, two changes rewrote %d bytes", perRack, size)
		}
	}
}

func TestStatusLinksLeadSomewhere(t *testing.T) {
	r := mixed(1000)
	for i, h := range hostsOf(r)[:600] {
		h.Labels = map[string]string{"rack": []string{"", "", "../A", "../a", "A", "a"}[i%6]}
	}
	files := StatusFiles(r)
	listed, folded := 0, map[string]bool{}
	for name, data := range files {
		if !fs.ValidPath(name) || folded[strings.ToLower(name)] {
			t.Errorf("unsafe path %q", name)
		}
		folded[strings.ToLower(name)] = true
		for _, target := range regexp.MustCompile(`\]\(([^)]+)\)`).FindAllSubmatch(data, -1) {
			if files[path.Join(path.Dir(name), string(target[1]))] == nil {
				t.Errorf("%s links to %s", name, target[1])
			}
		}
		if strings.HasPrefix(name, "hosts/") && name != "hosts/README.md" {
			listed += bytes.Count(data, []byte("\n| `r"))
		}
	}
	if listed != len(r.Hosts) {
		t.Errorf("the pages list %d of %d hosts", listed, len(r.Hosts))
	}
}

func TestReadmeKeepsAbandonedMachinesInView(t *testing.T) {
	report := fleet(2, 2)
	report.Hosts[0].Wanted = &drift.Wanted{State: "abandoned"}
	want := "**Both hosts are in sync.**\n\nAbandoned without a wipe or a power-off: `" + report.Hosts[0].Name + "`.\n"
	if readme := string(StatusFiles(report)["README.md"]); !strings.Contains(readme, want) {
		t.Error(readme)
	}
}

func TestReadmeIsBounded(t *testing.T) {
	r := fleet(1000, 40)
	for i, h := range hostsOf(r) {
		stuck(h)
		h.Reason = fmt.Sprint("reason-", i)
	}
	ungranted(&r.Hosts[999])
	page := string(StatusFiles(r)["README.md"])
	if len(page) > maxPage || !strings.Contains(page, "shortened") || !strings.Contains(page, "wipe-not-granted") {
		t.Errorf("%d bytes, ending %q", len(page), page[len(page)-500:])
	}
}

func TestMapIsBoundedAndHidesNoStuckHost(t *testing.T) {
	for _, perRack := range []int{1, 40, 100_000} {
		hosts := make(hostList, 100_000)
		var racks []rack
		for i := range hosts {
			hosts[i] = &drift.HostReport{Verdict: drift.InSync}
			if i%perRack == 0 {
				racks = append(racks, rack{fmt.Sprint("r", i), hosts[i : i+perRack]})
			}
		}
		hosts[54_321].Verdict = drift.Stuck
		svg := fleetMap(hosts, racks)
		const legendAndCell = 2
		if n := bytes.Count(svg, []byte(marks[drift.Stuck].outline)); n != legendAndCell || len(svg) > 400_000 {
			t.Errorf("%d hosts a rack: %d stuck marks in %d bytes", perRack, n, len(svg))
		}
	}
}

func TestMapHasACellForEachHost(t *testing.T) {
	outlines := map[string]bool{}
	for _, n := range []int{900, 10_000} {
		hosts := hostsOf(mixed(n))
		svg := fleetMap(hosts, hosts.racks())
		for i, want := range hosts.counts() {
			outline := marks[verdictOrder[i]].outline
			outlines[outline] = true
			if got := bytes.Count(svg, []byte(outline)) - 1; got != want {
				t.Errorf("%d cells for %d hosts that are %s", got, want, verdictOrder[i])
			}
		}
	}
	if len(outlines) != len(verdictOrder) {
		t.Error("two verdicts share a shape")
	}
}

func TestStatusMessage(t *testing.T) {
	for want, edit := range map[string]func(before, after *drift.Report){
		"r1-07 is stuck: clean-failed; 39 hosts in sync":        func(_, r *drift.Report) { stuck(&r.Hosts[6]) },
		"r1-07 is in sync now; 40 hosts in sync":                func(r, _ *drift.Report) { stuck(&r.Hosts[6]) },
		"r1-01 left the report; 39 hosts in sync":               func(_, r *drift.Report) { r.Hosts = r.Hosts[1:] },
		"40 hosts in sync":                                      func(r, _ *drift.Report) { r.Hosts = nil },
		"Notice: Paused; 40 hosts in sync":                      func(_, r *drift.Report) { r.Notices = []string{"Paused"} },
		"1 error, 1 warning in the inventory; 40 hosts in sync": func(_, r *drift.Report) { r.Problems = troubled().Problems },
		"New details for r1-02; 40 hosts in sync":               func(_, r *drift.Report) { r.Hosts[1].Machine.BIOSVersion = "3"; r.Hosts[2].Line++ },
		"2 hosts are stuck: clean-failed, and more; 37 hosts in sync": func(_, r *drift.Report) {
			ungranted(&r.Hosts[0])
			stuck(&r.Hosts[1])
			stuck(&r.Hosts[2])
		},
	} {
		before, after := fleet(40, 40), fleet(40, 40)
		edit(before, after)
		message := StatusMessage(before, after)
		if subject, _, _ := strings.Cut(message, "\n\n"); subject != want {
			t.Errorf("subject %q, want %q", subject, want)
		}
		if _, commit := StepsOf(message, "r1-07"); commit != someCommit {
			t.Errorf("no inventory commit in %q", message)
		}
		if read, err := ReadStatusBefore(treeOf(StatusFiles(before)), after); err != nil || StatusMessage(read, after) != message {
			t.Errorf("from the branch it is %q (%v), want %q", StatusMessage(read, after), err, message)
		}
	}
}

func TestStepsMessage(t *testing.T) {
	steps := []drift.Step{{Action: drift.Undeploy, Risk: drift.Destructive}, {Action: drift.Deploy, Risk: drift.Destructive, Detail: newImage}}
	message := StepsMessage([]HostStep{{"r1-1", steps[0]}, {"r1-10", steps[0]}, {"r1-1", steps[1]}}, someCommit)
	golden(t, "commits.txt", message+"\n"+StatusMessage(nil, troubled()))
	if got, commit := StepsOf(message, "r1-1"); !cmp.Equal(got, steps) || commit != someCommit {
		t.Errorf("StepsOf = %v, %q", got, commit)
	}
}

func BenchmarkStatusFiles(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := mixed(n)
			b.ReportAllocs()
			for b.Loop() {
				StatusFiles(r)
			}
		})
	}
}
