//go:build e2e

package e2e

import (
	"sync"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
)

// A story calls next to wait until the next event has happened to its Ironic.
type story func(s *site, next func())

type event func(*lab.IronicServer) error

// tellTogether runs stories at once, each as a site of one new Ironic, because starting and
// restarting Ironic costs more than any story. An event happens once every story has ended or
// waits for it. The configuration continues the [conductor] section.
func tellTogether(t *testing.T, conf string, events []event, stories map[string]story) {
	ironic := lab.StartIronic(t, lab.IronicOptions{ExtraConf: noPowerSync + conf})
	ready := make([]sync.WaitGroup, len(events))
	happened := make([]chan struct{}, len(events))
	for i := range events {
		ready[i].Add(len(stories))
		happened[i] = make(chan struct{})
	}
	var telling sync.WaitGroup
	defer telling.Wait()
	for name, tell := range stories {
		telling.Go(func() {
			passed := 0
			t.Run(name, func(t *testing.T) {
				tell(newSite(t, siteOptions{ironic: ironic.IronicServer}), func() {
					ready[passed].Done()
					<-happened[passed]
					passed++
				})
			})
			for ; passed < len(events); passed++ {
				ready[passed].Done()
			}
		})
	}
	for i, event := range events {
		ready[i].Wait()
		if err := event(ironic.IronicServer); err != nil {
			t.Error(err)
		}
		close(happened[i])
	}
}
