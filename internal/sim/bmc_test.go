package sim_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/sim"
)

func read(t *testing.T, o redfish.Options, m *sim.Machine) (drift.Machine, error) {
	t.Helper()
	var err error
	o.Allow, err = redfish.ParseAllow([]string{"127.0.0.0/8"})
	must(t, err)
	return redfish.NewReader(o).Read(t.Context(), redfish.Target{
		Origin: m.Origin(), Username: "admin", Password: "sim-bmc-secret", BIOS: []string{"LogicalProc"},
		Parts: []drift.Part{drift.PartNICs, drift.PartMedia, drift.PartSecureBoot, drift.PartBIOS, drift.PartDisks, drift.PartFirmware},
	})
}

// post returns the status, or 0 and why no answer came.
func post(ctx context.Context, via http.RoundTripper, url, password string, body object) (int, error) {
	encoded, _ := json.Marshal(body)
	req, err := http.NewRequestWithContext(ctx, "POST", url, bytes.NewReader(encoded))
	if err != nil {
		return 0, err
	}
	req.SetBasicAuth("admin", password)
	resp, err := via.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

const (
	resetPath  = sim.SystemPath + "/Actions/ComputerSystem.Reset"
	insertPath = "/redfish/v1/Managers/1/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia"
)

func TestTheReaderSeesOutOfBandChanges(t *testing.T) {
	fleet := sim.NewFleet(time.Now)
	m, other := fleet.Add(sim.MachineSpec{}), fleet.Add(sim.MachineSpec{})
	summary := func(m *sim.Machine) []any {
		got, err := read(t, redfish.Options{Base: fleet}, m)
		must(t, err)
		same(t, "unread", len(got.Unread), 0)
		return []any{got.Serial, got.PowerState, got.Health, got.MemoryGiB, *got.Disks, got.MACs, got.Media[0].Image, got.BIOS, got.Firmware}
	}
	same(t, "new", summary(m), "[SIM0000001 Off OK 128 2 [52:54:00:00:00:01]  map[LogicalProc:Enabled] map[bios:1.0.0 bmc:1.0.0]]")
	m.PowerOn()
	m.SetHealth("Warning")
	m.LoseDIMM()
	m.LoseDisk()
	m.SwapBoard()
	m.SetMedia("x.iso")
	m.Change(func(s *sim.State) { s.BIOS["LogicalProc"] = "Disabled" })
	same(t, "changed", summary(m), "[NEW0000001 On Warning 112 1 [52:54:00:00:00:01] x.iso map[LogicalProc:Disabled] map[bios:1.0.0 bmc:1.0.0]]")
	same(t, "the other machine's BIOS", other.State().BIOS["LogicalProc"], "Enabled")
	same(t, "writes and sessions", []int{m.State().Writes, m.State().OpenSessions}, "[0 0]")
	same(t, "logged", len(m.Requests()), m.State().Reads)
}

func TestListeners(t *testing.T) {
	fleet := sim.NewFleet(time.Now)
	defer fleet.Close()
	a, b := fleet.Add(sim.MachineSpec{}), fleet.Add(sim.MachineSpec{})
	must(t, a.Listen())
	must(t, b.Listen())
	before := a.Origin()
	fleet.SwapAddresses(a, b)
	got, err := read(t, redfish.Options{}, b)
	must(t, err)
	same(t, "after the swap", []string{b.Origin(), got.Serial}, []string{before, "SIM0000002"})
	b.SetFaults(sim.Faults{Down: true})
	_, err = read(t, redfish.Options{}, b)
	same(t, "down", redfish.KindOf(err), redfish.Unreachable)
}

func TestOneTLSListenerServesEveryMachine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux answers on all of 127.0.0.0/8")
	}
	fleet := sim.NewFleet(time.Now)
	defer fleet.Close()
	early := fleet.Add(sim.MachineSpec{})
	ca, err := fleet.Listen(sim.ListenOptions{TLS: true})
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	for _, m := range []*sim.Machine{early, fleet.Add(sim.MachineSpec{})} {
		got, err := read(t, redfish.Options{TLS: &tls.Config{RootCAs: roots}}, m)
		must(t, err)
		same(t, "serial", got.Serial, m.State().Serial)
	}
}

func TestAHungRequestTakesEffectWhenReleased(t *testing.T) {
	fleet := sim.NewFleet(time.Now)
	defer fleet.Close()
	m := fleet.Add(sim.MachineSpec{})
	must(t, m.Listen())
	m.SetFaults(sim.Faults{HangOnReset: true})
	powerOn := func(via http.RoundTripper) error {
		_, err := post(t.Context(), via, m.Origin()+resetPath, "sim-bmc-secret", object{"ResetType": "On"})
		return err
	}
	same(t, "in process it times out", errors.Is(powerOn(fleet), context.DeadlineExceeded), true)
	done := make(chan error)
	go func() { done <- powerOn(&http.Transport{}) }()
	for len(m.Requests()) < 2 {
		runtime.Gosched()
	}
	same(t, "on while hung", m.State().On, false)
	m.SetFaults(sim.Faults{})
	must(t, <-done)
	same(t, "on", m.State().On, true)
}

func TestRefusals(t *testing.T) {
	fleet := sim.NewFleet(time.Now)
	m := fleet.Add(sim.MachineSpec{Password: "right"})
	m.SetFaults(sim.Faults{LockoutAfter: 2, MaxSessions: 1, RefuseSecondInsert: true})
	send := func(path, password string, body object) int {
		status, err := post(t.Context(), fleet, m.Origin()+path, password, body)
		must(t, err)
		return status
	}
	insert := func() int { return send(insertPath, "right", object{"Image": "a.iso"}) }
	logIn := func(password string) int {
		return send("/redfish/v1/SessionService/Sessions", "", object{"UserName": "admin", "Password": password})
	}
	same(t, "inserts", []int{insert(), insert()}, "[204 500]")
	same(t, "sessions", []int{logIn("right"), logIn("right"), m.State().OpenSessions}, "[201 503 1]")
	m.SetPassword("new")
	same(t, "lockout", []int{logIn("right"), logIn("right"), logIn("new"), m.State().FailedLogins}, "[401 401 401 3]")
	m.Unlock()
	same(t, "unlocked", logIn("new"), 201)
}
