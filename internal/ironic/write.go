package ironic

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/nodes"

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
	// RescuePassword goes with rescue.
	RescuePassword string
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
	node, err := callFor(ctx, c, newDecoder().node, request{write: func(s *service) result { return nodes.Create(ctx, s, body).Result }})
	if name, named := body["name"].(string); named && KindOf(err) == Duplicate {
		err = c.explainCase(ctx, name, err)
	}
	return node, err
}

// object is a request body that gophercloud sends as it is. Its own option types lack fields, such
// as shard and disable_ramdisk, cannot send a null, and round whole numbers above 2^53.
type object map[string]any

func (o object) ToNodeCreateMap() (map[string]any, error)     { return o, nil }
func (o object) ToNodeUpdateMap() (map[string]any, error)     { return o, nil }
func (o object) ToProvisionStateMap() (map[string]any, error) { return o, nil }
func (o object) ToRAIDConfigMap() (map[string]any, error)     { return o, nil }

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// set puts a value at a JSON pointer.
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
	patch := make(nodes.UpdateOpts, len(changes))
	for i, change := range changes {
		patch[i] = object{"op": nodes.AddOp, "path": change.Path, "value": change.Value}
		// Ironic answers a removal of automated_clean with a 500. Adding null does the same job.
		if change.Value == nil && change.Path != "/automated_clean" {
			patch[i] = object{"op": nodes.RemoveOp, "path": change.Path}
		}
	}
	return callFor(ctx, c, newDecoder().node, request{write: func(s *service) result { return nodes.Update(ctx, s, uuid, patch).Result }})
}

// Delete removes a node and its ports. One that is already gone is a success.
func (c *Client) Delete(ctx context.Context, uuid string) error {
	return unlessGone(c.write(ctx, uuid, func(s *service) result { return nodes.Delete(ctx, s, uuid).Result }))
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
	if p.RescuePassword != "" {
		body["rescue_password"] = p.RescuePassword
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
	return c.write(ctx, uuid, func(s *service) result { return nodes.ChangeProvisionState(ctx, s, uuid, body).Result })
}

// Power starts a power change: "power on", "power off", "soft power off", "rebooting" or
// "soft rebooting". A soft one fails after three minutes.
func (c *Client) Power(ctx context.Context, uuid, target string) error {
	power := nodes.PowerStateOpts{Target: nodes.TargetPowerState(target)}
	if strings.HasPrefix(target, "soft ") {
		power.Timeout = softPowerTimeout
	}
	return c.write(ctx, uuid, func(s *service) result { return nodes.ChangePowerState(ctx, s, uuid, power).Result })
}

// SetMaintenance puts a node into maintenance.
func (c *Client) SetMaintenance(ctx context.Context, uuid, reason string) error {
	why := nodes.MaintenanceOpts{Reason: storable(reason)}
	return c.write(ctx, uuid, func(s *service) result { return nodes.SetMaintenance(ctx, s, uuid, why).Result })
}

// ClearMaintenance takes a node out of maintenance.
func (c *Client) ClearMaintenance(ctx context.Context, uuid string) error {
	return c.write(ctx, uuid, func(s *service) result { return nodes.UnsetMaintenance(ctx, s, uuid).Result })
}

// SetTraits replaces a node's traits.
func (c *Client) SetTraits(ctx context.Context, uuid string, traits []string) error {
	return c.put(ctx, uuid, "traits", object{"traits": append([]string{}, traits...)})
}

// SetRAID replaces the target RAID configuration. An empty one clears it.
func (c *Client) SetRAID(ctx context.Context, uuid string, target map[string]any) error {
	return c.write(ctx, uuid, func(s *service) result { return nodes.SetRAIDConfig(ctx, s, uuid, orEmpty(target)).Result })
}

// SetSecureBoot starts a change of secure boot, which may reboot the machine.
func (c *Client) SetSecureBoot(ctx context.Context, uuid string, on bool) error {
	return c.put(ctx, uuid, "states/secure_boot", object{"target": on})
}

// EjectMedia starts to empty the machine's virtual CD drive.
func (c *Client) EjectMedia(ctx context.Context, uuid string) error {
	cd := nodes.DetachVirtualMediaOpts{DeviceTypes: []nodes.VirtualMediaDeviceType{nodes.VirtualMediaCD}}
	return c.write(ctx, uuid, func(s *service) result { return nodes.DetachVirtualMedia(ctx, s, uuid, cd).Result })
}

// put makes a write to a node for which gophercloud has no function.
func (c *Client) put(ctx context.Context, uuid, below string, body object) error {
	return c.write(ctx, uuid, func(s *service) (r result) {
		options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusAccepted, http.StatusNoContent}}
		_, r.Err = s.Put(ctx, s.ServiceURL("nodes", uuid, below), body, nil, options) //nolint:bodyclose // gophercloud closes it
		return r
	})
}

// write makes a write whose answer has no body.
func (c *Client) write(ctx context.Context, uuid string, write func(*service) result) error {
	if err := checkUUID(uuid); err != nil {
		return err
	}
	return c.call(ctx, request{write: write})
}

func (c *Client) call(ctx context.Context, r request) error {
	return c.policy.explainHidden(c.api.call(ctx, r))
}

func unlessGone(err error) error {
	if KindOf(err) == NotFound {
		return nil
	}
	return err
}

// orEmpty keeps a nil map from being sent as null.
func orEmpty(m map[string]any) object {
	if m == nil {
		return map[string]any{}
	}
	return m
}
