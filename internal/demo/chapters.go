package demo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/sim"
)

const (
	oldImage = "v1.qcow2"
	newImage = "v2.qcow2"
	liveISO  = "live.iso"
)

var chapters = []struct {
	title string
	tell  func(*story) error
}{
	{"A commit brings up a fleet", (*story).bringUp},
	{"Ironic is wrong about a host", (*story).poweredOff},
	{"A DIMM fails", (*story).failedPart},
	{"A new image waits for a grant", (*story).reimage},
	{"A host is stuck in deploying", (*story).stuckDeploy},
	{"A dead machine cannot be cleaned", (*story).deadMachine},
	{"The report is in Git", (*story).report},
}

// runs checks a claim against the machine itself.
func (s *story) runs(name, image string) error {
	if running, want := s.hosts[name].State().Running, s.fleet.Images().URL(image); running != want {
		return fmt.Errorf("%s runs %q instead of %s", name, running, want)
	}
	return nil
}

func (s *story) bringUp() error {
	s.say("Git declares three hosts, each with a disk image, a static address and user data from one template. Their machines are blank and off.")
	for _, name := range []string{"cp-1", "db-1", "web-1"} {
		if err := s.rack(name, oldImage); err != nil {
			return err
		}
	}
	if err := s.push(s.ctx, "Declare three hosts", nil); err != nil {
		return err
	}
	return cmp.Or(s.apply(inSync("web-1")), s.runs("cp-1", oldImage), s.runs("db-1", oldImage), s.runs("web-1", oldImage))
}

func (s *story) poweredOff() error {
	s.say("Someone switches web-1 off at the rack. Only its BMC knows.")
	s.hosts["web-1"].PowerOff()
	if err := s.plan(expectation{"web-1", "drifted steps-planned"}); err != nil {
		return err
	}
	return cmp.Or(s.apply(inSync("web-1")), s.runs("web-1", oldImage))
}

func (s *story) failedPart() error {
	s.say("A DIMM of web-1 fails. Ironic knows nothing of it, and the report names the slot and the serial.")
	web := s.hosts["web-1"]
	web.FailPart(dimmSlot, "Uncorrectable ECC error in "+dimmSlot)
	if err := s.apply(expectation{"web-1", "drifted desynced"}); err != nil {
		return err
	}
	s.say("A technician replaces it. metalsync get and metalsync history now have the new part, from Git alone.")
	web.ReplacePart(dimmSlot, "50D28751")
	return s.apply(inSync("web-1"))
}

func (s *story) reimage() error {
	const data = "the database"
	s.say("A commit changes the image of db-1, which is in use. A merge alone destroys nothing.")
	db := s.hosts["db-1"]
	db.Change(func(state *sim.State) { state.Data = data })
	db.edit(s.image(oldImage), s.image(newImage))
	if err := s.push(s.ctx, "Upgrade db-1", nil); err != nil {
		return err
	}
	if err := cmp.Or(s.apply(expectation{"db-1", "blocked wipe-not-granted"}), s.runs("db-1", oldImage)); err != nil {
		return err
	}
	s.say("The loss is meant, so the operator commits a grant. It fits this machine and this change, once. On a pull request, the comment /metalsync grant does that.")
	s.command("metalsync grant db-1 > hosts/grant.yaml   # then commit and push")
	if err := s.grant("db-1"); err != nil {
		return err
	}
	if err := cmp.Or(s.apply(inSync("db-1")), s.runs("db-1", newImage)); err != nil {
		return err
	}
	if db.State().Data != data {
		return errors.New("db-1 has lost its data disk")
	}
	s.say("db-1 runs the new image, and its data disk is untouched.")
	return nil
}

func (s *story) stuckDeploy() error {
	s.say("The BMC of a new host hangs while it mounts a live ISO. Ironic shows no error, and takes no request that would end the deploy.")
	if err := s.rack("edge-1", liveISO); err != nil {
		return err
	}
	edge := s.hosts["edge-1"]
	edge.SetFaults(sim.Faults{HangOnInsert: true})
	if err := s.push(s.ctx, "Declare edge-1", nil); err != nil {
		return err
	}
	if err := s.apply(expectation{"edge-1", "stuck overdue"}); err != nil {
		return err
	}
	s.say("Someone restarts the conductor and the BMC. metalsync needs no more help.")
	s.ironic.RestartConductor()
	edge.SetFaults(sim.Faults{})
	return cmp.Or(s.apply(inSync("edge-1")), s.runs("edge-1", liveISO))
}

func (s *story) deadMachine() error {
	s.say("cp-1 breaks, and is declared retired, with a grant. It can no longer boot the cleaning ramdisk.")
	dead := s.hosts["cp-1"]
	dead.SetFaults(sim.Faults{NoCallback: true})
	dead.edit("  online: true\n"+s.image(oldImage), "  state: retired\n")
	if err := s.push(s.ctx, "Retire cp-1", nil); err != nil {
		return err
	}
	if err := s.grant("cp-1"); err != nil {
		return err
	}
	if err := s.apply(expectation{"cp-1", "stuck clean-failed"}); err != nil {
		return err
	}
	s.say("The operator commits state: abandoned. That frees its name and MAC for a replacement.")
	dead.edit("  state: retired\n", "  state: abandoned\n  reason: it does not boot\n")
	if err := s.push(s.ctx, "Abandon cp-1", nil); err != nil {
		return err
	}
	if err := s.apply(inSync("cp-1")); err != nil {
		return err
	}
	if _, exists := s.ironic.Node("cp-1"); exists {
		return errors.New("cp-1 still has a node")
	}
	return nil
}

func (s *story) report() error {
	const commits = 5
	s.say("The status branch holds a README for the forge, the agent's journal, and a record that cp-1 was not wiped.")
	tip, err := s.statusCommit(s.ctx)
	if err != nil {
		return err
	}
	s.command(fmt.Sprintf("git log --oneline -%d metalsync/demo", commits))
	shown := 0
	for entry, err := range s.repo.Log(tip) {
		if err != nil {
			return err
		}
		subject, _, _ := strings.Cut(entry.Message, "\n")
		s.wrap(indent+entry.Commit[:7]+" ", subject)
		shown++
		if shown == commits {
			break
		}
	}
	if err := s.showEnding(tip); err != nil {
		return err
	}
	return s.quietPass(tip)
}

func (s *story) showEnding(commit string) error {
	tree, err := s.repo.Tree(commit)
	if err != nil {
		return err
	}
	report, err := render.ReadStatus(tree)
	if err != nil {
		return err
	}
	if len(report.Ended) != 1 || !strings.HasPrefix(report.Ended[0].Erased, "not wiped") {
		return fmt.Errorf("the report does not say that cp-1 was not wiped: %+v", report.Ended)
	}
	record, err := json.MarshalIndent(report.Ended[0], "", "  ")
	if err != nil {
		return err
	}
	s.command("git show metalsync/demo:report.json | jq '.ended[]'")
	s.quote(string(record))
	return nil
}

func (s *story) quietPass(tip string) error {
	s.say("When all agree, a pass writes nothing: no request to change a node, and no commit.")
	writes := len(s.ironic.Writes())
	if err := s.apply(inSync("web-1")); err != nil {
		return err
	}
	after, err := s.statusCommit(s.ctx)
	if err == nil && (after != tip || len(s.ironic.Writes()) != writes) {
		return errors.New("the last pass wrote to Git or to Ironic")
	}
	return err
}
