package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

func sampleReview() Review {
	before, after := fleet(20, 10), troubled()
	for _, i := range []int{4, 5, 6, 15, 16, 19} {
		before.Hosts[i] = after.Hosts[i]
	}
	before.Hosts = slices.Delete(before.Hosts, 10, 15)
	return Review{
		Before: before, After: after, Unprobed: []string{"r2-05"},
		Touched:   strings.Fields("r1-01 r1-02 r1-03 r1-04 r1-07 r1-09 r2-01 r2-02 r2-03 r2-04 r2-05"),
		ReportURL: "https://git.example.com/infra/fleet/src/branch/metalsync/lab",
	}
}

func TestForgeGolden(t *testing.T) {
	r := sampleReview()
	body, _ := Comment(r, 0)
	golden(t, "comment.md", body)
	r.Merged, r.Touched = true, []string{"r1-02", "r1-07", "r1-09"}
	body, _ = Comment(r, 0)
	golden(t, "comment-merged.md", body)
	golden(t, "plan.md", Markdown(troubled()))
	title, body, _ := DriftPullRequest(troubled(), Proposal{Edited: []string{"r1-06"}}, r.ReportURL, 0)
	golden(t, "drift.md", title+"\n\n"+body)
}

func TestReviewStatus(t *testing.T) {
	broken := func(file string, line int) []inventory.Problem {
		return []inventory.Problem{{File: file, Line: line, Severity: inventory.Error, Message: "bad"}}
	}
	const fine, wrong = "No host is changed", "1 error in the inventory"
	for name, c := range map[string]struct {
		edit func(*Review)
		ok   bool
		want string
	}{
		"conflict":      {func(r *Review) { r.After, r.Conflict = nil, []string{"a"} }, false, "Conflicts with the base branch in 1 file"},
		"missing grant": {func(r *Review) { ungranted(&r.After.Hosts[0]) }, false, "1 host needs a grant"},
		"grant still missing": {func(r *Review) {
			ungranted(&r.Before.Hosts[0])
			ungranted(&r.After.Hosts[0])
		}, false, "1 host needs a grant"},
		"another host's grant": {func(r *Review) {
			ungranted(&r.Before.Hosts[1])
			ungranted(&r.After.Hosts[1])
		}, true, fine},
		"grant added": {func(r *Review) {
			ungranted(&r.Before.Hosts[0])
			reimaging(&r.After.Hosts[0])
		}, true, "1 host loses its root disk (data disks kept)"},
		"untouched host freed": {func(r *Review) { reimaging(&r.After.Hosts[1]) }, true, "1 host loses its root disk (data disks kept)"},
		"unprobed": {func(r *Review) {
			enrolling(&r.After.Hosts[0])
			r.Unprobed = r.Touched
		}, true, "1 host will be enrolled; 1 may need a grant after merge"},
		"a probe finds trouble": {func(r *Review) {
			r.Touched = hostsOf(r.After).names()
			enrolling(&r.After.Hosts[0])
			r.After.Hosts[1].Verdict, r.After.Hosts[1].Reason = drift.Blocked, "mac-mismatch"
			unreachable(&r.After.Hosts[2])
		}, false, "1 host would be blocked"},
		"a probe finds a dead BMC": {func(r *Review) {
			r.Touched = hostsOf(r.After).names()
			enrolling(&r.After.Hosts[0])
			unreachable(&r.After.Hosts[2])
		}, true, "1 host will be enrolled; 1 host cannot be checked"},
		"a file is deleted":   {func(r *Review) { r.After.Hosts[0].Verdict = drift.Orphan }, true, "1 node would be orphaned"},
		"new error":           {func(r *Review) { r.After.Problems = broken("x.yaml", 1) }, false, wrong},
		"old error elsewhere": {func(r *Review) { r.Before.Problems, r.After.Problems = broken("x.yaml", 1), broken("x.yaml", 5) }, true, fine},
		"old error in a touched host's file": {func(r *Review) {
			r.Before.Problems, r.After.Problems = broken("hosts/r1.yaml", 1), broken("hosts/r1.yaml", 1)
		}, false, wrong},
		"old error in an edited file": {func(r *Review) {
			r.Before.Problems, r.After.Problems, r.Files = broken("x.yaml", 1), broken("x.yaml", 1), []string{"x.yaml"}
		}, false, wrong},
	} {
		r := Review{Before: fleet(3, 3), After: fleet(3, 3), Touched: []string{"r1-01"}}
		c.edit(&r)
		if ok, got := ReviewStatus(r); ok != c.ok || got != c.want {
			t.Errorf("%s: %v, %q; want %v, %q", name, ok, got, c.ok, c.want)
		}
	}
}

func TestOtherHostsDoNotEditAComment(t *testing.T) {
	for _, merged := range []bool{false, true} {
		r := Review{Before: fleet(3, 3), After: fleet(3, 3), Touched: []string{"r1-01"}, Merged: merged}
		reimaging(&r.After.Hosts[0])
		want, _ := Comment(r, 0)
		stuck(&r.Before.Hosts[1])
		stuck(&r.After.Hosts[1])
		if got, _ := Comment(r, 0); got != want {
			t.Errorf("merged %v: the comment became\n%s", merged, got)
		}
	}
}

func TestATakeoverIsWorkThatNeedsNoPerson(t *testing.T) {
	r := Review{Before: fleet(1, 1), After: fleet(1, 1), Touched: []string{"r1-01"}}
	claiming(&r.After.Hosts[0])
	if body, _ := Comment(r, 0); !strings.Contains(body, "`r1-01` would change") || strings.Contains(body, "only watched") {
		t.Errorf("the comment is:\n%s", body)
	}
	r.Merged = true
	if _, _, needed := DriftPullRequest(r.After, Proposal{}, "", 0); needed || Followed(r) {
		t.Errorf("a drift pull request is needed: %v; the rollout has ended: %v", needed, Followed(r))
	}
}

func TestFollowed(t *testing.T) {
	r := Review{After: troubled(), Merged: true}
	for host, want := range map[string]bool{
		"r1-01": true, "r1-02": false, "r1-04": false, "r1-05": true, "r1-07": true, "r1-09": true, "r2-06": false, "removed": true,
	} {
		if r.Touched = []string{host}; Followed(r) != want {
			t.Errorf("Followed(%s) is not %v", host, want)
		}
	}
	if r.Merged, r.Touched = false, nil; Followed(r) {
		t.Error("an open pull request has been followed")
	}
}

func TestTwoThousandHostsFitAComment(t *testing.T) {
	after := fleet(2000, 40)
	for i, h := range hostsOf(after) {
		if i < 1700 {
			enrolling(h)
		} else {
			ungranted(h)
		}
	}
	after.Problems = troubled().Problems
	r := touchingAll(nil, after)
	r.RestURL = "https://git.example.com/rest.md"
	body, whole := Comment(r, 40_000)
	if len(whole) <= 40_000 || len(body) > 40_000 {
		t.Fatalf("%d bytes of %d", len(body), len(whole))
	}
	for _, want := range append(r.Touched, r.RestURL, "hosts/r3.yaml:7", "metalsync grant") {
		if !strings.Contains(body, want) {
			t.Errorf("no %q", want)
		}
	}
	small, _ := Comment(r, 6000)
	for _, h := range after.Hosts[1700:] {
		if !strings.Contains(small, code(h.Name)) {
			t.Fatalf("%s loses its disks, and was cut before others:\n%s", h.Name, small)
		}
	}
}

func TestEveryLimitIsKept(t *testing.T) {
	r := sampleReview()
	full, _ := Comment(r, 0)
	for limit := 1; limit < len(full)+50; limit += 29 {
		body, cutFrom := Comment(r, limit)
		whole := cutFrom == ""
		if len(body) > limit || !whole && cutFrom != full || whole != (body == full) || whole != (limit >= len(full)) {
			t.Fatalf("limit %d: %d bytes, whole %v", limit, len(body), whole)
		}
		if strings.Count(body, "```")%2 != 0 || strings.Count(body, "<details>") != strings.Count(body, "</details>") {
			t.Fatalf("limit %d leaves a block open:\n%s", limit, body)
		}
		if !whole && limit > 200 && !strings.Contains(body, "metalsync plan") {
			t.Fatalf("limit %d does not say where the rest is", limit)
		}
		if strings.Contains(body, "that this change reaches") && !strings.Contains(body, "### Disks lost") {
			t.Fatalf("limit %d drops the lost disks first", limit)
		}
	}
}

func TestPastedGrantLoads(t *testing.T) {
	r := sampleReview()
	body, _ := Comment(r, 0)
	_, block, _ := strings.Cut(body, "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	loaded, err := inventory.Load(treeOf(map[string][]byte{"grant.yaml": []byte(block)}), ".")
	if err != nil {
		t.Fatal(err)
	}
	grants := loaded.Grants
	if len(grants) != 1 || grants[0].Host != "r1-01" || grants[0].Token != r.After.Hosts[0].Grant.Token {
		t.Errorf("read %+v from:\n%s", grants, block)
	}
}

func TestDriftPullRequest(t *testing.T) {
	all := troubled()
	for _, h := range all.Hosts {
		want := slices.Contains([]string{"r1-01", "r1-06", "r1-07", "r2-10"}, h.Name)
		if _, _, needed := DriftPullRequest(&drift.Report{Hosts: []drift.HostReport{h}}, Proposal{}, "", 0); needed != want {
			t.Errorf("%s (%s): needed is %v", h.Name, h.Verdict, needed)
		}
	}
	all.Hosts[1].Steps = nil
	token := all.Hosts[0].Grant.Token
	all.Hosts[0].Remedy = "Commit " + token + "."
	_, body, _ := DriftPullRequest(all, Proposal{}, "", 0)
	for _, text := range []string{body, string(DriftReport(all))} {
		if strings.Contains(text, token) || !strings.Contains(text, "`r1-02` has drifted") {
			t.Errorf("shows the token, or not the host that nothing will correct:\n%s", text)
		}
	}
	if _, body, _ = DriftPullRequest(all, Proposal{}, "", 1500); len(body) > 1500 || !strings.Contains(body, "r1-07") {
		t.Errorf("%d bytes:\n%s", len(body), body)
	}
}

func BenchmarkComment(b *testing.B) {
	for _, n := range []int{2000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := touchingAll(fleet(n, 40), fleet(n, 40))
			for _, h := range hostsOf(r.After) {
				ungranted(h)
			}
			for b.Loop() {
				Comment(r, 65_000)
			}
		})
	}
}

func TestOnlyASharedDirectoryIsLeftOut(t *testing.T) {
	for cells, want := range map[string]string{
		"http://a/x/1.iso||http://a/x/2.iso (ab/c)": "…/1.iso||…/2.iso (ab/c)",
		"http://a/x/1.iso|http://b/x/1.iso":         "http://a/x/1.iso|http://b/x/1.iso",
		"http://a/1/os.iso|http://a/2/os.iso":       "http://a/1/os.iso|http://a/2/os.iso",
		"http://a/1.iso|":                           "http://a/1.iso|",
		"unknown|http://a/1.iso":                    "unknown|http://a/1.iso",
	} {
		if got := strings.Join(withoutSharedDirectory(strings.Split(cells, "|")...), "|"); got != want {
			t.Errorf("%s became %s", cells, got)
		}
	}
}
