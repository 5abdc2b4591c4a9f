package scenario

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/hooks/imagetest"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestNoHostIsDeployedWithWhatOnlyStandsInForItsUserData(t *testing.T) {
	const script = "apiVersion: v1\nkind: Secret\nmetadata: {name: user}\nstringData: {userData: \"#!/bin/sh\\necho ${ZONE}\"}"
	for name, c := range map[string]struct {
		files       map[string]string
		want, names string
	}{
		"a shell's variable": {map[string]string{"hosts/s/user.yaml": script}, "in-sync", ""},
		"Flux's variable": {map[string]string{
			"hosts/s/user.yaml": script,
			"flux.yaml":         "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {path: ./hosts/s, postBuild: {substitute: {ZONE: a}}}",
		}, "unknown secret-unreadable", "postBuild at flux.yaml:3"},
		"ciphertext": {map[string]string{
			"hosts/s/kustomization.yaml": "secretGenerator: [{name: user, files: [userData=sealed.txt], options: {disableNameSuffixHash: true}}]",
			"hosts/s/sealed.txt":         `{"data": "ENC[AES256_GCM,data:eA==]", "sops": {}}`,
		}, "unknown secret-unreadable", "hosts/s/sealed.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			w.Add("a", "v1.qcow2", sim.MachineSpec{}).UserData = &inventory.SecretRef{Name: "user"}
			w.Files, w.Options.Path = c.files, "hosts" // which Flux's document is outside of
			report := w.Apply()
			w.Expect(report, verdicts{"a": c.want})
			if message := report.Host("a").Message; !strings.Contains(message, c.names) {
				t.Error(message)
			}
			if deployed := slices.Contains(w.Writes(0), "a active"); deployed != (c.want == "in-sync") {
				t.Errorf("writes: %v", w.Writes(0))
			}
		})
	}
}

func TestNoLoginIsTriedWithAPlaceholder(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	w.SetSecret(a.BMC.CredentialsName, "password", "${BMC_PASSWORD}")
	if host := w.Apply().Host("a"); !strings.Contains(host.Message, "the password is a placeholder") || len(w.Writes(0)) > 0 {
		t.Errorf("%s: %s, after %v", host.Reason, host.Message, w.Writes(0))
	}
}

func TestAHostStaysUpForACompressedImage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "\x1f\x8b\x08\x00") }))
	defer server.Close()
	w, a := running(t, sim.IronicOptions{})
	old := a.Image.URL
	a.Image = &inventory.Image{URL: server.URL + "/os.qcow2.gz", Format: "qcow2", Checksum: imagetest.Digest}
	w.Grant()
	report := applyOver(w, nil)
	w.Expect(report, verdicts{"a": "blocked image-unreachable"})
	if got, message := a.Machine.State().Running, report.Host("a").Message; got != old || !strings.Contains(message, "compressed with gzip") {
		t.Errorf("it runs %q: %s", got, message)
	}
}
