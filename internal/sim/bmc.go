package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strconv"
	"strings"
)

// bmc is a machine's Redfish service.
type bmc struct {
	machine *Machine
	// sessions maps tokens to session IDs.
	sessions map[string]string
	// failuresInARow counts failed logins since the last good one.
	failuresInARow int
	lockedOut      bool
	requests       []Request
	overlays       map[string]overlay
}

// SystemPath is where every BMC has its one system.
const SystemPath = "/redfish/v1/Systems/1"

const (
	rootPath     = "/redfish/v1"
	sessionsPath = rootPath + "/SessionService/Sessions"
	managerPath  = rootPath + "/Managers/1"
	chassisPath  = rootPath + "/Chassis/1"
	slotPath     = managerPath + "/VirtualMedia/Cd"
	firmwarePath = rootPath + "/UpdateService/FirmwareInventory"
	storagePath  = SystemPath + "/Storage/1"
	volumesPath  = storagePath + "/Volumes"
	biosPath     = SystemPath + "/Bios"
	resetPath    = SystemPath + "/Actions/ComputerSystem.Reset"
	insertPath   = slotPath + "/Actions/VirtualMedia.InsertMedia"
	ejectPath    = slotPath + "/Actions/VirtualMedia.EjectMedia"
)

var errNoResource = refuse(http.StatusNotFound, "The resource was not found.")

func (m *Machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := takeBody(r)
	if err != nil {
		return
	}
	p := m.bmc.answer(r, body)
	for p.retry != nil {
		select {
		case <-p.retry:
			p = m.bmc.answer(r, body)
		case <-r.Context().Done():
			return
		}
	}
	p.write(w)
}

func (b *bmc) answer(r *http.Request, body []byte) reply {
	defer b.machine.fleet.lock()()
	if b.machine.faults.Down {
		return reply{lost: errRefused}
	}
	target := strings.TrimSuffix(r.URL.Path, "/")
	p, err := b.route(r, target, body)
	if errors.Is(err, errPending) {
		if b.machine.faultChanged == nil {
			b.machine.faultChanged = make(chan struct{})
		}
		p = reply{lost: errTimeout, retry: b.machine.faultChanged}
	} else if err != nil {
		p = redfishError(err)
	}
	if target == sessionsPath {
		body = nil
	}
	if !b.machine.fleet.unlogged {
		request := newRequest(b.machine.fleet.now, r, body)
		request.Status = p.status
		b.requests = append(b.requests, request)
	}
	return p
}

func redfishError(err error) reply {
	const code = "Base.1.8.GeneralError"
	p := reply{status: statusOf(err), body: object{"error": object{
		"code": code, "message": err.Error(), "@Message.ExtendedInfo": []object{{"MessageId": code, "Message": err.Error()}},
	}}}
	if p.status == http.StatusUnauthorized {
		p.header = http.Header{"Www-Authenticate": {`Basic realm="Redfish"`}}
	}
	return p
}

func (b *bmc) route(r *http.Request, target string, body []byte) (reply, error) {
	if b.machine.faults.Hang {
		return reply{}, errPending
	}
	var args object
	if len(body) > 0 {
		if err := decode(body, &args); err != nil {
			return reply{}, err
		}
	}
	if r.Method == http.MethodPost && target == sessionsPath {
		return b.openSession(args)
	}
	if r.Method == http.MethodGet {
		b.machine.state.Reads++
	}
	if target != rootPath {
		if err := b.authenticate(r); err != nil {
			return reply{}, err
		}
	}
	switch {
	case r.Method == http.MethodGet:
		return b.get(target)
	case r.Method == http.MethodPost && target == volumesPath:
		return b.postVolume(args)
	case r.Method == http.MethodPost && target == updatePath:
		return b.simpleUpdate(args)
	}
	return noContent, b.write(r.Method, target, args)
}

// authenticate counts only a wrong password as a failed login, not a missing one or an old token.
func (b *bmc) authenticate(r *http.Request) error {
	if b.sessions[r.Header.Get("X-Auth-Token")] != "" {
		return nil
	}
	if username, password, given := r.BasicAuth(); given {
		return b.logIn(username, password)
	}
	return errUnauthorized
}

func (b *bmc) openSession(args object) (reply, error) {
	if err := b.logIn(text(args["UserName"]), text(args["Password"])); err != nil {
		return reply{}, err
	}
	if limit := b.machine.faults.MaxSessions; limit > 0 && len(b.sessions) >= limit {
		return reply{}, refuse(http.StatusServiceUnavailable, "The number of simultaneous sessions has reached its limit.")
	}
	b.machine.lastID++
	id := strconv.Itoa(b.machine.lastID)
	token := "token-" + b.machine.state.Serial + "-" + id
	location := sessionsPath + "/" + id
	b.sessions = merged(b.sessions, map[string]string{token: id})
	b.machine.state.OpenSessions = len(b.sessions)
	return reply{
		status: http.StatusCreated, header: http.Header{"X-Auth-Token": {token}, "Location": {location}},
		body: object{"@odata.id": location, "Id": id, "Name": "Session", "UserName": b.machine.state.Username},
	}, nil
}

func (b *bmc) write(method, target string, args object) error {
	switch method + " " + target {
	case "POST " + resetPath:
		return b.machine.reset(text(args["ResetType"]))
	case "POST " + insertPath:
		return b.machine.insertMedia(text(args["Image"]))
	case "POST " + ejectPath:
		return b.machine.ejectMedia()
	case "PATCH " + SystemPath:
		boot := child(args["Boot"])
		b.setBoot(text(boot["BootSourceOverrideTarget"]), text(boot["BootSourceOverrideEnabled"]), text(boot["BootSourceOverrideMode"]))
	case "PATCH " + SystemPath + "/SecureBoot":
		b.machine.setSecureBoot(args["SecureBootEnable"] == true)
	case "PATCH " + biosPath + "/Settings":
		return b.stageBIOS(child(args["Attributes"]))
	case "DELETE " + sessionsPath + "/" + path.Base(target):
		maps.DeleteFunc(b.sessions, func(_, id string) bool { return id == path.Base(target) })
		b.machine.state.OpenSessions = len(b.sessions)
	case "DELETE " + volumesPath + "/" + path.Base(target):
		b.machine.state.Writes++
		b.machine.storage.deleteVolumes(func(v Volume) bool { return v.ID == path.Base(target) })
	default:
		b.machine.state.Writes++
		return refuse(http.StatusMethodNotAllowed, "The resource does not support %s.", method)
	}
	return nil
}

// setBoot keeps whatever is given as empty.
func (b *bmc) setBoot(target, enabled, mode string) {
	s := &b.machine.state
	s.Writes++
	s.BootTarget = cmp.Or(target, s.BootTarget)
	s.BootEnabled = cmp.Or(enabled, s.BootEnabled)
	s.BootMode = cmp.Or(mode, s.BootMode)
}

func (b *bmc) postVolume(args object) (reply, error) {
	b.machine.state.Writes++
	size, err := strconv.ParseFloat(fmt.Sprint(args["CapacityBytes"]), 64)
	if err != nil || text(args["RAIDType"]) == "" {
		return reply{}, refuse(http.StatusBadRequest, "A volume needs CapacityBytes and RAIDType.")
	}
	v := b.machine.storage.createVolume(Volume{Level: text(args["RAIDType"]), Bytes: int64(size)})
	return reply{status: http.StatusCreated, header: http.Header{"Location": {volumesPath + "/" + v.ID}}}, nil
}
