// Package metal3 plays the baremetal-operator in tests. It holds, for eight BareMetalHosts, the writes
// that the operator (just before v0.14) made to an Ironic 29 with fast track. Addresses and the
// namespace are variables. Only "readopted" has requests that were not the operator's: two that take
// its node away, as a restart of Metal3's Ironic does.
package metal3

import (
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/metalsync/metalsync/internal/sim"
)

//go:embed recorded
var recorded embed.FS

// Host is one of the recorded hosts, on a machine of the test's.
type Host struct {
	// Name is that of a pair of files in recorded/.
	Name, Namespace string
	Machine         *sim.Machine
	Images          *sim.Images
}

// NodeName is the name of its node.
func (h Host) NodeName() string { return h.Namespace + "~" + h.Name }

func (h Host) read(extension string) string {
	text, err := recorded.ReadFile("recorded/" + h.Name + extension)
	if err != nil {
		panic(err)
	}
	return strings.NewReplacer(
		"$NAMESPACE", h.Namespace, "$BMC", h.Machine.Origin(), "$MAC", h.Machine.State().MACs[0], "$IMAGES/", strings.TrimSuffix(h.Images.URL("x"), "x"),
	).Replace(string(text))
}

// Manifest is the BareMetalHost with its Secrets, and with annotations given as in "a: b, c: d".
func (h Host) Manifest(annotations string) string {
	return strings.Replace(h.read(".yaml"), "metadata:\n", "metadata:\n  annotations: {"+annotations+"}\n", 1)
}

type request struct {
	Method, Path string
	Body         json.RawMessage
}

// Replay makes the operator's writes. send takes a path below /v1 and returns the answer's body.
// settle waits until Ironic has finished with the node.
func (h Host) Replay(send func(method, path string, body json.RawMessage) []byte, settle func()) error {
	var node struct{ UUID string }
	for line := range strings.Lines(h.read(".jsonl")) {
		var r request
		if err := json.Unmarshal([]byte(strings.ReplaceAll(line, "$NODE", node.UUID)), &r); err != nil {
			return fmt.Errorf("the recording of %s: %w", h.Name, err)
		}
		switch answer := send(r.Method, r.Path, r.Body); {
		case r.Method == http.MethodPost && r.Path == "/nodes":
			if err := json.Unmarshal(answer, &node); err != nil {
				return fmt.Errorf("the new node of %s: %w", h.Name, err)
			}
		case strings.Contains(r.Path, "/states/"):
			settle()
		}
	}
	return nil
}

// ConfigDrive is the one that the operator sent, or nil.
func (h Host) ConfigDrive() map[string]any {
	for line := range strings.Lines(h.read(".jsonl")) {
		var r struct {
			Body struct{ ConfigDrive map[string]any }
		}
		// A patch is a list, and does not fit.
		if json.Unmarshal([]byte(line), &r) == nil && len(r.Body.ConfigDrive) > 0 {
			return r.Body.ConfigDrive
		}
	}
	return nil
}
