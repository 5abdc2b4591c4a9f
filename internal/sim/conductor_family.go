package sim

import "fmt"

// This file is how a node and its parent share their power.

func (n *node) sharesPower() bool {
	return n.ParentNode != "" && !isTrue(fmt.Sprint(n.DriverInfo["has_dedicated_power_supply"]))
}

// powerOnParent fails if the parent is locked, as a node that is its own parent always is.
func (i *Ironic) powerOnParent(n *node) error {
	if !i.has(sinceFamilyPower) || !n.sharesPower() {
		return nil
	}
	parent, err := i.find(n.ParentNode)
	if err != nil {
		return err
	}
	return i.powerRelative(parent, true, failf("Node %s parent_node %s is presently locked and we are unable to perform any "+
		"action on it at this time. Please retry after the current operation is completed.", n.UUID, parent.UUID))
}

func (i *Ironic) powerOffChildren(n *node) error {
	if !i.has(sinceFamilyPower) || i.childCounts[n.UUID] == 0 {
		return nil
	}
	for _, c := range i.nodes {
		if c.ParentNode != n.UUID || !c.sharesPower() {
			continue
		}
		if err := i.powerRelative(c, false, failf("Node %s child_node %s is presently locked and we are unable to perform any "+
			"action on it at this time. Please retry after the current operation is completed.", n.UUID, c.UUID)); err != nil {
			return err
		}
	}
	return nil
}

func (i *Ironic) powerRelative(n *node, on bool, ifLocked error) error {
	m, err := i.connect(n)
	switch {
	case err != nil || m.state.On == on:
		return err
	case n.Reservation != "":
		return ifLocked
	}
	defer i.touch(n)
	return n.switchTo(m, on)
}
