package sim

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	updatePath = rootPath + "/UpdateService/Actions/UpdateService.SimpleUpdate"
	tasksPath  = rootPath + "/TaskService/Tasks"
)

// flashTask is one firmware update.
type flashTask struct {
	component, version string
	// state is Redfish's TaskState: Running until the machine next boots, Completed or Exception.
	state, message string
}

// startFlash takes the version from the file's name: bios-2.1.0.bin gives 2.1.0. The BMC's own
// firmware changes at once, and any other when the machine next boots.
func (m *Machine) startFlash(component, url string) flashTask {
	m.state.Writes++
	name := strings.TrimSuffix(path.Base(url), ".bin")
	task := flashTask{component, strings.TrimPrefix(name, component+"-"), "Running", "The firmware is staged."}
	if component == "" || m.faults.FailFlash || !m.fleet.images.whole(url) {
		task.state, task.message = "Exception", "The firmware image could not be verified."
	}
	m.tasks = append(m.tasks, task)
	m.finishFlashes(func(component string) bool { return component == "bmc" })
	return task
}

func (m *Machine) finishFlashes(due func(component string) bool) {
	for at := range m.tasks {
		if t := &m.tasks[at]; t.state == "Running" && due(t.component) {
			t.state, t.message = "Completed", "The firmware was updated."
			m.state.Firmware = merged(m.state.Firmware, map[string]string{t.component: t.version})
		}
	}
}

// simpleUpdate knows the component by the file alone, as a real BMC does.
func (b *bmc) simpleUpdate(args object) (reply, error) {
	url, component := text(args["ImageURI"]), ""
	if url == "" {
		return reply{}, refuse(http.StatusBadRequest, "The action SimpleUpdate requires the parameter ImageURI.")
	}
	for _, known := range slices.Sorted(maps.Keys(b.machine.state.Firmware)) {
		if strings.HasPrefix(path.Base(url), known+"-") {
			component = known
		}
	}
	b.machine.startFlash(component, url)
	location := tasksPath + "/" + strconv.Itoa(len(b.machine.tasks)-1)
	p, err := b.get(location)
	p.status, p.header = http.StatusAccepted, http.Header{"Location": {location}}
	return p, err
}

func (t flashTask) document() object {
	status := "OK"
	if t.state == "Exception" {
		status = "Critical"
	}
	return object{
		"TaskState": t.state, "TaskStatus": status,
		"Messages": []object{{"MessageId": "Update.1.0.Status", "Message": t.message, "Severity": status}},
	}
}
