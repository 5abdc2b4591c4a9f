//go:build e2e

package main

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/metalsync/metalsync/internal/lab"
)

const (
	fewHosts   = 4
	monorepoMB = 150
)

// measureMonorepo keeps the forge's API a fake. Gitea is the Git server.
func measureMonorepo(b *bench) {
	gitea := lab.StartGitea(b.scope)
	for i, load := range []struct {
		name  string
		files func() map[string]string
	}{{"200 MB of other files", otherFiles}, {"a 10 MB JSON file", largeJSON}, {"a 10 MB YAML file", largeYAML}} {
		for _, server := range []string{"local", "Gitea"} {
			check(b.within(func(owner *scope) {
				o := siteOptions{fleetOptions: fleetOptions{hosts: fewHosts, inService: true}}
				if server == "Gitea" {
					o.serve = func(s *site) {
						s.gitURL = strings.Replace(gitea.CreateRepo(fmt.Sprint("fleet", i)), "://", "://"+gitea.User+":"+gitea.Token+"@", 1)
						s.upload = func() { s.repo.git("push", "--quiet", s.gitURL, "+refs/heads/*:refs/heads/*") }
					}
				}
				s := b.newSite(owner, o)
				s.repo.commit(mainRef, mainRef, load.files())
				s.upload()
				b.atMost(load.name+", "+server, s.peakThroughAPreview(owner), monorepoMB, " MB")
			}))
		}
	}
}

// peakThroughAPreview is the daemon's memory over a start, a push, a pull request and the writing of its cache.
func (s *site) peakThroughAPreview(owner *scope) float64 {
	d := s.startDaemon(owner, "", "cacheDir: cache\n")
	d.awaitInSync()
	d.timePowerOff(s.machines[0])
	d.awaitInSync()
	d.timePreview(s.machines[1].declared("online: false"), s.machines[1].Name(), "power")
	return d.stop().peakMB
}

// otherFiles is half 10,000 small text files, and half five that do not compress.
func otherFiles() map[string]string {
	files, random := map[string]string{}, rand.NewChaCha8([32]byte{})
	noise := func(size int) []byte {
		data := make([]byte, size)
		must(random.Read(data))
		return data
	}
	for i := range 10_000 {
		files[fmt.Sprintf("app/%d/%d.go", i/100, i)] = hex.EncodeToString(noise(5000))
	}
	for i := range 5 {
		files[fmt.Sprintf("assets/%d.bin", i)] = string(noise(20 * megabyte))
	}
	return files
}

// largeJSON lies among the hosts, and has keys that their documents have too.
func largeJSON() map[string]string {
	var text strings.Builder
	text.WriteString(`{"items": [`)
	for i := 0; text.Len() < 10*megabyte; i++ {
		fmt.Fprintf(&text, `{"kind": "sample", "id": %d, "spec": {"values": [%d, %d, %d]}},`+"\n", i, i%7, i%11, i%13)
	}
	return map[string]string{"hosts/samples.json": text.String() + "{}]}\n"}
}

// largeYAML is the same as one YAML document.
func largeYAML() map[string]string {
	var text strings.Builder
	text.WriteString("items:\n")
	for i := 0; text.Len() < 10*megabyte; i++ {
		fmt.Fprintf(&text, "- kind: sample\n  id: %d\n  spec:\n    values: [%d, %d, %d]\n", i, i%7, i%11, i%13)
	}
	return map[string]string{"hosts/samples.yaml": text.String()}
}
