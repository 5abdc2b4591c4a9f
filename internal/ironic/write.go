package ironic

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// softPowerTimeout is how many seconds an operating system gets to shut down.
const softPowerTimeout = 180

// Step is a clean, deploy or service step. Only deploy steps have a Priority.
type Step struct {
	Interface, Step string
	Priority        int
	Args            map[string]any
}

// Provision asks for a change of provision state.
type Provision struct {
	// Verb is Ironic's: manage, provide, active, deleted and so on.
	Verb string
	// ConfigDrive has user_data, network_data and meta_data.
	ConfigDrive map[string]any
	// Steps go with clean, service, active, deploy or rebuild.
	Steps          []Step
	DisableRamdisk bool
}

// Create enrols a node that has the given fields. Nil values are left out.
func (c *Client) Create(ctx context.Context, fields []nodespec.Change) (*drift.Node, error) {
	body := object{}
	for _, field := range fields {
		if field.Value != nil {
			if err := body.set(field.Path, field.Value); err != nil {
				return nil, err
			}
		}
	}
	return c.callForNode(ctx, request{method: http.MethodPost, path: "nodes", body: body})
}

// object is a request body that is built from JSON pointers.
type object map[string]any

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func (o object) set(pointer string, value any) error {
	rest, ok := strings.CutPrefix(pointer, "/")
	if !ok {
		return fail(Refused, "%q is not a JSON pointer", pointer)
	}
	key, below, nested := strings.Cut(rest, "/")
	key = unescapePointer.Replace(key)
	if !nested {
		o[key] = value
		return nil
	}
	child, ok := o[key].(object)
	if !ok {
		// A copy, because what is there belongs to the caller.
		data, err := json.Marshal(o[key])
		if err != nil || decodeJSON(data, &child) != nil {
			return fail(Refused, "%s is not an object", key)
		}
		if child == nil {
			child = object{}
		}
		o[key] = child
	}
	return child.set("/"+below, value)
}

// Patch applies the changes together, and returns the node without ports. Ironic refuses to
// remove a key that is absent, and loses updates when one node is patched concurrently.
func (c *Client) Patch(ctx context.Context, uuid string, changes []nodespec.Change) (*drift.Node, error) {
	if len(changes) == 0 {
		return c.Node(ctx, uuid)
	}
	if err := checkUUID(uuid); err != nil {
		return nil, err
	}
	patch := make([]object, len(changes))
	for i, change := range changes {
		patch[i] = object{"op": "add", "path": change.Path, "value": change.Value}
		// Ironic answers a removal of automated_clean with a 500. Adding null does the same job.
		if change.Value == nil && change.Path != "/automated_clean" {
			patch[i] = object{"op": "remove", "path": change.Path}
		}
	}
	return c.callForNode(ctx, request{method: http.MethodPatch, path: "nodes/" + uuid, body: patch})
}

// Delete removes a node and its ports. One that is already gone is a success.
func (c *Client) Delete(ctx context.Context, uuid string) error {
	return unlessGone(c.writeNode(ctx, http.MethodDelete, uuid, "", nil))
}

var stepsKey = map[string]string{
	"clean": "clean_steps", "service": "service_steps",
	"active": "deploy_steps", "deploy": "deploy_steps", "rebuild": "deploy_steps",
}

// Provision starts a change of provision state.
func (c *Client) Provision(ctx context.Context, uuid string, p Provision) error {
	body := object{"target": p.Verb}
	if len(p.ConfigDrive) > 0 {
		body["configdrive"] = p.ConfigDrive
	}
	if p.DisableRamdisk {
		body["disable_ramdisk"] = true
	}
	if len(p.Steps) > 0 {
		key := stepsKey[p.Verb]
		if key == "" {
			return fail(Refused, "the verb %q takes no steps", p.Verb)
		}
		steps := make([]object, len(p.Steps))
		for i, step := range p.Steps {
			steps[i] = object{"interface": step.Interface, "step": step.Step, "args": orEmpty(step.Args)}
			if key == "deploy_steps" {
				steps[i]["priority"] = step.Priority
			}
		}
		body[key] = steps
	}
	return c.writeNode(ctx, http.MethodPut, uuid, "/states/provision", body)
}

// Power starts a power change: "power on", "power off", "soft power off", "rebooting" or
// "soft rebooting". A soft one fails after three minutes.
func (c *Client) Power(ctx context.Context, uuid, target string) error {
	body := object{"target": target}
	if strings.HasPrefix(target, "soft ") {
		body["timeout"] = softPowerTimeout
	}
	return c.writeNode(ctx, http.MethodPut, uuid, "/states/power", body)
}

// SetMaintenance puts a node into maintenance.
func (c *Client) SetMaintenance(ctx context.Context, uuid, reason string) error {
	return c.writeNode(ctx, http.MethodPut, uuid, "/maintenance", object{"reason": reason})
}

// ClearMaintenance takes a node out of maintenance.
func (c *Client) ClearMaintenance(ctx context.Context, uuid string) error {
	return c.writeNode(ctx, http.MethodDelete, uuid, "/maintenance", nil)
}

// SetTraits replaces a node's traits.
func (c *Client) SetTraits(ctx context.Context, uuid string, traits []string) error {
	return c.writeNode(ctx, http.MethodPut, uuid, "/traits", object{"traits": append([]string{}, traits...)})
}

// SetRAID replaces the target RAID configuration. An empty one clears it.
func (c *Client) SetRAID(ctx context.Context, uuid string, target map[string]any) error {
	return c.writeNode(ctx, http.MethodPut, uuid, "/states/raid", orEmpty(target))
}

// SetSecureBoot starts a change of secure boot, which may reboot the machine.
func (c *Client) SetSecureBoot(ctx context.Context, uuid string, on bool) error {
	return c.writeNode(ctx, http.MethodPut, uuid, "/states/secure_boot", object{"target": on})
}

// EjectMedia starts to empty the machine's virtual CD drive.
func (c *Client) EjectMedia(ctx context.Context, uuid string) error {
	return c.writeNode(ctx, http.MethodDelete, uuid, "/vmedia?device_types=cdrom", nil)
}

// CreatePort adds a port to port.NodeUUID. Ironic chooses the UUID if it is empty.
func (c *Client) CreatePort(ctx context.Context, port drift.Port) (drift.Port, error) {
	body := wirePort{
		UUID: port.UUID, NodeUUID: port.NodeUUID, Address: port.MAC,
		PXE: port.PXE, PhysicalNetwork: port.PhysicalNetwork,
	}
	if len(port.LocalLink) > 0 {
		var err error
		if body.LocalLink, err = json.Marshal(port.LocalLink); err != nil {
			return drift.Port{}, fail(Refused, "the port's link cannot be written as JSON: %v", err)
		}
	}
	return c.callForPort(ctx, request{method: http.MethodPost, path: "ports", body: body})
}

// SetPortPXE says whether a port may boot from the network.
func (c *Client) SetPortPXE(ctx context.Context, portUUID string, on bool) error {
	if err := checkUUID(portUUID); err != nil {
		return err
	}
	patch := []object{{"op": "add", "path": "/pxe_enabled", "value": on}}
	_, err := c.callForPort(ctx, request{method: http.MethodPatch, path: "ports/" + portUUID, body: patch})
	return err
}

// DeletePort removes a port. One that is already gone is a success.
func (c *Client) DeletePort(ctx context.Context, portUUID string) error {
	if err := checkUUID(portUUID); err != nil {
		return err
	}
	return unlessGone(c.call(ctx, request{method: http.MethodDelete, path: "ports/" + portUUID}))
}

func (c *Client) writeNode(ctx context.Context, method, uuid, below string, body any) error {
	if err := checkUUID(uuid); err != nil {
		return err
	}
	return c.call(ctx, request{method: method, path: "nodes/" + uuid + below, body: body})
}

func (c *Client) callForPort(ctx context.Context, r request) (drift.Port, error) {
	var answer wirePort
	r.into = &answer
	if err := c.call(ctx, r); err != nil {
		return drift.Port{}, err
	}
	port, err := newDecoder().port(&answer)
	if err != nil {
		return drift.Port{}, r.malformed(err)
	}
	return port, nil
}

func unlessGone(err error) error {
	if KindOf(err) == NotFound {
		return nil
	}
	return err
}

// orEmpty keeps a nil map from being sent as null.
func orEmpty(m map[string]any) map[string]any {
	if m == nil {
		return map[string]any{}
	}
	return m
}
