//go:build e2e

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	"github.com/metalsync/metalsync/internal/lab"
)

type object = map[string]any

// versionHeader asks for the newest version throughout, as the agent does.
const versionHeader = "X-OpenStack-Ironic-API-Version"

// realIronic is an Ironic behind a proxy that counts requests. Baselines use the proxy too.
type realIronic struct {
	server *lab.IronicServer
	url    string

	mu   sync.Mutex
	seen traffic
	// log may be nil.
	log *readLog
}

// traffic is what a client asked of Ironic.
type traffic struct{ reads, writes int }

func (t traffic) String() string { return fmt.Sprintf("%d writes and %d reads", t.writes, t.reads) }

// noPowerSync leaves out work that would land in one side's time and not the other's.
const noPowerSync = "[conductor]\nsync_power_state_interval = 0\n"

func startIronic(s *scope, release lab.Release) *realIronic {
	server := must(lab.NewIronic(lab.IronicOptions{Release: release, ExtraConf: noPowerSync}))
	s.Cleanup(func() { server.Close() })
	return behindProxy(s, server)
}

func behindProxy(s *scope, server *lab.IronicServer) *realIronic {
	i := &realIronic{server: server}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(i.server.URL)))
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	proxy.ModifyResponse = i.count
	front := httptest.NewServer(proxy)
	s.Cleanup(front.Close)
	i.url = front.URL
	return i
}

func (i *realIronic) count(response *http.Response) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	request := response.Request
	if request.Method != http.MethodGet {
		i.seen.writes++
		return nil
	}
	i.seen.reads++
	if i.log != nil {
		i.log.noteIronic(i.url + request.URL.RequestURI())
	}
	return nil
}

// takeTraffic returns what has been asked since the last call.
func (i *realIronic) takeTraffic() traffic {
	i.mu.Lock()
	defer i.mu.Unlock()
	seen := i.seen
	i.seen = traffic{}
	return seen
}

// call sends one request to a path below /v1. Both body and reply may be nil.
func (i *realIronic) call(method, path string, body, reply any) error {
	return lab.CallJSON(method, i.url+"/v1/"+path, body, reply, func(request *http.Request) (*http.Response, error) {
		request.Header.Set(versionHeader, "latest")
		return http.DefaultClient.Do(request)
	})
}

// record is a node or a port.
type record struct {
	UUID        string `json:"uuid"`
	State       string `json:"provision_state"`
	Reservation string `json:"reservation"`
	LastError   string `json:"last_error"`
}

// list pages through "nodes" or "ports".
func (i *realIronic) list(collection string, query url.Values) []record {
	var all []record
	for {
		var page struct {
			Nodes, Ports []record
			Next         string
		}
		check(i.call(http.MethodGet, collection+"?"+query.Encode(), nil, &page))
		all = append(all, page.Nodes...)
		all = append(all, page.Ports...)
		if page.Next == "" {
			return all
		}
		query.Set("marker", all[len(all)-1].UUID)
	}
}

func (i *realIronic) states() []record {
	return i.list("nodes", url.Values{"fields": {"uuid,provision_state,reservation,last_error"}})
}

// requireNodes demands so many nodes, each in this state, and as many ports.
func (i *realIronic) requireNodes(count int, state string) {
	nodes, ports := i.states(), i.list("ports", url.Values{})
	require(len(nodes) == count && len(ports) == count, "Ironic has %d nodes and %d ports, not %d", len(nodes), len(ports), count)
	for _, node := range nodes {
		require(node.State == state, "node %s is %s, not %s: %s", node.UUID, node.State, state, node.LastError)
	}
}
