//go:build linux

package machines

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/metalsync/metalsync/internal/sim"
)

// serveBMC lets the simulated BMC answer, and then does to the machine what the BMC has accepted.
func (m *Machine) serveBMC(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var asked struct{ ResetType string }
	_ = json.Unmarshal(body, &asked) // the BMC refuses what is not JSON

	m.mu.Lock()
	defer m.mu.Unlock()
	before, answer := m.bmc.State(), httptest.NewRecorder()
	m.bmc.ServeHTTP(answer, r)
	if r.Method != http.MethodGet && answer.Code < http.StatusMultipleChoices {
		if err := m.follow(before, m.bmc.State(), asked.ResetType); err != nil {
			m.note("refused a request: %v", err)
			before.On = m.qemu != nil
			m.bmc.Change(func(s *sim.State) { *s = before })
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"code": "Base.1.8.GeneralError", "message": err.Error()}})
			return
		}
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (m *Machine) follow(before, after sim.State, resetType string) error {
	switch {
	case after.BootMode != "UEFI" || after.SecureBoot || after.BootTarget == "Pxe" || len(after.Volumes) > 0:
		return errors.New("this machine has no legacy, secure or network boot, and no RAID controller")
	case resetType == "GracefulShutdown" || resetType == "GracefulRestart":
		if m.qemu != nil {
			m.note("power button")
			m.restarting = resetType == "GracefulRestart"
			m.qemu.pressPowerButton()
		}
	case after.Resets != before.Resets:
		m.stop("forced off")
		if after.On {
			return m.boot(before)
		}
	case after.Media == before.Media:
	case after.Media == "":
		return m.eject()
	default:
		return m.insert(after.Media)
	}
	return nil
}

func (m *Machine) eject() error {
	m.note("ejected")
	if m.qemu != nil {
		m.qemu.eject()
	}
	return os.Remove(m.path(isoFile))
}

// direct ignores the proxy variables.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// insert copies an ISO now. A running machine sees it at its next boot.
func (m *Machine) insert(url string) error {
	resp, err := direct.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	file, err := os.CreateTemp(m.dir, isoFile)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, resp.Body)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	m.note("inserted %s", url)
	return os.Rename(file.Name(), m.path(isoFile))
}
