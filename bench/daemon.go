//go:build e2e

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

const webhookSecret = "bench-webhook-secret"

// daemon is metalsync run, with a fake of Gitea's API for its forge.
type daemon struct {
	site    *site
	process *process
	forge   *forgetest.Forge
	url     string
}

// startDaemon passes bmc and settings to configure.
func (s *site) startDaemon(owner *scope, bmc, settings string) *daemon {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	check(free.Close())
	d := &daemon{site: s, forge: forgetest.Start(owner, forgetest.Gitea), url: "http://" + free.Addr().String()}
	writeFiles(s.dir, map[string]string{"forge-token": forgetest.Token, "webhook-secret": webhookSecret})
	cmd := exec.Command(s.binary, "run", "-c", s.configure(bmc, fmt.Sprintf(`listen: %s
forge: {kind: gitea, url: %q, repo: %s, tokenFile: forge-token, webhookSecretFile: webhook-secret, driftPullRequest: %t}
%s`, free.Addr(), d.forge.URL, forgetest.Repo, s.driftPullRequest, settings)))
	log := must(os.Create(d.logFile()))
	defer log.Close()
	cmd.Stderr = log
	d.process = start(cmd)
	owner.Cleanup(func() {
		// It has ended already, unless the row failed.
		if cmd.Process.Kill() == nil {
			text, _ := os.ReadFile(d.logFile())
			fmt.Printf("  The daemon's log ends:\n%s\n", tail(text))
		}
		<-d.process.ended
	})
	await("the daemon to listen", time.Minute, 20*time.Millisecond, func() bool {
		d.requireAlive()
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return d
}

func (d *daemon) logFile() string { return filepath.Join(d.site.dir, "daemon.log") }

func (d *daemon) requireAlive() {
	select {
	case <-d.process.ended:
		require(false, "the daemon ended: %s\n%s", d.process.ProcessState, tail(must(os.ReadFile(d.logFile()))))
	default:
	}
}

func (d *daemon) stop() usage {
	d.requireAlive()
	check(d.process.Process.Signal(syscall.SIGTERM))
	<-d.process.ended
	require(d.process.ProcessState.Success(), "the daemon did not stop cleanly: %s", d.process.ProcessState)
	return d.process.usage
}

func (d *daemon) send(request *http.Request) string {
	d.requireAlive()
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	require(response.StatusCode < http.StatusMultipleChoices, "%s: %s", request.URL, response.Status)
	return string(must(io.ReadAll(response.Body)))
}

// metrics is one scrape.
type metrics string

func (d *daemon) metrics() metrics {
	return metrics(d.send(must(http.NewRequest(http.MethodGet, d.url+"/metrics", nil))))
}

// sum adds up the series of a name that have a label, given as name="value", or with "" all.
func (m metrics) sum(name, label string) (total float64) {
	for line := range strings.Lines(string(m)) {
		if strings.HasPrefix(line, name+"{") && strings.Contains(line, label) {
			total += must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64))
		}
	}
	return total
}

func (d *daemon) awaitInSync() {
	await("every host to be in sync", 30*time.Minute, 250*time.Millisecond, func() bool {
		return int(d.metrics().sum("metalsync_hosts", `verdict="in-sync"`)) == len(d.site.machines)
	})
}

// awaitRest waits until the status branch has stopped moving, and every host is in sync.
func (d *daemon) awaitRest() {
	status := ""
	await("the status branch to rest", 5*time.Minute, 2*time.Second, func() bool {
		previous := status
		status = d.site.repo.git("rev-parse", statusRef)
		return status == previous
	})
	d.awaitInSync()
}

// push changes files on the main branch, and returns when that was done, just before the webhook.
func (d *daemon) push(files map[string]string) time.Time {
	d.site.repo.commit(mainRef, mainRef, files)
	d.site.upload()
	pushed := time.Now()
	d.send(d.forge.PushDelivery(d.url+"/webhook", webhookSecret, mainRef))
	return pushed
}

// propose opens a pull request, and returns when that was done, just before the webhook.
func (d *daemon) propose(files map[string]string) (number int, opened time.Time) {
	head := d.site.repo.commit("refs/heads/proposal", mainRef, files)
	d.site.repo.git("update-ref", pullRef(len(d.forge.Pulls())+1), head)
	d.site.upload()
	number = d.forge.Open(forgetest.Pull{Title: "Change a host", HeadBranch: "proposal", HeadCommit: head})
	opened = time.Now()
	d.send(d.forge.PullDelivery(d.url+"/webhook", webhookSecret, number))
	return number, opened
}

func pullRef(number int) string { return fmt.Sprintf("refs/pull/%d/head", number) }
