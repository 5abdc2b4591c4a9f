package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const joinTemplate = "#cloud-config\nzone: {{ .Vars.zone }}\ntoken: {{ secret \"cluster\" \"token\" }}\n"

func setTemplate(w *World, text string) {
	w.Files["template.yaml"] = fmt.Sprintf("{apiVersion: metalsync/v1, kind: Template, metadata: {name: t}, spec: {text: %q}}", text)
}

// templated returns a world with one host, a, that runs with joinTemplate.
func templated(t *testing.T) (*World, *Host) {
	t.Helper()
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	a.UserData, a.Vars = &inventory.SecretRef{Template: "t"}, map[string]string{"zone": "one"}
	setTemplate(w, joinTemplate)
	w.SetSecret("cluster", "token", "hunter2: x\n")
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectUserData(w, "#cloud-config\nzone: one\ntoken: \"hunter2: x\"\n")
	return w, a
}

func expectUserData(w *World, want string) {
	w.T.Helper()
	node, _ := w.Ironic.Node("a")
	if drive, _ := node.InstanceInfo["configdrive"].(map[string]any); drive["user_data"] != want {
		w.T.Fatalf("the user data is %q, want %q", drive["user_data"], want)
	}
}

func TestATemplateReachesARunningHostOnlyThroughAReimage(t *testing.T) {
	w, a := templated(t)
	w.Quiet()
	for name, text := range filesIn(w, w.Status()) {
		if strings.Contains(string(text), "hunter2") {
			t.Errorf("%s holds the secret", name)
		}
	}
	harmless(w)
	a.Vars["unused"] = "x"
	setTemplate(w, "{{/* the same text */}}"+joinTemplate)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})

	for _, edit := range []func(undone bool){
		func(undone bool) { a.Vars["zone"] = map[bool]string{false: "two", true: "one"}[undone] },
		func(undone bool) { setTemplate(w, joinTemplate+map[bool]string{false: "more: 1\n"}[undone]) },
		func(undone bool) {
			w.SetSecret("cluster", "token", map[bool]string{false: "new", true: "hunter2: x\n"}[undone])
		},
	} {
		edit(false)
		w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
		edit(true)
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	}
}

func TestAGrantForOneEditOfATemplateIsNoneForTheNext(t *testing.T) {
	w, a := templated(t)
	a.Vars["zone"] = "two"
	grantOffered(w, "a")
	a.Vars["zone"] = "three"
	w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
	expectUserData(w, "#cloud-config\nzone: one\ntoken: \"hunter2: x\"\n")

	grantOffered(w, "a")
	w.SetSecret("cluster", "token", "rotated")
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectUserData(w, "#cloud-config\nzone: three\ntoken: rotated\n")
	w.Quiet()
}

func TestAHostStaysUpWhileItsDriveCannotBeMade(t *testing.T) {
	for text, cause := range map[string]string{
		`{{ secret "absent" "token" }}`:   "not found",
		`{{ secret "spare" "password" }}`: "BMC's login",
		`{{ secret "cluster" "binary" }}`: "not UTF-8",
	} {
		w, a := templated(t)
		harmless(w)
		w.SetSecret("spare", "username", "admin")
		w.SetSecret("spare", "password", "hunter2")
		w.SetSecret("cluster", "binary", "hunter2\xff")
		a.Image = w.Image("v2.qcow2")
		w.Grant()
		setTemplate(w, "#cloud-config\na: "+text)
		host := w.Apply().Host("a")
		if host.Reason != "secret-unreadable" || !strings.Contains(host.Message, cause) || strings.Contains(host.Message, "hunter2") {
			t.Errorf("with %s the host is %s: %s", text, host.Reason, host.Message)
		}
	}
}

func TestTheDaemonSendsTheTemplateAsItNowIs(t *testing.T) {
	w, a := templated(t)
	agent := w.Engine()
	defer agent.Close()
	apply := func(want string) {
		w.Commit()
		agent.Wake(engine.Changes)
		snapshot, err := agent.Apply(t.Context(), w.Now().Add(time.Hour))
		w.Must(err)
		w.Expect(snapshot.Report, verdicts{"a": want})
	}
	apply("in-sync")
	// No host's spec changes, and the secrets are read again all the same.
	setTemplate(w, "#cloud-config\na: {{ secret `absent` `key` }}")
	apply("unknown secret-unreadable")

	w.SetSecret("other", "key", "second")
	setTemplate(w, "#cloud-config\na: {{ secret `other` `key` }}")
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	apply("in-sync")
	expectUserData(w, "#cloud-config\na: second")
}
