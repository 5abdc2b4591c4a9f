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
	p := m.answer(r, body)
	for p.retry != nil {
		select {
		case <-p.retry:
			p = m.answer(r, body)
		case <-r.Context().Done():
			return
		}
	}
	p.write(w)
}

func (m *Machine) answer(r *http.Request, body []byte) reply {
	defer m.fleet.lock()()
	if m.faults.Down {
		return reply{lost: errRefused}
	}
	target := strings.TrimSuffix(r.URL.Path, "/")
	p, err := m.route(r, target, body)
	if errors.Is(err, errPending) {
		if m.faultChanged == nil {
			m.faultChanged = make(chan struct{})
		}
		p = reply{lost: errTimeout, retry: m.faultChanged}
	} else if err != nil {
		p = redfishError(err)
	}
	if target == sessionsPath {
		body = nil
	}
	if !m.fleet.unlogged {
		request := newRequest(m.fleet.now, r, body)
		request.Status = p.status
		m.requests = append(m.requests, request)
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

func (m *Machine) route(r *http.Request, target string, body []byte) (reply, error) {
	if m.faults.Hang {
		return reply{}, errPending
	}
	var args object
	if len(body) > 0 {
		if err := decode(body, &args); err != nil {
			return reply{}, err
		}
	}
	if r.Method == http.MethodPost && target == sessionsPath {
		return m.openSession(args)
	}
	if r.Method == http.MethodGet {
		m.state.Reads++
	}
	if target != rootPath {
		if err := m.authenticate(r); err != nil {
			return reply{}, err
		}
	}
	switch {
	case r.Method == http.MethodGet:
		return m.get(target)
	case r.Method == http.MethodPost && target == volumesPath:
		return m.postVolume(args)
	case r.Method == http.MethodPost && target == updatePath:
		return m.simpleUpdate(args)
	}
	return noContent, m.write(r.Method, target, args)
}

// authenticate counts only a wrong password as a failed login, not a missing one or an old token.
func (m *Machine) authenticate(r *http.Request) error {
	if m.sessions[r.Header.Get("X-Auth-Token")] != "" {
		return nil
	}
	if username, password, given := r.BasicAuth(); given {
		return m.logIn(username, password)
	}
	return errUnauthorized
}

func (m *Machine) openSession(args object) (reply, error) {
	if err := m.logIn(text(args["UserName"]), text(args["Password"])); err != nil {
		return reply{}, err
	}
	if limit := m.faults.MaxSessions; limit > 0 && len(m.sessions) >= limit {
		return reply{}, refuse(http.StatusServiceUnavailable, "The number of simultaneous sessions has reached its limit.")
	}
	m.lastID++
	id := strconv.Itoa(m.lastID)
	token := "token-" + m.state.Serial + "-" + id
	location := sessionsPath + "/" + id
	m.sessions = merged(m.sessions, map[string]string{token: id})
	m.state.OpenSessions = len(m.sessions)
	return reply{
		status: http.StatusCreated, header: http.Header{"X-Auth-Token": {token}, "Location": {location}},
		body: object{"@odata.id": location, "Id": id, "Name": "Session", "UserName": m.state.Username},
	}, nil
}

func (m *Machine) write(method, target string, args object) error {
	switch method + " " + target {
	case "POST " + resetPath:
		return m.reset(text(args["ResetType"]))
	case "POST " + insertPath:
		return m.insertMedia(text(args["Image"]))
	case "POST " + ejectPath:
		return m.ejectMedia()
	case "PATCH " + SystemPath:
		boot := child(args["Boot"])
		m.setBoot(text(boot["BootSourceOverrideTarget"]), text(boot["BootSourceOverrideEnabled"]), text(boot["BootSourceOverrideMode"]))
	case "PATCH " + SystemPath + "/SecureBoot":
		m.setSecureBoot(args["SecureBootEnable"] == true)
	case "PATCH " + biosPath + "/Settings":
		return m.stageBIOS(child(args["Attributes"]))
	case "DELETE " + sessionsPath + "/" + path.Base(target):
		maps.DeleteFunc(m.sessions, func(_, id string) bool { return id == path.Base(target) })
		m.state.OpenSessions = len(m.sessions)
	case "DELETE " + volumesPath + "/" + path.Base(target):
		m.state.Writes++
		m.deleteVolumes(func(v Volume) bool { return v.ID == path.Base(target) })
	default:
		m.state.Writes++
		return refuse(http.StatusMethodNotAllowed, "The resource does not support %s.", method)
	}
	return nil
}

// setBoot keeps whatever is given as empty.
func (m *Machine) setBoot(target, enabled, mode string) {
	s := &m.state
	s.Writes++
	s.BootTarget = cmp.Or(target, s.BootTarget)
	s.BootEnabled = cmp.Or(enabled, s.BootEnabled)
	s.BootMode = cmp.Or(mode, s.BootMode)
}

func (m *Machine) postVolume(args object) (reply, error) {
	m.state.Writes++
	size, err := strconv.ParseFloat(fmt.Sprint(args["CapacityBytes"]), 64)
	if err != nil || text(args["RAIDType"]) == "" {
		return reply{}, refuse(http.StatusBadRequest, "A volume needs CapacityBytes and RAIDType.")
	}
	v := m.createVolume(Volume{Level: text(args["RAIDType"]), Bytes: int64(size)})
	return reply{status: http.StatusCreated, header: http.Header{"Location": {volumesPath + "/" + v.ID}}}, nil
}
