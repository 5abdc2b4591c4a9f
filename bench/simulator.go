//go:build e2e

package main

import (
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"os/exec"

	"github.com/metalsync/metalsync/internal/sim"
)

// simulatorArgument makes this program the simulator, whose memory is then not the agent's.
const simulatorArgument = "serve-simulator"

// FleetOptions describe the machines of a simulator.
type FleetOptions struct {
	Hosts int
	sim.ListenOptions
	// InService starts each machine on the live ISO, with an active node that is not yet ours.
	InService bool
}

// Fleet is where a simulator's parts are.
type Fleet struct {
	IronicURL, ISO string
	CA             []byte
	Machines       []Machine
}

// Machine is one simulated machine, as an inventory needs it.
type Machine struct{ Name, Address, Origin, MAC, Serial string }

// Trouble is all that is wrong with some machines. The zero value mends them.
type Trouble struct {
	Machines []int
	Faults   sim.Faults
	Critical bool
	// Unplug turns the power off behind Ironic's back.
	Unplug bool
}

// simulator is the parent's end of a simulator process, which ends when its input is closed.
type simulator struct {
	Fleet
	client *rpc.Client
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func startSimulator(s *scope, o FleetOptions) *simulator {
	cmd := exec.Command(must(os.Executable()), simulatorArgument)
	cmd.Stderr = os.Stderr
	result := &simulator{client: jsonrpc.NewClient(pipes{must(cmd.StdoutPipe()), must(cmd.StdinPipe())})}
	check(cmd.Start())
	s.Cleanup(func() {
		result.client.Close()
		_ = cmd.Wait()
	})
	result.Fleet = ask[Fleet](result, "Start", o)
	return result
}

// ask calls a method of the simulation.
func ask[T any](s *simulator, method string, argument any) (reply T) {
	check(s.client.Call("simulation."+method, argument, &reply))
	return reply
}

func (s *simulator) tell(method string, argument any) { ask[none](s, method, argument) }

// none stands for an argument or a reply that net/rpc demands and nobody needs.
type none = struct{}
