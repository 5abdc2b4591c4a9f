package scenario

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/hooks/imagetest"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// applyOver is Apply with an image check that asks servers of the test's own.
func applyOver(w *World, network http.RoundTripper) *drift.Report {
	w.Commit()
	engine := w.Engine(func(o *engine.Options) {
		var err error
		o.Images, err = hooks.NewImageChecker(nil, nil, network)
		w.Must(err)
	})
	defer engine.Close()
	snapshot, err := engine.Apply(w.T.Context(), w.Now().AddDate(0, 0, 1))
	w.Must(err)
	return snapshot.Report
}

func TestAHostStaysUpForAnImageThatAnswersOnlyToGET(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	old := a.Image.URL
	a.Image = &inventory.Image{URL: imagetest.NewWeb(t) + "/get-only/os.img", Checksum: imagetest.Digest}
	w.Grant()
	w.Expect(applyOver(w, nil), verdicts{"a": "blocked image-unreachable"})
	if got := a.Machine.State().Running; got != old {
		t.Errorf("it runs %q", got)
	}
}

func TestOnlyTheHostWhoseLoginTheRegistryRefusesStaysUp(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	w := New(t, sim.IronicOptions{Microversion: sim.NewestMicroversion})
	passwords := map[string]string{"right": imagetest.Password, "wrong": "not-the-password"}
	for name := range passwords {
		w.Add(name, "v1.qcow2", sim.MachineSpec{})
	}
	w.Expect(w.Apply(), verdicts{"right": "in-sync", "wrong": "in-sync"})
	for name, password := range passwords {
		w.SetSecret(name, ".dockerconfigjson", fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, registry.Host(), imagetest.User, password))
		w.Hosts[name].Image = &inventory.Image{URL: registry.Image("private:index"), OCIAuthSecretName: name}
	}
	w.Grant()
	report := applyOver(w, registry.Client().Transport)
	w.Expect(report, verdicts{"wrong": "blocked image-unreachable"})
	if !slices.Contains(w.Writes(0), "right deleted") {
		t.Errorf("the other host was held back too: %s", report.Host("right").Message)
	}
	if message := report.Host("wrong").Message; !strings.Contains(message, "401") || strings.Contains(message, passwords["wrong"]) {
		t.Error(message)
	}
	if got := w.Hosts["wrong"].Machine.State().Running; got != w.Image("v1.qcow2").URL {
		t.Errorf("it runs %q", got)
	}
}

func TestOurDeploymentIsKnownAfterARedirectToAnotherName(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "latest.qcow2", sim.MachineSpec{})
	a.Image.Checksum = a.Image.URL + ".sha256"
	target := w.Image("build-17.qcow2").URL
	redirect := func(node *sim.Node) { node.InstanceInfo["image_source"] = target }
	rewriteOnceActive(w, "a", redirect)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Quiet()
	if node, _ := w.Ironic.Node("a"); !node.Protected || node.InstanceInfo["metalsync_image_source"] != nil {
		t.Errorf("protected: %t, with %v", node.Protected, node.InstanceInfo)
	}
}

func TestAnotherDeploymentFromTheSameChecksumFileIsNotTakenForOurs(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	a.Image.Checksum = a.Image.URL + ".sha256"
	theirs := w.Image("theirs.qcow2").URL
	rewriteOnceActive(w, "a", func(node *sim.Node) {
		node.InstanceInfo = map[string]any{"image_source": theirs, "image_checksum": a.Image.Checksum}
	})
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}
