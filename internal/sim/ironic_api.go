package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const versionHeader = "X-Openstack-Ironic-Api-Version"

// call is one request to the API.
type call struct {
	// ident is the name or UUID in the path.
	ident string
	// node is the one that the path names.
	node    *node
	query   url.Values
	body    []byte
	version int
	// origin and path say how the client addressed us.
	origin, path string
}

// restAPI answers requests, from the store or by starting the conductor.
type restAPI struct {
	config    *config
	db        *store
	conductor *conductor
}

type handler func(*restAPI, *call) (reply, error)

// from hides a resource from clients that ask for an older microversion.
func from(since int, handle handler) handler {
	return func(a *restAPI, c *call) (reply, error) {
		if c.version < since {
			return notFound(), nil
		}
		return handle(a, c)
	}
}

func notFound() reply { return frameworkError(http.StatusNotFound, "The resource could not be found.") }

var routes = map[string]handler{
	"GET drivers":                        (*restAPI).listDrivers,
	"GET nodes":                          (*restAPI).listNodes,
	"GET nodes/detail":                   (*restAPI).listNodes,
	"POST nodes":                         (*restAPI).createNode,
	"GET nodes/*":                        (*restAPI).getNode,
	"PATCH nodes/*":                      (*restAPI).patchNode,
	"DELETE nodes/*":                     (*restAPI).deleteNode,
	"PUT nodes/*/states/provision":       (*restAPI).provision,
	"PUT nodes/*/states/power":           (*restAPI).changePower,
	"PUT nodes/*/states/secure_boot":     (*restAPI).changeSecureBoot,
	"PUT nodes/*/states/raid":            (*restAPI).setTargetRAID,
	"PUT nodes/*/maintenance":            (*restAPI).setMaintenance,
	"DELETE nodes/*/maintenance":         (*restAPI).unsetMaintenance,
	"PUT nodes/*/traits":                 (*restAPI).putTraits,
	"GET nodes/*/management/boot_device": (*restAPI).getBootDevice,
	"GET nodes/*/validate":               (*restAPI).validate,
	"GET nodes/*/history":                from(sinceHistory, (*restAPI).listHistory),
	"GET nodes/*/inventory":              from(sinceInventory, (*restAPI).getInventory),
	"GET nodes/*/children":               from(sinceChildren, (*restAPI).listChildren),
	"DELETE nodes/*/vmedia":              from(sinceVirtualMedia, (*restAPI).detachMedia),
	"GET nodes/*/ports":                  (*restAPI).listPorts,
	"GET ports":                          (*restAPI).listPorts,
	"GET ports/detail":                   (*restAPI).listPorts,
	"POST ports":                         (*restAPI).createPort,
	"GET ports/*":                        (*restAPI).getPort,
	"PATCH ports/*":                      (*restAPI).patchPort,
	"DELETE ports/*":                     (*restAPI).deletePort,
	"GET volume/*":                       (*restAPI).listVolumes,
	"GET portgroups":                     (*restAPI).listPortGroups,
	"POST portgroups":                    (*restAPI).createPortGroup,
	"PATCH portgroups/*":                 (*restAPI).patchPortGroup,
	"DELETE portgroups/*":                (*restAPI).deletePortGroup,
}

var errNotAcceptable = refuse(http.StatusNotAcceptable, "Request not acceptable.")

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

func conflict(format string, args ...any) error {
	return refuse(http.StatusConflict, format, args...)
}

// isTrue knows the words of oslo's bool_from_string.
func isTrue(s string) bool {
	return slices.Contains([]string{"1", "t", "true", "on", "y", "yes"}, strings.ToLower(s))
}

func (i *Ironic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if body, err := takeBody(r); err == nil {
		i.answer(r, body).write(w)
	}
}

// RoundTrip answers in process.
func (i *Ironic) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := takeBody(r)
	if err != nil {
		return nil, err
	}
	return i.answer(r, body).response(r)
}

func (i *Ironic) answer(r *http.Request, body []byte) reply {
	unlock := i.fleet.lock()
	hooks := i.hooks
	request := newRequest(i.fleet.now, r, body)
	unlock()
	if p, interfered := consult(hooks.Before, request); interfered {
		return p
	}
	p := i.execute(r, body, &request)
	if replaced, interfered := consult(hooks.After, request); interfered {
		return replaced
	}
	return p
}

func consult(hook func(Request) Interference, r Request) (p reply, interfered bool) {
	if hook == nil {
		return reply{}, false
	}
	switch what := hook(r); {
	case what.Drop:
		return reply{lost: errDropped}, true
	case what.Status != 0:
		return ironicError(refuse(what.Status, "%s", cmp.Or(what.Message, http.StatusText(what.Status)))), true
	}
	return reply{}, false
}

func (i *Ironic) execute(r *http.Request, body []byte, request *Request) reply {
	defer i.fleet.lock()()
	c := &call{
		query: r.URL.Query(), body: body,
		origin: "http://" + cmp.Or(r.Host, r.URL.Host), path: strings.Trim(r.URL.Path, "/"),
	}
	p := i.api.dispatch(r, c)
	p.header = http.Header{
		"X-Openstack-Ironic-Api-Minimum-Version": {"1.1"},
		"X-Openstack-Ironic-Api-Maximum-Version": {"1." + strconv.Itoa(i.config.options.Microversion)},
	}
	if c.version > 0 {
		p.header.Set(versionHeader, "1."+strconv.Itoa(c.version))
	}
	request.Status = p.status
	i.record(*request)
	return p
}

func (i *Ironic) record(request Request) {
	if request.Method == http.MethodGet {
		i.reads++
		return
	}
	i.writes++
	if !i.fleet.unlogged {
		i.log = append(i.log, request)
	}
}

// dispatch is the layers in front of Ironic's own code: discovery, authentication and versions.
func (a *restAPI) dispatch(r *http.Request, c *call) reply {
	if c.path == "" {
		version := a.config.versionDocument(c)
		return ok(object{"name": "OpenStack Ironic API", "default_version": version, "versions": []object{version}})
	}
	if c.path != "v1" && !a.config.authenticated(r) {
		failure := object{"message": "Incorrect username or password", "code": http.StatusUnauthorized}
		return reply{status: http.StatusUnauthorized, body: object{"error": failure}}
	}
	asked := r.Header.Get(versionHeader)
	c.version = a.config.negotiate(asked)
	if c.version == 0 {
		return frameworkError(http.StatusNotAcceptable, fmt.Sprintf(
			"Version %s was requested but the minor version is not supported by this service. "+
				"The supported version range is: [1.1, 1.%d].", asked, a.config.options.Microversion))
	}
	if c.path == "v1" {
		return ok(object{"id": "v1", "version": a.config.versionDocument(c)})
	}
	return a.route(r.Method, c)
}

func (cfg *config) authenticated(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	return cfg.options.Username == "" || username == cfg.options.Username && password == cfg.options.Password
}

func (a *restAPI) route(method string, c *call) reply {
	pattern := c.pattern()
	handle := routes[method+" "+pattern]
	if handle == nil {
		return notFound()
	}
	if strings.HasPrefix(pattern, "nodes/*") {
		var err error
		if c.node, err = a.db.find(c.ident); err != nil {
			return ironicError(err)
		}
	}
	p, err := handle(a, c)
	if err != nil {
		return ironicError(err)
	}
	return p
}

// pattern takes the identifiers out of the path, and returns what is left as a key of routes.
func (c *call) pattern() string {
	rest, versioned := strings.CutPrefix(c.path, "v1/")
	if !versioned {
		return ""
	}
	parts := strings.Split(rest, "/")
	if len(parts) > 1 && parts[1] != "detail" {
		c.ident = parts[1]
		parts[1] = "*"
	}
	return strings.Join(parts, "/")
}

// negotiate returns 0 for a version that is not served.
func (cfg *config) negotiate(asked string) int {
	switch asked {
	case "":
		return 1
	case "latest":
		return cfg.options.Microversion
	}
	minor, err := strconv.Atoi(strings.TrimPrefix(asked, "1."))
	if err != nil || !strings.HasPrefix(asked, "1.") || minor < 1 || minor > cfg.options.Microversion {
		return 0
	}
	return minor
}

func (cfg *config) versionDocument(c *call) object {
	return object{
		"id": "v1", "status": "CURRENT", "min_version": "1.1", "version": "1." + strconv.Itoa(cfg.options.Microversion),
		"links": []object{{"href": c.origin + "/v1/", "rel": "self"}},
	}
}

func ironicError(err error) reply {
	code := "Client"
	if statusOf(err) >= http.StatusInternalServerError {
		code = "Server"
	}
	return nestedError(statusOf(err), object{"faultcode": code, "faultstring": err.Error(), "debuginfo": nil})
}

// frameworkError is the shape of the errors that arise before a request reaches Ironic's own code.
func frameworkError(status int, description string) reply {
	return nestedError(status, object{"code": status, "title": http.StatusText(status), "description": description})
}

func nestedError(status int, inner object) reply {
	return reply{status: status, body: object{"error_message": string(appendJSON(nil, inner))}}
}
