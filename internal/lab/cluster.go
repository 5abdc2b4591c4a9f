package lab

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

// Cluster is Ironic 29 as a large site runs it: an API service and several conductors, which speak
// JSON-RPC and share a MariaDB. Each has a directory of its own, as if on a machine of its own.
type Cluster struct {
	// API has the URL. Its methods for the database are SQLite's, and do not apply.
	API *IronicServer
	// Conductors are the names that Ironic knows them by, as in a node's reservation.
	Conductors []string

	conf       string
	apiPort    int
	database   *mariaDB
	conductors map[string]*server
	// servers are all of them, in the order of their start.
	servers []*server
}

// NewCluster starts a cluster with an empty database. conf is INI text that overrides ironic.conf.
// The caller must Close it.
func NewCluster(conductors int, conf string) (*Cluster, error) {
	c := &Cluster{conductors: map[string]*server{}}
	if err := c.start(conductors, conf); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// StartCluster starts a cluster that lasts as long as one test. If that fails, it shows the logs.
func StartCluster(t testing.TB, conductors int, conf string) *Cluster {
	t.Helper()
	c, err := NewCluster(conductors, conf)
	must(t, err)
	t.Cleanup(func() {
		for _, s := range c.servers {
			s.showLogIfFailed(t)
		}
		must(t, c.Close())
	})
	return c
}

func (c *Cluster) start(conductors int, conf string) error {
	ports, err := freePorts(2)
	if err != nil {
		return err
	}
	if c.database, err = startMariaDB(ports[0]); err != nil {
		return err
	}
	c.servers, c.apiPort = append(c.servers, c.database.server), ports[1]
	c.conf = "[DEFAULT]\nrpc_transport = json-rpc\n[json_rpc]\nauth_type = none\n[database]\nconnection = " + c.database.url() + "\n" + conf + "\n"
	if c.API, err = c.prepare("api", ""); err != nil {
		return err
	}
	err = c.API.Start()
	for err == nil && len(c.Conductors) < conductors {
		err = c.AddConductor()
	}
	return err
}

// AddConductor starts one more, and returns once it has registered. Ironic then gives it a share of the nodes.
func (c *Cluster) AddConductor() error {
	// On any port but JSON-RPC's default, a conductor registers under another name than it takes locks
	// under, and nobody frees those when it dies. So each has an address, which the API's port makes unique.
	name := fmt.Sprintf("127.%d.%d.%d", c.apiPort>>8, c.apiPort&0xff, 1+len(c.Conductors))
	conductor, err := c.prepare("conductor", fmt.Sprintf("[DEFAULT]\nhost = %s\n[json_rpc]\nhost_ip = %[1]s\n", name))
	if err != nil {
		return err
	}
	conductor.server.name, conductor.server.ready = "conductor "+name, func() error { return c.registered(name) }
	c.Conductors, c.conductors[name] = append(c.Conductors, name), conductor.server
	return conductor.Start()
}

func (c *Cluster) prepare(command, conf string) (*IronicServer, error) {
	i, err := prepareIronic(IronicOptions{Release: Ironic29, ExtraConf: c.conf + conf, Port: c.apiPort})
	if err != nil {
		return nil, err
	}
	i.server.env = append(i.server.env, "IRONIC_COMMAND="+command)
	c.servers = append(c.servers, i.server)
	return i, nil
}

func (c *Cluster) registered(conductor string) error {
	var driver struct{ Hosts []string }
	if err := CallJSON(http.MethodGet, c.API.URL+"/v1/drivers/redfish", nil, &driver, probeClient.Do); err != nil {
		return err
	}
	if !slices.Contains(driver.Hosts, conductor) {
		return errors.New("it has not registered")
	}
	return nil
}

// KillConductor ends one of the Conductors as a crash would, leaving its reservations in the database.
func (c *Cluster) KillConductor(name string) { c.conductors[name].kill() }

// StartConductor brings a killed conductor back, under the same name. It may return before that one is ready.
func (c *Cluster) StartConductor(name string) error { return c.conductors[name].start() }

// SQL runs statements on Ironic's database, and returns a line for each row, with tabs between its values.
func (c *Cluster) SQL(statements string) (string, error) { return c.database.run(statements) }

// ClusterCPU is the CPU time that each part of a cluster has used.
type ClusterCPU struct{ API, Conductors, Database time.Duration }

// CPU counts from the start of the processes that are running.
func (c *Cluster) CPU() ClusterCPU {
	used := ClusterCPU{API: c.API.server.cpu(), Database: c.database.server.cpu()}
	for _, conductor := range c.conductors {
		used.Conductors += conductor.cpu()
	}
	return used
}

// Close kills everything and removes its files.
func (c *Cluster) Close() (err error) {
	for _, s := range slices.Backward(c.servers) {
		err = errors.Join(err, s.close())
	}
	return err
}
