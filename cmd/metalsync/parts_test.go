package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestAFailedPartFromTheCommandLine(t *testing.T) {
	t.Parallel()
	var posts output
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&posts, r.Body) }))
	defer receiver.Close()
	s := newSite(t, sim.IronicOptions{})
	s.settings["alerts"] = "{url: " + receiver.URL + "}"
	m := s.machine(sim.MachineSpec{Name: "a", Parts: []sim.Part{{Kind: "memory", Slot: "DIMM A1", Serial: "M1"}}})
	s.declare(m, "state: manageable")
	s.commit()
	s.writesNothing(func() { s.run("plan", "-o", "json").prints(`"parts"`, `"slot": "DIMM A1"`, `"size": 8589934592`) })
	s.run("apply").exits(0)

	m.FailPart("DIMM A1", "Uncorrectable ECC")
	s.run("apply").exits(2).prints("memory DIMM A1 (serial M1) is Critical", "Uncorrectable ECC")
	s.run("apply").exits(2)
	if text := posts.String(); strings.Count(text, `"firing"`) != 1 || !strings.Contains(text, `"slot":"DIMM A1"`) {
		t.Errorf("posted %s", text)
	}
	m.ReplacePart("DIMM A1", "M2")
	s.run("apply").exits(0)
	s.run("history").exits(0).prints("memory DIMM A1 (serial M1) was replaced by serial M2")
	s.run("get", "-o", "json").exits(0).prints(`"slot"`, `"M2"`)

	// Nothing shows this swap, so only a fresh reading finds it.
	m.ReplacePart("DIMM A1", "M3")
	s.run("plan", "-o", "json").prints(`"serial": "M2"`)
	s.writesNothing(func() {
		s.run("plan", "--parts", "-o", "json").prints(`"serial": "M3"`)
		s.run("explain", "a").prints("DIMM A1: OK, Simulated memory, 8 GiB, serial M3", "(serial M1) was replaced by serial M2")
	})
	s.run("apply", "--parts").exits(0)
	m.SetFaults(sim.Faults{Down: true})
	s.run("explain", "a").prints("Last known", "serial "+m.State().Serial, "Parts, as last known", "serial M3")
}
