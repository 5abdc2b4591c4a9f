package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
)

const (
	configFile = "metalsync.yaml"
	remoteDir  = "fleet.git"
	mainBranch = "main"
	mainRef    = "refs/heads/" + mainBranch
	statusRef  = "refs/heads/metalsync/demo"
	password   = "demo-bmc-password"
	dimmSlot   = "DIMM A1"
)

const configuration = `site: demo
git: {url: ` + remoteDir + `, path: hosts}
ironic:
  url: %q
  driverInfo: {deploy_iso: %q}
secrets: {dir: secrets}
bmc: {allow: [127.0.0.1]}
# A real site leaves these out, and waits for minutes.
limits:
  backoff: 200ms
  overdue: {deploying: 2s}
`

// site is the simulated data centre, with the files of an agent and an operator's view of Git.
type site struct {
	dir    string
	fleet  *sim.Fleet
	ironic *sim.Ironic
	repo   *gitrepo.Repo
	// head is the inventory's latest commit.
	head  string
	hosts map[string]*host
}

// host is a machine and the document that declares it.
type host struct {
	*sim.Machine
	document string
}

func newSite() (*site, error) {
	dir, err := os.MkdirTemp("", "metalsync-demo-")
	if err != nil {
		return nil, err
	}
	s := &site{dir: dir, fleet: sim.NewFleet(time.Now), hosts: map[string]*host{}}
	s.ironic = sim.NewIronic(s.fleet, sim.IronicOptions{
		Durations:       sim.Durations{BMC: 5 * time.Millisecond, Boot: 20 * time.Millisecond, Step: 10 * time.Millisecond},
		CallbackTimeout: 200 * time.Millisecond,
	})
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *site) start() (err error) {
	if err := errors.Join(s.ironic.Listen(), s.fleet.Images().Listen(), os.MkdirAll(s.path("secrets/bmc"), 0o700)); err != nil {
		return err
	}
	for name, text := range map[string]string{
		configFile:             fmt.Sprintf(configuration, s.ironic.URL(), s.fleet.Images().DeployISO()),
		"secrets/bmc/username": "admin",
		"secrets/bmc/password": password,
	} {
		if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if err := gitrepo.InitBare(s.path(remoteDir), mainBranch); err != nil {
		return err
	}
	s.repo, err = gitrepo.Open(gitrepo.Options{URL: s.path(remoteDir)})
	return err
}

func (s *site) close() (err error) {
	s.fleet.Close()
	if s.repo != nil {
		err = s.repo.Close()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

func (s *site) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

const userData = `apiVersion: metalsync/v1
kind: Template
metadata: {name: server}
spec:
  text: |
    #cloud-config
    fqdn: {{ .Name }}.example.com
`

// configDrive takes the MAC and the last byte of the address.
const configDrive = `  userData: {template: server}
  network:
    ethernets:
      eth0: {macAddress: %q, addresses: [192.0.2.%d/24], gateway: 192.0.2.1}
    ramdisk: dhcp
`

// hostDocument takes the name, the BMC's address and the MAC. The image follows it.
const hostDocument = `apiVersion: metalsync/v1
kind: Host
metadata:
  name: %s
spec:
  bmc:
    address: %s
    credentialsName: bmc
  bootMACAddress: %q
  online: true
`

// rack adds a blank machine, and a host that is to run an image on it.
func (s *site) rack(name, image string) error {
	dimm := sim.Part{Kind: "memory", Slot: dimmSlot, Serial: fmt.Sprintf("2E67A64%d", len(s.hosts))}
	machine := s.fleet.Add(sim.MachineSpec{Name: name, Password: password, Parts: []sim.Part{dimm}})
	// A port of its own, because on macOS only 127.0.0.1 is loopback.
	if err := machine.Listen(); err != nil {
		return err
	}
	mac := machine.State().MACs[0]
	document := fmt.Sprintf(hostDocument, name, machine.Address(), mac) + s.image(image)
	if image != liveISO {
		document += fmt.Sprintf(configDrive, mac, 11+len(s.hosts))
	}
	s.hosts[name] = &host{Machine: machine, document: document}
	return nil
}

// image returns the lines of a spec that declare an image.
func (s *site) image(name string) string {
	images := s.fleet.Images()
	if strings.HasSuffix(name, ".iso") {
		return fmt.Sprintf("  image:\n    url: %s\n    format: live-iso\n  automatedCleaningMode: disabled\n", images.URL(name))
	}
	return fmt.Sprintf("  image:\n    url: %s\n    checksum: %s\n", images.URL(name), images.Checksum(name))
}

func (h *host) edit(before, after string) { h.document = strings.Replace(h.document, before, after, 1) }

// push commits the hosts as they stand. A nil grant removes the one before.
func (s *site) push(ctx context.Context, message string, grant []byte) error {
	files := map[string][]byte{"hosts/grant.yaml": grant, "hosts/user-data.yaml": []byte(userData)}
	for name, host := range s.hosts {
		files["hosts/"+name+".yaml"] = []byte(host.document)
	}
	commit, err := s.repo.Commit(gitrepo.Commit{Parent: s.head, Files: files, Message: message})
	if err != nil {
		return err
	}
	if err := s.repo.Push(ctx, mainRef, s.head, commit); err != nil {
		return err
	}
	s.head = commit
	return nil
}

// statusCommit fetches the status branch.
func (s *site) statusCommit(ctx context.Context) (string, error) {
	refs, err := s.repo.Refs(ctx)
	if err != nil {
		return "", err
	}
	return refs[statusRef], s.repo.Fetch(ctx, refs[statusRef])
}
