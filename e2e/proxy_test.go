//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// exchange is one request from the agent to Ironic.
type exchange struct {
	method, path, query, body string
	// status and reply are Ironic's answer, once it has come.
	status int
	reply  []byte
	// node is the name of the node concerned, if there is one.
	node string
}

func (e exchange) isWrite() bool { return e.method != http.MethodGet }

// action is the target of a provision or power request, as in "active" or "power off", and
// otherwise the method and the resource, as in "post nodes", "patch nodes" or "put maintenance".
func (e exchange) action() string {
	var body struct{ Target string }
	if json.Unmarshal([]byte(e.body), &body) == nil && body.Target != "" {
		return body.Target
	}
	parts := strings.Split(strings.TrimPrefix(e.path, "/v1/"), "/")
	if len(parts) > 2 {
		parts = parts[len(parts)-1:]
	}
	return strings.ToLower(e.method) + " " + parts[0]
}

func (e exchange) String() string { return strings.TrimSpace(e.node + " " + e.action()) }

// A hook lets a request be by returning nil, or else answers the agent in Ironic's place. It
// runs on the request's own goroutine, may block, and must not call t.Fatal.
type hook func(exchange) http.HandlerFunc

func dropConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func answerStatus(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, http.StatusText(status), status) }
}

// proxy stands between the agent and Ironic. Ramdisks and a test's own calls go round it.
type proxy struct {
	url            string
	ironic, prefix string
	transport      http.Transport

	mu            sync.Mutex
	before, after hook
	log           []*exchange
	// names has the node's name for the UUID of each node and port.
	names map[string]string
}

func newProxy(t *testing.T, ironic, prefix string) *proxy {
	p := &proxy{ironic: ironic, prefix: prefix, names: map[string]string{}, transport: http.Transport{DisableKeepAlives: true}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// setHooks replaces both hooks. A request that before answers never reaches Ironic or the log.
// One that after answers has had its effect.
func (p *proxy) setHooks(before, after hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before, p.after = before, after
}

// requests returns all that Ironic has received from the agent, in order.
func (p *proxy) requests() []exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := make([]exchange, len(p.log))
	for i, e := range p.log {
		all[i] = *e
	}
	return all
}

// writes is requests without the GETs. Refused ones are included.
func (p *proxy) writes() []exchange {
	return slices.DeleteFunc(p.requests(), func(e exchange) bool { return !e.isWrite() })
}

// forget empties the log, so that a test can look at one stretch of its story.
func (p *proxy) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = nil
}

// actions returns the action of each write to the node of this name, or to its ports.
func (p *proxy) actions(node string) []string {
	var actions []string
	for _, e := range p.writes() {
		if e.node == node {
			actions = append(actions, e.action())
		}
	}
	return actions
}

// verbs is actions with only the provision and power requests that Ironic accepted.
func (p *proxy) verbs(node string) []string {
	var verbs []string
	for _, e := range p.writes() {
		if e.node == node && e.status == http.StatusAccepted && strings.Contains(e.path, "/states/") {
			verbs = append(verbs, e.action())
		}
	}
	return verbs
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		dropConnection(w, r)
	}
	e := &exchange{method: r.Method, path: r.URL.Path, query: r.URL.RawQuery, body: string(body)}
	p.mu.Lock()
	before, after := p.before, p.after
	e.node = p.nodeOf(e)
	p.mu.Unlock()
	if before.answers(*e, w, r) {
		return
	}
	header, err := p.forward(e, r)
	if err != nil {
		dropConnection(w, r)
	}
	if after.answers(*e, w, r) {
		return
	}
	maps.Copy(w.Header(), header)
	w.Header().Del("Content-Length")
	w.WriteHeader(e.status)
	_, _ = w.Write(e.reply)
}

func (h hook) answers(e exchange, w http.ResponseWriter, r *http.Request) bool {
	if h == nil {
		return false
	}
	answer := h(e)
	if answer != nil {
		answer(w, r)
	}
	return answer != nil
}

// forward sees a request through even if the agent dies meanwhile.
func (p *proxy) forward(e *exchange, r *http.Request) (http.Header, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, e.method, p.ironic+r.URL.RequestURI(), strings.NewReader(e.body))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = r.Header.Clone(), r.Host
	request.Header.Del("Accept-Encoding")
	p.mu.Lock()
	p.log = append(p.log, e)
	p.mu.Unlock()
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	p.mu.Lock()
	defer p.mu.Unlock()
	e.status, e.reply = response.StatusCode, p.hideStrangers(reply)
	p.learnNames(e.reply)
	return response.Header, err
}

// resource is a node or a port.
type resource struct {
	UUID, Name string
	NodeUUID   string `json:"node_uuid"`
	Extra      object
}

func (p *proxy) nodeOf(e *exchange) string {
	if parts := strings.Split(strings.TrimPrefix(e.path, "/v1/"), "/"); len(parts) > 1 {
		return p.names[parts[1]]
	}
	var created resource
	_ = json.Unmarshal([]byte(e.body), &created)
	return cmp.Or(p.names[created.NodeUUID], created.Name)
}

func (p *proxy) learnNames(reply []byte) {
	var document struct {
		resource
		Nodes, Ports []resource
	}
	_ = json.Unmarshal(reply, &document)
	for _, r := range slices.Concat(document.Nodes, document.Ports, []resource{document.resource}) {
		if name := cmp.Or(p.names[r.NodeUUID], r.Name); r.UUID != "" && name != "" {
			p.names[r.UUID] = name
		}
	}
}

// hideStrangers takes out of a listing the untagged nodes of other tests, which would be this
// site's orphans. Nodes that another site owns stay in, and the agent must pass them over.
func (p *proxy) hideStrangers(reply []byte) []byte {
	var listing map[string]json.RawMessage
	var nodes []json.RawMessage
	if json.Unmarshal(reply, &listing) != nil || json.Unmarshal(listing["nodes"], &nodes) != nil {
		return reply
	}
	kept := slices.DeleteFunc(slices.Clone(nodes), func(raw json.RawMessage) bool {
		var node resource
		_ = json.Unmarshal(raw, &node)
		untagged := node.Extra != nil && node.Extra["metalsync"] == nil
		ofAnotherTest := hostOfASite.MatchString(node.Name) && !strings.HasPrefix(node.Name, p.prefix)
		return untagged && ofAnotherTest
	})
	if len(kept) == len(nodes) {
		return reply
	}
	// What was just decoded can be encoded.
	listing["nodes"], _ = json.Marshal(kept)
	reply, _ = json.Marshal(listing)
	return reply
}

var hostOfASite = regexp.MustCompile(`^s\d\d+-`)
