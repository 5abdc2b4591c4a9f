package nodespec

import (
	"strconv"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// Stress is one of the ramdisk's burn-in steps.
type Stress struct {
	// Part is what it stresses, and the key in burnIn.
	Part string
	Time time.Duration
	// Key is where the ramdisk reads that time in driver_info: the step takes no arguments.
	Key string
}

func everyStress(b inventory.BurnIn) [2]Stress {
	return [2]Stress{{"cpu", time.Duration(b.CPU), "agent_burnin_cpu_timeout"}, {"memory", time.Duration(b.Memory), "agent_burnin_vm_timeout"}}
}

// Stresses returns those that a host asks for, in their order.
func Stresses(b inventory.BurnIn) (stresses []Stress) {
	for _, s := range everyStress(b) {
		if s.Time > 0 {
			stresses = append(stresses, s)
		}
	}
	return stresses
}

// BurnInPrefix begins the name of each such step.
const BurnInPrefix = "burnin_"

// Step is the clean step.
func (s Stress) Step() Step { return Step{Interface: "deploy", Step: BurnInPrefix + s.Part} }

// Field is what the node must hold for it.
func (s Stress) Field() Field {
	return Field{Path: "/driver_info/" + s.Key, Value: int(s.Time / time.Second)}
}

// StressTime is how long the step that a node is running was told to stress it, or zero.
func StressTime(node *drift.Node) time.Duration {
	for _, s := range everyStress(inventory.BurnIn{}) {
		if node.Step == "deploy."+s.Step().Step {
			seconds, _ := strconv.ParseUint(Text(node.DriverInfo[s.Key]), 10, 32)
			return time.Duration(seconds) * time.Second
		}
	}
	return 0
}
