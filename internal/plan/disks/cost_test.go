package disks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

type object = map[string]any

const (
	root = "serial R"
	data = "serial D"
	skip = `[{"serial":"D"}]`
)

// node is an idle one that is not cleaned, with some changes.
func node(changes object) *drift.Node {
	n := drift.Node{ProvisionState: "available", AutomatedClean: new(false), Interfaces: map[string]string{"deploy": "direct", "inspect": "redfish"}}
	for path, value := range changes {
		switch {
		case path == "state":
			n.ProvisionState = value.(string)
		case path == "/automated_clean" && value == nil:
			n.AutomatedClean = nil
		default:
			n = nodespec.Apply(n, []nodespec.Change{{Path: path, Value: value}})
		}
	}
	return &n
}

func request(verb string, steps ...string) Request {
	r := Request{Verb: verb}
	for _, step := range steps {
		name, args, _ := strings.Cut(step, " ")
		kind, name, _ := strings.Cut(name, ".")
		r.Steps = append(r.Steps, nodespec.Step{Interface: kind, Step: name, Args: object{"partition": args}})
	}
	return r
}

func TestWhatARequestCosts(t *testing.T) {
	const hints, skips, cleans = "/instance_info/root_device", "/properties/skip_block_devices", "/automated_clean"
	serial, skipped := object{"serial": "s== R"}, []any{object{"serial": "D"}}
	for name, c := range map[string]struct {
		request Request
		node    object
		want    Cost
	}{
		"manage":                      {request("manage"), nil, Cost{}},
		"a verb that we never send":   {request("rebuild"), nil, Cost{Scope: EveryDisk}},
		"a verb on a harmless action": {Request{Action: drift.Update, Verb: "rebuild"}, nil, Cost{Scope: EveryDisk}},
		"an action that is new":       {Request{Action: "shred"}, nil, Cost{Scope: EveryDisk}},

		"power off, idle":      {request("power off"), nil, Cost{Scope: Interruption}},
		"power off, active":    {request("power off"), object{"state": "active"}, Cost{Scope: Restart}},
		"abort a servicing":    {request("abort"), object{"state": "service failed"}, Cost{Scope: Restart}},
		"reboot in rescue":     {request("rebooting"), object{"state": "unrescue failed"}, Cost{Scope: Restart}},
		"rescue":               {request("rescue"), object{"state": "active"}, Cost{Scope: Restart}},
		"unrescue":             {request("unrescue"), object{"state": "rescue"}, Cost{Scope: Restart}},
		"undeploy from rescue": {request("deleted"), object{"state": "rescue", "/automated_clean": false}, Cost{Scope: System, Deployed: true}},
		"inspect by BMC":       {request("inspect"), nil, Cost{}},
		"inspect by ramdisk":   {request("inspect"), object{"/inspect_interface": "agent"}, Cost{Scope: Interruption}},
		"adopt":                {request("adopt"), nil, Cost{}},
		"adopt to secure boot": {request("adopt"), object{"/instance_info/capabilities": object{"secure_boot": "true"}}, Cost{Scope: Interruption}},

		"provide":                 {request("provide"), nil, Cost{}},
		"provide and clean":       {request("provide"), object{cleans: true}, Cost{Scope: EveryDisk}},
		"the conductor decides":   {request("provide"), object{cleans: nil}, Cost{Scope: EveryDisk}},
		"clean, but for one disk": {request("provide"), object{cleans: true, skips: skipped}, Cost{Scope: EveryDisk, Spares: skip}},
		"clean, but for no disk":  {request("provide"), object{cleans: true, skips: []any{}}, Cost{Scope: EveryDisk}},
		"undeploy":                {request("deleted"), object{"state": "active", skips: skipped, hints: serial}, Cost{Scope: System, Deployed: true}},
		"undeploy and clean":      {request("deleted"), object{"state": "active", cleans: true, hints: serial}, Cost{Scope: EveryDisk, Deployed: true}},
		"undeploy a failure":      {request("deleted"), object{"state": "deploy failed"}, Cost{Scope: System}},

		"BIOS":           {request("clean", "bios.apply_configuration"), nil, Cost{Scope: Interruption}},
		"BIOS, running":  {request("service", "firmware.update", "power.power_on"), object{"state": "active"}, Cost{Scope: Restart}},
		"erase":          {request("clean", MetadataErase, FullErase), object{skips: skipped}, Cost{Scope: EveryDisk, Spares: skip, Sanitises: true}},
		"RAID":           {request("clean", "raid.delete_configuration"), object{skips: skipped}, Cost{Scope: EveryDisk}},
		"write, unasked": {request("service", "deploy.write_image"), object{"state": "active"}, Cost{Scope: EveryDisk, Deployed: true}},

		"live ISO":          {request("active"), object{"/deploy_interface": "ramdisk", hints: serial}, Cost{Scope: System}},
		"no hints":          {request("active"), nil, Cost{Scope: AnyDisk}},
		"a serial":          {request("active"), object{hints: serial}, Cost{Scope: OneDisk, Disk: root}},
		"one in properties": {request("active"), object{"/properties/root_device": serial}, Cost{Scope: OneDisk, Disk: root}},
		"a name over that":  {request("active"), object{"/properties/root_device": serial, hints: object{"name": "/dev/sda"}}, Cost{Scope: AnyDisk}},
		"a known step":      {request("active", "deploy.install_coreos", "deploy.inject_files 1"), object{hints: serial}, Cost{Scope: OneDisk, Disk: root}},
		"files to a device": {request("active", "deploy.inject_files /dev/sdb1"), object{hints: serial}, Cost{Scope: EveryDisk, Disk: root}},
		"an erasing step":   {request("active", MetadataErase), object{hints: serial}, Cost{Scope: EveryDisk, Disk: root}},
		"a deploy template": {request("active"), object{hints: serial, "/instance_info/traits": []any{"CUSTOM_RAID"}}, Cost{Scope: EveryDisk, Disk: root}},
		"another interface": {request("active"), object{"/deploy_interface": "ansible"}, Cost{Scope: EveryDisk}},
	} {
		if got := CostOf(c.request, node(c.node)); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
	if got := CostOf(request("manage"), nil); got.Scope != EveryDisk {
		t.Errorf("a verb for no node: %+v", got)
	}
}

func TestOnlyAFixedValueNamesADisk(t *testing.T) {
	for want, hints := range map[string][]object{
		"serial S1":                              {{"serial": "S1"}, {"serial": "s== S1", "name": "/dev/sda"}},
		"serial A=1":                             {{"serial": "A=1"}},
		"serial s1":                              {{"serial": "s1"}},
		"serial 0x61":                            {{"serial": "0x61"}},
		"wwn 0x5000c500a1b2c3d4":                 {{"wwn": "0x5000c500a1b2c3d4"}, {"wwn": "0x5000c500a1b2c3d4", "serial": "<in> S"}},
		"wwn 0x6d0946606f2b8e0022c1d9e5a3b4c5d6": {{"wwn": "0x6d0946606f2b8e0022c1d9e5a3b4c5d6"}},
		"": {
			nil, {"name": "/dev/sda"}, {"hctl": "0:0:0:0"}, {"size": ">= 100"}, {"serial": 7},
			{"serial": "<or> S1 <or> S2"}, {"serial": "s!= S1"}, {"wwn": "0x6d0946606f2b8e00"},
		},
	} {
		for _, h := range hints {
			if got := DiskOf(h); got != want {
				t.Errorf("%v names %q, want %q", h, got, want)
			}
		}
	}
}

func TestTwoCostsTogetherCoverEach(t *testing.T) {
	one, other := Cost{Scope: OneDisk, Disk: root}, Cost{Scope: OneDisk, Disk: data}
	spare := Cost{Scope: EveryDisk, Spares: skip}
	for _, c := range [][3]Cost{
		{{Scope: System, Deployed: true}, one, {Scope: OneDisk, Disk: root, Deployed: true}},
		{one, other, {Scope: AnyDisk}},
		{spare, {Scope: System}, spare},
		{spare, {Scope: OneDisk, Disk: root, Spares: skip}, spare},
		{spare, one, {Scope: EveryDisk}},
		{spare, {Scope: EveryDisk}, {Scope: EveryDisk}},
	} {
		if got, reverse := c[0].And(c[1]), c[1].And(c[0]); got != c[2] || reverse != c[2] {
			t.Errorf("%+v and %+v: %+v and %+v, want %+v", c[0], c[1], got, reverse, c[2])
		}
	}
	if first := (Cost{Scope: EveryDisk, Disk: root}); first.And(Cost{Scope: EveryDisk}) != first {
		t.Error("of two equal costs, the first is not kept")
	}
}

// A new action must be given its cost here, on an idle node that is cleaned.
func TestEveryActionSaysWhatItCosts(t *testing.T) {
	type priced struct {
		verb string
		want Scope
	}
	known := map[drift.Action]priced{
		drift.AddPortGroup: {}, drift.UpdatePortGroup: {}, drift.RemovePortGroup: {},
		drift.Enrol: {}, drift.Update: {}, drift.AddPort: {}, drift.UpdatePort: {}, drift.RemovePort: {}, drift.SetTraits: {}, drift.SetRAID: {},
		drift.SetMaintenance: {}, drift.ClearMaintenance: {}, drift.CheckBMC: {}, drift.Delete: {}, drift.Release: {}, drift.Drain: {}, drift.CheckHealth: {},
		drift.Manage: {"manage", Nothing}, drift.Inspect: {"inspect", Nothing}, drift.Adopt: {"adopt", Nothing}, drift.PowerOn: {"power on", Nothing},
		drift.Provide: {"provide", EveryDisk}, drift.Undeploy: {"deleted", EveryDisk}, drift.Deploy: {"active", AnyDisk},
		drift.Clean: {"clean", Interruption}, drift.Service: {"service", Interruption}, drift.Abort: {"abort", Interruption},
		drift.PowerOff: {"power off", Interruption}, drift.ShutDown: {"soft power off", Interruption}, drift.Reboot: {"rebooting", Interruption},
		drift.SoftReboot: {"soft rebooting", Interruption}, drift.SetSecureBoot: {"", Interruption}, drift.EjectMedia: {"", Interruption},
		drift.Rescue: {"rescue", Interruption}, drift.Unrescue: {"unrescue", Interruption}, drift.Recover: {},
	}
	actions := declaredActions(t)
	if len(actions) != len(known) {
		t.Errorf("drift has %d actions, and %d are priced", len(actions), len(known))
	}
	for _, action := range actions {
		c, listed := known[action]
		if got := CostOf(Request{Action: action, Verb: c.verb}, node(object{"/automated_clean": true})); !listed || got.Scope != c.want {
			t.Errorf("say what %s costs: it is now %+v", action, got)
		}
	}
}

func declaredActions(t *testing.T) (actions []drift.Action) {
	file, err := parser.ParseFile(token.NewFileSet(), "../../../drift/report.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for n := range ast.Preorder(file) {
		if spec, ok := n.(*ast.ValueSpec); ok {
			if kind, _ := spec.Type.(*ast.Ident); kind != nil && kind.Name == "Action" {
				name, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
				actions = append(actions, drift.Action(name))
			}
		}
	}
	return actions
}
