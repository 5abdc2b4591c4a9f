package sim

import (
	"fmt"
	"slices"
	"time"
)

var stressors = map[string]string{burnIn: "cpu", burnInMemory: "vm"}

// stressTime is how long a node's driver_info has a step run. Unset, the real ramdisk takes a day and this one no time.
func stressTime(s step, info object) time.Duration {
	d, _ := time.ParseDuration(fmt.Sprint(info["agent_burnin_"+stressors[s.Step]+"_timeout"], "s"))
	return d
}

func (m inRamdisk) stress(s step, a assignment) error {
	m.state.Stressed = append(slices.Clone(m.state.Stressed), fmt.Sprint(s.Step, " ", stressTime(s, a.Info)))
	if m.faults.FailBurnIn && s.Step == burnInMemory {
		return failf("stress-ng (vm) failed with error Unexpected error while running command.\nExit code: 2\n" +
			`Stdout: 'stress-ng: info:  [1] dispatching hogs: 2 vm\nstress-ng: fail:  [2] vm: detected 3 bit errors while stressing memory\n'`)
	}
	return nil
}
