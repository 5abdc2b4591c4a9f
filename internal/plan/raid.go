package plan

import (
	"cmp"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// wantedRAID is a digest of the declared volumes, or "" when RAID is left alone.
func (s *Situation) wantedRAID() string {
	if raid := nodespec.RAIDOf(s.spec()); raid != nil && !s.spec().State.Ends() {
		// The choice of root volume follows the hints, and is no reason to rebuild.
		return digest(s.spec().RAID)
	}
	return ""
}

func (s *Situation) raidDiffers() bool {
	want := s.wantedRAID()
	return want != "" && want != s.Record.RAID
}

func (s *Situation) holdsRAID(raid *nodespec.RAID) bool {
	return len(raid.Target)+len(s.Node.TargetRAIDConfig) == 0 || nodespec.Equal(raid.Target, s.Node.TargetRAIDConfig)
}

// rebuildRAID returns the next step towards the declared volumes, which cost every disk.
func (s *Situation) rebuildRAID() (*Step, error) {
	raid := nodespec.RAIDOf(s.spec())
	name, err := s.rendering().OutOfBand("raid")
	if raid.Software {
		name, err = s.rendering().Interface("raid", "agent")
		err = cmp.Or(err, s.rendering().CannotBootRamdisk())
	}
	if err != nil {
		return nil, err
	}
	step := verb(drift.Clean, drift.Destructive, SettingsFailed, "rebuild the RAID volumes")
	step.Steps = raid.Steps()
	step.Change = s.change()
	step.effect.RAID = s.wantedRAID()
	prepared, err := s.afterWithRamdisk([]nodespec.Field{{Path: "/raid_interface", Value: name}}, step)
	if err == nil && name == s.Node.Interfaces["raid"] && !s.holdsRAID(raid) {
		target := newStep(drift.SetRAID, drift.Safe, SettingsFailed, "store the wanted volumes")
		target.RAID = raid.Target
		return step.need(s.Node).first(target), nil
	}
	return prepared, err
}
