package sim

import "fmt"

// This file is how a node and its parent share their power.

func (n *node) sharesPower() bool {
	return n.ParentNode != "" && !isTrue(fmt.Sprint(n.DriverInfo["has_dedicated_power_supply"]))
}

// powerOnParent fails if the parent is locked, as a node that is its own parent always is.
func (co *conductor) powerOnParent(n *node) error {
	if !co.config.has(sinceFamilyPower) || !n.sharesPower() {
		return nil
	}
	parent, err := co.db.find(n.ParentNode)
	if err != nil {
		return err
	}
	return co.powerRelative(parent, true, failf("Node %s parent_node %s is presently locked and we are unable to perform any "+
		"action on it at this time. Please retry after the current operation is completed.", n.UUID, parent.UUID))
}

func (co *conductor) powerOffChildren(n *node) error {
	if !co.config.has(sinceFamilyPower) || co.db.childCounts[n.UUID] == 0 {
		return nil
	}
	for _, c := range co.db.nodes {
		if c.ParentNode != n.UUID || !c.sharesPower() {
			continue
		}
		if err := co.powerRelative(c, false, failf("Node %s child_node %s is presently locked and we are unable to perform any "+
			"action on it at this time. Please retry after the current operation is completed.", n.UUID, c.UUID)); err != nil {
			return err
		}
	}
	return nil
}

func (co *conductor) powerRelative(n *node, on bool, ifLocked error) error {
	m, err := co.connect(n)
	switch {
	case err != nil || m.state.On == on:
		return err
	case n.Reservation != "":
		return ifLocked
	}
	defer co.db.touch(n)
	return n.switchTo(m, on)
}
