//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/internal/sim/metal3"
)

// madeByMetal3 repeats what the baremetal-operator wrote to Ironic for a host, and declares its manifest.
func madeByMetal3(s *site, name string) (*host, metal3.Host) {
	s.t.Helper()
	recorded := metal3.Host{Name: name, Namespace: s.name + "-edge", Machine: s.newMachine(name, sim.MachineSpec{}), Images: s.fleet.Images()}
	send := func(method, path string, body json.RawMessage) []byte {
		if method != http.MethodPost {
			s.person.api(method, path, body, nil)
			return nil
		}
		var answer json.RawMessage
		s.person.api(method, path, body, &answer)
		return answer
	}
	must(s.t, recorded.Replay(send, func() {
		eventually(s.t, name+" is at rest", func() bool {
			var n object
			s.person.api(http.MethodGet, "/nodes/"+recorded.NodeName(), nil, &n)
			if n["last_error"] != nil {
				s.t.Fatalf("%s: %v", name, n["last_error"])
			}
			return n["target_provision_state"] == nil && n["target_power_state"] == nil && n["reservation"] == nil
		})
	}))
	s.files["hosts/"+name+".yaml"] = recorded.Manifest("")
	return &host{name: recorded.NodeName(), machine: recorded.Machine}, recorded
}

func metal3sHostsAreHandedOverAndReimaged(s *site, _ func()) {
	if s.ironic.Release == lab.Ironic21 {
		s.t.Skip("the operator needs API 1.89")
	}
	// The first has software RAID and a static network.
	mirror, recorded := madeByMetal3(s, "mirror")
	spare, recordedSpare := madeByMetal3(s, "spare")
	untouched := s.watch(mirror, spare)
	s.apply().expect("in-sync", mirror, spare)
	s.expectNoWrites()

	const claim = `metalsync.io/take-over: "true"`
	s.files["hosts/mirror.yaml"], s.files["hosts/spare.yaml"] = recorded.Manifest(claim), recordedSpare.Manifest(claim)
	if r := s.apply().expect("in-sync", mirror, spare); r.of(mirror).Watched || r.of(spare).Watched {
		s.t.Fatal("a host is still only watched")
	}
	untouched()

	v1, v2 := s.image("v1.qcow2"), s.image("v2.qcow2")
	s.files["hosts/mirror.yaml"] = strings.NewReplacer(v1.URL, v2.URL, v1.Checksum, v2.Checksum).Replace(recorded.Manifest(claim))
	s.grant()
	if r := s.apply().expect("in-sync", mirror, spare); len(r.of(mirror).Warnings) > 0 {
		s.t.Errorf("it has the warnings %q", r.of(mirror).Warnings)
	}
	s.expectVerbs(mirror, "deleted", "active")
	s.expectVerbs(spare)
	s.expectRunning(mirror, v2.URL)
	var sent struct{ ConfigDrive object }
	for _, write := range s.proxy.writes() {
		if write.action() == "active" {
			must(s.t, json.Unmarshal([]byte(write.body), &sent))
		}
	}
	if diff := cmp.Diff(recorded.ConfigDrive(), sent.ConfigDrive); diff != "" {
		s.t.Errorf("the config drive is not Metal3's:\n%s", diff)
	}
	s.quiet()
}
