package sim

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// heartbeatInterval is far below a real ramdisk's, because every step waits for a heartbeat.
	heartbeatInterval = 500 * time.Millisecond
	// A ramdisk that has had no command for idleAfter turns calls only at every idleTurns.
	idleAfter, idleTurns = 20, 6
	// cleanTurns is how long a clean step runs. A real one outlasts a poll of Ironic too, which is
	// the only time that Ironic shows it.
	cleanTurns   = 8
	agentVersion = "9.4.0"
	// These are the versions of Ironic's API that this ramdisk asks for.
	agentAPIVersion, inspectionAPIVersion = "1.68", "1.84"
)

// ramdisks plays ironic-python-agent, to a real Ironic, for every machine that boots the deploy ISO.
type ramdisks struct {
	fleet            *Fleet
	ironic, callback string
	client           *http.Client
	ctx              context.Context
	running          sync.WaitGroup
	// agents is keyed by the first segment of the callback's path.
	agents map[string]*agent
}

// agent is one boot of the ramdisk.
type agent struct {
	id       string
	machine  *Machine
	boot     int
	commands []object
	// quietTurns counts the heartbeat intervals since the last command.
	quietTurns int
	lockedDown bool
}

func (a *agent) alive() bool {
	return !a.lockedDown && a.machine.boots == a.boot && a.machine.state.Running == Ramdisk
}

// ConnectRamdisks makes each machine that boots the deploy ISO from now on call the real Ironic at
// this URL, until the fleet is closed. Ironic finds the node by the MAC of one of its ports. The
// simulated Ironic needs no such call.
func (f *Fleet) ConnectRamdisks(ironicURL string) error {
	defer f.lock()()
	r := &ramdisks{
		fleet:  f,
		ironic: strings.TrimSuffix(strings.TrimSuffix(ironicURL, "/"), "/v1"),
		client: &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}},
		agents: map[string]*agent{},
	}
	host, err := f.serveOnLoopback(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.ctx = ctx
	r.callback = "http://" + host
	f.ramdisks = r
	f.closers = append(f.closers, func() {
		unlock := f.lock()
		f.ramdisks = nil
		unlock()
		cancel()
		r.running.Wait()
	})
	return nil
}

func (r *ramdisks) start(m *Machine) {
	a := &agent{id: m.ip + "-" + strconv.Itoa(m.boots), machine: m, boot: m.boots, commands: []object{}}
	r.agents[a.id] = a
	macs := strings.Join(m.state.MACs, ",")
	r.running.Go(func() { r.run(a, macs) })
}

func (r *ramdisks) run(a *agent, macs string) {
	var found struct {
		Node struct {
			UUID string
			// A real ramdisk learns from its kernel parameters that it is to inspect.
			Info struct {
				Inspecting bool `json:"inspector_manage_boot"`
			} `json:"driver_internal_info"`
		}
		Config struct {
			Token string `json:"agent_token"`
		}
	}
	// This ramdisk boots at once, so its look-up can cross the conductor's last write, which then drops
	// the new token. A real one comes too late for that, so this one asks again until it has been heard.
	var token string
	for heard := false; r.awaitTurn(a); {
		if !heard && !found.Node.Info.Inspecting {
			answer := r.call(http.MethodGet, "/v1/lookup?addresses="+macs, agentAPIVersion, nil)
			if decode(answer, &found) != nil && found.Node.UUID == "" {
				continue
			}
			// Ironic gives each token once, and then asterisks.
			if token == "" || found.Config.Token != "******" {
				token = found.Config.Token
			}
		}
		if found.Node.Info.Inspecting {
			heard = r.sendInventory(a)
			found.Node.Info.Inspecting = !heard
			continue
		}
		answer := r.call(http.MethodPost, "/v1/heartbeat/"+found.Node.UUID, agentAPIVersion, appendJSON(nil, object{
			"callback_url": r.callback + "/" + a.id, "agent_version": agentVersion, "agent_token": token,
		}))
		heard = heard || answer != nil
	}
	defer r.fleet.lock()()
	delete(r.agents, a.id)
}

// sendInventory reports whether Ironic took it.
func (r *ramdisks) sendInventory(a *agent) bool {
	unlock := r.fleet.lock()
	body := appendJSON(nil, object{"inventory": inRamdisk{a.machine}.ramdiskInventory()})
	unlock()
	return r.call(http.MethodPost, "/v1/continue_inspection", inspectionAPIVersion, body) != nil
}

// awaitTurn waits until the ramdisk may speak, and reports false once it has stopped.
func (r *ramdisks) awaitTurn(a *agent) bool {
	for {
		select {
		case <-r.ctx.Done():
			return false
		case <-time.After(heartbeatInterval):
		}
		unlock := r.fleet.lock()
		alive, silent := a.alive(), a.machine.faults.NoCallback
		if !silent {
			a.quietTurns++
			silent = a.quietTurns > idleAfter && a.quietTurns%idleTurns != 0
		}
		unlock()
		if !alive || !silent {
			return alive
		}
	}
}

// call returns nothing on any failure: like the real ramdisk, this one just tries again.
func (r *ramdisks) call(method, target, version string, body []byte) []byte {
	req, err := http.NewRequestWithContext(r.ctx, method, r.ironic+target, bytes.NewReader(body))
	if err != nil {
		return nil
	}
	req.Header.Set(versionHeader, version)
	req.Header.Set("Content-Type", "application/json")
	resp, err := r.client.Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		return nil
	}
	return answer
}

func (r *ramdisks) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if body, err := takeBody(req); err == nil {
		r.answer(req, body).write(w)
	}
}

func (r *ramdisks) answer(req *http.Request, body []byte) reply {
	defer r.fleet.lock()()
	id, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	a := r.agents[id]
	if a == nil || !a.alive() {
		return reply{lost: errRefused}
	}
	if req.Method == http.MethodGet {
		commands := slices.Clone(a.commands)
		if last := len(commands) - 1; last >= 0 {
			name := text(commands[last]["command_name"])
			if a.machine.faults.HangInStep && strings.HasPrefix(name, "execute_") || name == "execute_clean_step" && a.quietTurns < cleanTurns {
				commands[last] = commandStatus(name, "RUNNING", nil, nil)
			}
		}
		return ok(object{"commands": commands})
	}
	var c command
	if err := decode(body, &c); err != nil {
		return reply{status: http.StatusBadRequest, body: object{"faultstring": err.Error()}}
	}
	a.quietTurns = 0
	_, name, _ := strings.Cut(c.Name, ".")
	result, err := a.execute(name, c)
	outcome := commandStatus(name, "SUCCEEDED", result, nil)
	if err != nil {
		outcome = commandStatus(name, "FAILED", nil, object{
			"type": "CommandExecutionError", "code": 500, "message": "Command execution failed", "details": err.Error(),
		})
	}
	a.commands = append(a.commands, outcome)
	if strings.HasPrefix(name, "execute_") {
		// Steps run in the background, and Ironic learns how they ended at the next heartbeat.
		return ok(commandStatus(name, "RUNNING", nil, nil))
	}
	return ok(outcome)
}

func commandStatus(name, status string, result, failure object) object {
	return object{"command_name": name, "command_status": status, "command_result": result, "command_error": failure}
}

type command struct {
	Name   string
	Params struct {
		Step step
		Node assignment
	}
}

func (a *agent) execute(name string, c command) (object, error) {
	s, node := c.Params.Step, c.Params.Node
	version := object{"generic": "1"}
	switch name {
	case "get_clean_steps":
		return object{"clean_steps": object{"generic": ramdiskCleanSteps}, "hardware_manager_version": version}, nil
	case "get_deploy_steps":
		return object{"deploy_steps": object{"generic": ramdiskDeploySteps}, "hardware_manager_version": version}, nil
	case "get_service_steps":
		return object{"service_steps": object{"generic": ramdiskServiceSteps}, "hardware_manager_version": version}, nil
	case "execute_service_step":
		return object{"service_step": s, "service_result": node.RAID}, inRamdisk{a.machine}.runCleanStep(s, node)
	case "execute_clean_step":
		return object{"clean_step": s, "clean_result": node.RAID}, inRamdisk{a.machine}.runCleanStep(s, node)
	case "execute_deploy_step":
		// Ironic masks the URL in the node, and gives it in the arguments.
		node.Instance = merged(node.Instance, object{"image_url": nil})
		if urls, _ := child(s.Args["image_info"])["urls"].([]any); len(urls) > 0 {
			node.Instance["image_url"] = urls[0]
		}
		return object{"deploy_step": s}, inRamdisk{a.machine}.runDeployStep(s, node)
	case "finalize_rescue":
		err := takeRescuePassword(a.machine)
		a.lockedDown = err == nil
		return nil, err
	case "lockdown":
		a.lockedDown = true
	case "power_off":
		a.machine.halt()
	}
	return object{}, nil
}
