//go:build e2e

package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sync/errgroup"
)

// bareArgument makes this program the bare reader, in a process of its own like the agent.
const bareArgument = "-bare-reader"

// bmcsAtOnce is the agent's default.
const bmcsAtOnce = 768

// reads are the requests of one pass: Ironic's in their order, and the same paths of each BMC.
type reads struct {
	Ironic, Origins, Paths []string
	CA                     []byte
}

// readLog notes the requests that Ironic and one of the BMCs get.
type readLog struct {
	mu  sync.Mutex
	bmc string
	reads
}

func (l *readLog) noteIronic(url string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bmc != "" {
		l.Ironic = append(l.Ironic, url)
	}
}

func (l *readLog) noteBMC(r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bmc == "http://"+r.Host || l.bmc == "https://"+r.Host {
		l.Paths = append(l.Paths, r.URL.RequestURI())
	}
}

// take returns what has been noted, and from now on notes the BMC at an origin, or with "" nothing.
func (l *readLog) take(origin string) (noted reads) {
	l.mu.Lock()
	defer l.mu.Unlock()
	noted, l.reads, l.bmc = l.reads, reads{}, origin
	return noted
}

// besideBareReader runs a pass, and then a program that makes the same requests and decodes nothing.
func (s *site) besideBareReader(pass func() usage) (agent, bare usage) {
	s.log.take(s.machines[0].Origin())
	before := s.requests()
	agent = pass()
	between, asked := s.requests(), s.log.take("")
	asked.CA = s.ca
	for _, m := range s.machines {
		asked.Origins = append(asked.Origins, m.Origin())
	}
	cmd := exec.Command(must(os.Executable()), bareArgument)
	cmd.Stdin = bytes.NewReader(must(json.Marshal(asked)))
	_, bare = measure(cmd, 0)
	for i, after := range s.requests() {
		require(after-between[i] == between[i]-before[i], "%s had %d requests of the agent, and %d of the bare reader", s.machines[i].Name(), between[i]-before[i], after-between[i])
	}
	require(len(asked.Ironic) > 0 && len(asked.Paths) > 0, "the agent's requests were not seen")
	return agent, bare
}

// readBare makes the requests that it is given, with one connection for each BMC.
func readBare(input io.Reader) error {
	var asked reads
	if err := json.NewDecoder(input).Decode(&asked); err != nil {
		return err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), CurvePreferences: []tls.CurveID{tls.X25519}}
	config.RootCAs.AppendCertsFromPEM(asked.CA)
	var all errgroup.Group
	all.SetLimit(1 + bmcsAtOnce)
	all.Go(func() error {
		for _, url := range asked.Ironic {
			if err := discard(http.DefaultTransport, url, func(r *http.Request) { r.Header.Set(versionHeader, "latest") }); err != nil {
				return err
			}
		}
		return nil
	})
	for _, origin := range asked.Origins {
		all.Go(func() error {
			connection := &http.Transport{TLSClientConfig: config, DisableCompression: true}
			defer connection.CloseIdleConnections()
			for _, path := range asked.Paths {
				if err := discard(connection, origin+path, func(r *http.Request) { r.SetBasicAuth(bmcUser, bmcPassword) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return all.Wait()
}

func discard(through http.RoundTripper, url string, prepare func(*http.Request)) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	prepare(request)
	response, err := through.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
