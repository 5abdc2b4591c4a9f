package disks

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/internal/nodespec"
)

var (
	noon  = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	image = &nodespec.Deployment{Image: nodespec.Image{URL: "v1.qcow2"}}

	fresh     = FirstSeen{Power: "off", New: true}
	installed = Installed{Deployment: image, Root: root}
	undeploy  = Began{Cost: Cost{Scope: System}}
	deploy    = Began{Cost: Cost{Scope: OneDisk, Disk: data}, Deploys: true}
	wipe      = Began{Cost: Cost{Scope: EveryDisk}, Wipes: true}
	spare     = Began{Cost: Cost{Scope: EveryDisk, Spares: skip}, Wipes: true}
	erased    = Cleaned{Steps: []string{"bios.factory_reset", FullErase}}
)

const wholly = "every disk, by Ironic's cleaning (deploy.erase_devices)"

func after(events ...Event) (s State) {
	for _, e := range events {
		s = s.Apply(e)
	}
	return s
}

func TestWhatAMachineHolds(t *testing.T) {
	for name, c := range map[string]struct {
		state State
		want  Contents
		owed  bool
	}{
		"new and unread":     {state: after(FirstSeen{New: true}, Gap{Running: true})},
		"new and off":        {state: after(fresh, FirstSeen{Power: "on"}), want: Contents{Kind: Empty}},
		"new and on":         {state: after(FirstSeen{Power: "on", New: true}), want: Contents{Kind: Unknown, InUse: true}},
		"used and off":       {state: after(FirstSeen{Power: "off"}), want: Contents{Kind: Unknown}},
		"used, with no BMC":  {state: after(FirstSeen{}), want: Contents{Kind: Unknown, InUse: true}},
		"switched on":        {state: after(fresh, SeenRunning{noon}), want: Contents{Kind: Unknown, Generation: 1, Origin: noon, InUse: true}},
		"unknown, then on":   {state: after(FirstSeen{Power: "off"}, SeenRunning{noon}), want: Contents{Kind: Unknown, InUse: true}},
		"doubted while used": {state: after(FirstSeen{}, Doubted{noon}), want: Contents{Kind: Unknown, Generation: 1, Origin: noon, InUse: true}},
		"out of sight":       {state: after(fresh, wipe, erased, Gap{}), want: Contents{Kind: Unknown, Generation: 1}},
		"its node lost":      {state: after(installed, Gap{Running: true}, Gap{}, SeenRunning{}), want: Contents{Kind: Deployed, Generation: 3, Deployment: image, Root: root, InUse: true}},
		"adopted":            {state: after(FirstSeen{}, Adopted{}), want: Contents{Kind: Unknown}},

		"found deployed": {state: after(fresh, deploy, Found{System: true, Deployment: image, Root: root, RootDevice: "{}"}),
			want: Contents{Kind: Deployed, Generation: 1, Deployment: image, Root: root, RootDevice: "{}"}},
		"found active": {state: after(Found{System: true}), want: Contents{Kind: Unknown, Generation: 1}},
		"found idle": {state: after(Installed{RootDevice: "{}"}, undeploy, deploy, Found{Deployment: image, Root: root, InUse: true}),
			want: Contents{Kind: Unknown, Generation: 2, RootDevice: "{}", InUse: true, Unfinished: 1}},

		"handed over empty":    {state: after(Found{Origin: noon}, HandedOver{Contents{Kind: Empty, Generation: 9}}), want: Contents{Kind: Empty, Generation: 1, Origin: noon}},
		"handed over undone":   {state: after(HandedOver{Contents{Kind: RootEmpty, Root: root}}), want: Contents{Kind: RootEmpty, Root: root}},
		"handed over deployed": {state: after(HandedOver{Contents{Kind: Deployed, Deployment: image}}), want: Contents{Kind: Deployed, Deployment: image}},
		"handed over as what?": {state: after(HandedOver{Contents{Kind: Deployed}}, HandedOver{Contents{Kind: Unknown, Deployment: image}})},
		"handed over, but on":  {state: after(FirstSeen{}, HandedOver{Contents{Kind: Empty}}), want: Contents{Kind: Unknown, InUse: true}},

		"restarted":                     {state: after(FirstSeen{}, Began{Cost: Cost{Scope: Restart}}), want: Contents{Kind: Unknown, InUse: true}},
		"interrupted":                   {state: after(FirstSeen{}, Began{Cost: Cost{Scope: Interruption}}), want: Contents{Kind: Unknown}},
		"undeployed":                    {state: after(installed, undeploy), want: Contents{Kind: RootEmpty, Generation: 1, Root: root}},
		"perhaps cleaned":               {state: after(installed, Began{Cost: Cost{Scope: EveryDisk}}), want: Contents{Kind: RootEmpty, Generation: 1, Root: root}},
		"half deployed":                 {state: after(fresh, wipe, erased, deploy, deploy, NoDiskFound{}), want: Contents{Kind: Empty, Unfinished: 1, Written: data}},
		"half deployed, and doubted":    {state: after(fresh, deploy, SeenRunning{}), want: Contents{Kind: Unknown, Generation: 1, InUse: true, Unfinished: 1}},
		"half deployed, erased, used":   {state: after(fresh, deploy, wipe, erased, SeenRunning{}), want: Contents{Kind: Unknown, Generation: 1, InUse: true}},
		"half deployed, and left":       {state: after(fresh, deploy, Left{}), want: Contents{Kind: Empty, Written: data}},
		"booting an ISO":                {state: after(fresh, Began{Cost: Cost{Scope: System}, Deploys: true}), want: Contents{Kind: Empty}},
		"new volumes":                   {state: after(installed, deploy, Began{Cost: Cost{Scope: EveryDisk}, BuildsRAID: true}), want: Contents{Kind: Empty, Generation: 1, Unfinished: 1}},
		"new volumes, with a wipe owed": {state: after(OwesWipe(true), Began{Cost: Cost{Scope: EveryDisk}, BuildsRAID: true}), want: Contents{Kind: Empty}, owed: true},

		"being wiped": {state: after(installed, wipe), want: Contents{Kind: Empty, Generation: 1, Root: root}, owed: true},
		"wiped":       {state: after(installed, wipe, Cleaned{}, wipe, erased), want: Contents{Kind: Empty, Generation: 1, Root: root, Erased: wholly}},
		"not seen to be wiped": {state: after(installed, wipe, Cleaned{Steps: []string{"bios.factory_reset"}}),
			want: Contents{Kind: Empty, Generation: 1, Root: root, Unconfirmed: true}, owed: true},
		"not seen, nor owed": {state: after(installed, wipe, OwesWipe(false), Cleaned{}), want: Contents{Kind: Empty, Generation: 1, Root: root, Unconfirmed: true}},
		"not seen, and new":  {state: after(fresh, wipe, Cleaned{}), want: Contents{Kind: Empty, Unconfirmed: true}},
		"wiped out of sight": {state: after(fresh, wipe, Gap{}, erased), want: Contents{Kind: Unknown, Generation: 1}, owed: true},
		"one disk spared": {state: after(FirstSeen{}, spare, Cleaned{Steps: []string{MetadataErase, expressErase}}), want: Contents{Kind: Empty, Spared: skip,
			Erased: "every disk except what skip_block_devices names (" + skip + "), by Ironic's cleaning (deploy.erase_devices_metadata, deploy.erase_devices_express)" +
				"; no full erase was seen, and erasing metadata is not sanitisation"}},
		"given up, and then spared": {state: after(FirstSeen{}, wipe, spare, Cleaned{Steps: []string{FullErase}, Spares: skip}), want: Contents{Kind: Empty,
			Erased: "every disk except what skip_block_devices names (" + skip + "), by Ironic's cleaning (deploy.erase_devices)"}},
		"spared, and then not": {state: after(FirstSeen{}, spare, wipe), want: Contents{Kind: Empty}, owed: true},
		"an empty disk spared": {state: after(fresh, spare), want: Contents{Kind: Empty}, owed: true},
	} {
		var stored State
		text, err := json.Marshal(c.state)
		if err == nil {
			err = json.Unmarshal(text, &stored)
		}
		if diff := cmp.Diff(c.want, stored.Contents()); diff != "" || stored.WipeOwed() != c.owed || err != nil {
			t.Errorf("%s: a wipe is owed: %t, error %v\n%s", name, stored.WipeOwed(), err, diff)
		}
	}
}

func TestWhatNeedsNoGrant(t *testing.T) {
	costs := []Cost{
		{Scope: Restart}, {Scope: Stop}, {Scope: Interruption}, {Scope: System}, {Scope: System, Deployed: true},
		{Scope: OneDisk, Disk: root}, {Scope: OneDisk, Disk: data}, {Scope: AnyDisk}, {Scope: EveryDisk, Spares: skip}, {Scope: EveryDisk, Disk: root},
	}
	for want, state := range map[string]State{
		"y.yy.yyyyy": after(fresh),
		"y.y.......": after(FirstSeen{Power: "off"}),
		"y.........": after(fresh, SeenRunning{}),
		"y.yy.y....": after(installed, undeploy),
		"y.yy.yy...": after(installed, undeploy, deploy),
		"y.yy......": after(Found{System: true}, undeploy),
		"y.yy....y.": after(installed, spare),
	} {
		var got string
		for _, cost := range costs {
			got += map[bool]string{true: "y", false: "."}[state.Free(cost)]
		}
		if got != want {
			t.Errorf("%+v: %s, want %s", state.Contents(), got, want)
		}
	}
}

func TestARecordOfRelease1KnowsItsRootDiskOnlyByAFixedName(t *testing.T) {
	const hint = `"rootDevice": "{\"serial\": \"s== R\"}"`
	for contents, want := range map[string]string{
		`"kind": "deployed", "deployment": {}, ` + hint:                                root,
		`"kind": "root-empty", ` + hint:                                                root,
		`"kind": "unknown", ` + hint:                                                   "",
		`"kind": "deployed", "deployment": {"image": {"format": "live-iso"}}, ` + hint: "",
		`"kind": "root-empty", "rootDevice": "{\"name\": \"s== /dev/sda\"}"`:           "",
	} {
		if s, err := FromFormat1([]byte(`{"node": "n", "contents": {` + contents + `}}`)); err != nil || s.Contents().Root != want {
			t.Errorf("%s: %+v, %v", contents, s.Contents(), err)
		}
	}
}
