package inventory

import (
	"strings"
	"testing"
	"time"
)

func TestWhereEraseApplies(t *testing.T) {
	inv := load(t, files{
		"a.yaml": profileDoc("p", diskImage, "erase: full") + hostDoc("a", bmcAt(1), "profile: p", "rootDeviceHints: {serialNumber: S}") +
			hostDoc("b", bmcAt(2), "profile: p", "reimage: full") + hostDoc("c", bmcAt(3), "profile: p", "state: retired", "erase: metadata") +
			hostDoc("d", bmcAt(4), "profile: p", "state: pooled"),
		"e.yaml": hostDoc("e", bmcAt(5), "state: retired", "erase: Secure", "automatedCleaningMode: disabled"),
		"f.yaml": hostDoc("f", bmcAt(6), "state: pooled", "erase: full"),
		"g.yaml": hostDoc("g", bmcAt(7), "erase: shred"),
	})
	wantProblems(t, inv, "e.yaml:8: warning: *spec.erase: secure erases every disk, although", "f.yaml:8: warning: *spec.erase: applies only once the host is retired",
		"g.yaml:7: error: *erase*expected one of metadata, full, secure")
	var got []EraseMode
	for _, host := range inv.Hosts {
		got = append(got, host.Spec.Erasure())
	}
	wantEqual(t, got, []EraseMode{"", EraseFull, "", "", EraseSecure, "", ""})
}

func TestAnUnconfirmedDriveNeedsAName(t *testing.T) {
	inv := load(t, files{"a.yaml": hostDoc("a", bmcAt(1), `unconfirmedDrives: [0123, "Bay 2"]`), "b.yaml": hostDoc("b", bmcAt(2), `unconfirmedDrives: [" "]`)})
	wantProblems(t, inv, "b.yaml:7: error: *unconfirmedDrives: has an empty entry")
	wantEqual(t, inv.Hosts[0].Spec.UnconfirmedDrives, []string{"0123", "Bay 2"})
}

func TestBurnInTimes(t *testing.T) {
	inv := load(t, files{
		"a.yaml": profileDoc("p", "burnIn: {cpu: 10m, memory: 1h 30m}") + hostDoc("a", bmcAt(1), "profile: p") +
			hostDoc("b", bmcAt(2), "profile: p", "burnIn: {memory: 0s}") + hostDoc("c", bmcAt(3), "profile: p", "burnIn: {}"),
		"d.yaml": strings.Replace(metal3Doc("d", bmcAt(4), "online: false"), "{name: d}", "{name: d, annotations: {metalsync.io/burn-in-memory: 10m}}", 1),
	})
	const ten = StressTime(10 * time.Minute)
	wantHosts(t, inv, "a b c d")
	for i, want := range []BurnIn{{ten, 9 * ten}, {CPU: ten}, {}, {Memory: ten}} {
		wantEqual(t, inv.Hosts[i].Spec.BurnIn, want)
	}
	for value, cause := range map[string]string{"600": "with its unit", "1d": "with its unit", "500ms": "whole seconds", "-1m": "from 0s", "721h": "to 720h"} {
		wantProblems(t, load(t, files{"a.yaml": hostDoc("a", bmcAt(1), "burnIn: {cpu: "+value+"}")}), "a.yaml:7: error: *burnIn.cpu*"+cause)
	}
}
