package review

import (
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
)

const driftRef = scenario.StatusRef + "-drift"

// site is an agent with a reviewer, a forge, and a colleague who opens pull requests.
type site struct {
	world    *scenario.World
	forge    *forgetest.Forge
	engine   *engine.Engine
	reviewer *Reviewer
	adjust   func(*Options)
	// name is the site's. shard, if set, makes it one of several.
	name  string
	shard func(*engine.Options)
	// gitRequests and pushes count what the agent has asked of the remote.
	gitRequests int
	pushes      []string
}

// files are changes to the repository. An empty text removes a file, and "-> target" makes a link.
type files map[string]string

func onEveryForge(t *testing.T, test func(*testing.T, *site)) {
	for _, kind := range forgetest.Kinds {
		t.Run(kind, func(t *testing.T) { test(t, newSite(t, kind)) })
	}
}

// newSite has two deployed hosts, a and b, in hosts/fleet.yaml.
func newSite(t testing.TB, kind string) *site {
	s := emptySite(t, kind)
	s.commitToMain(files{"hosts/fleet.yaml": "# Rack 1\n" + s.declare("a", "v1.qcow2") + s.declare("b", "v1.qcow2")})
	s.restart()
	s.settle()
	return s
}

func emptySite(t testing.TB, kind string) *site {
	s := &site{world: scenario.New(t, sim.IronicOptions{}), forge: forgetest.Start(t, kind), adjust: func(*Options) {}, name: "lab"}
	s.world.Options.Path = "hosts"
	s.forge.Configure(func(f *forgetest.Settings) {
		f.Now, f.Branch = s.world.Now, func(name string) string { return s.world.Ref("refs/heads/" + name) }
	})
	s.world.Remote.SetHook(func(e gitrepo.Event) error {
		if e.Repo != s.world.Person && !e.Done {
			s.gitRequests++
			if e.Operation == "push" {
				s.pushes = append(s.pushes, e.Ref)
			}
		}
		return nil
	})
	t.Cleanup(func() { s.engine.Close() })
	return s
}

// restart leaves the agent nothing but Git and the forge.
func (s *site) restart(adjust ...func(*engine.Options)) {
	if s.engine != nil {
		s.engine.Close()
	}
	if s.shard != nil {
		adjust = append(adjust, s.shard)
	}
	repo := s.world.Remote.Open()
	s.engine = s.world.Engine(append(adjust, func(o *engine.Options) { o.Repo = repo })...)
	// The client's clock jumps after each write, or it would wait a real second for GitHub.
	var ahead, jump time.Duration
	client, err := forge.New(forge.Options{
		Kind: s.forge.Kind, URL: s.forge.URL, Repo: forgetest.Repo, Token: func() (string, error) { return forgetest.Token, nil },
		Now: func() time.Time {
			now := s.world.Now().Add(ahead)
			ahead, jump = ahead+jump, 0
			return now
		},
		Observe: func(method string, _ int) {
			if method != http.MethodGet {
				jump = time.Second
			}
		},
	})
	s.world.Must(err)
	o := Options{
		Forge: client, Repo: repo, Site: s.name, Branch: "main", Path: s.world.Options.Path, StatusBranch: s.world.Options.StatusBranch,
		Loader: s.engine.Loader(), Note: s.engine.Note, Now: s.world.Now,
	}
	s.adjust(&o)
	s.reviewer = New(o)
}

func (s *site) configure(adjust func(*Options)) {
	s.adjust = adjust
	s.restart()
}

// reconcile is a full pass of at most this long, whose result the reviewer is given.
func (s *site) reconcile(d time.Duration) {
	s.world.T.Helper()
	s.engine.Wake(engine.Changes | engine.Full)
	snapshot, err := s.engine.Apply(s.world.T.Context(), s.world.Now().Add(d))
	s.world.Must(err)
	s.reviewer.Observe(snapshot)
}

func (s *site) round() {
	s.world.T.Helper()
	s.world.Must(s.reviewer.round(s.world.T.Context()))
}

// settle lets the agent finish its work, and the reviewer catch up.
func (s *site) settle() {
	s.world.T.Helper()
	s.world.Sleep(updateInterval)
	s.reconcile(6 * time.Hour)
	s.round()
	s.round()
}

// declare makes a machine if there is none, and returns a host's document.
func (s *site) declare(name, image string) string {
	if s.world.Hosts[name] == nil {
		s.world.Add(name, "", sim.MachineSpec{})
	}
	host, i := s.world.Hosts[name], s.world.Image(image)
	return fmt.Sprintf(`---
apiVersion: metalsync/v1
kind: Host
metadata:
  name: %s # by the door
spec:
  bmc: {address: %q, credentialsName: bmc}
  bootMACAddress: %q
  online: true
  image: {url: %q, checksum: %q, format: qcow2}
`, name, host.BMC.Address, host.BootMACAddress, i.URL, i.Checksum)
}

// reimage gives host a another image.
func (s *site) reimage() files {
	return files{"hosts/fleet.yaml": "# Rack 1\n" + s.declare("a", "v2.qcow2") + s.declare("b", "v1.qcow2")}
}

func (s *site) commit(ref, parent string, change files) string {
	s.world.T.Helper()
	if parent != "" {
		s.world.Must(s.world.Person.Fetch(s.world.T.Context(), parent))
	}
	c := gitrepo.Commit{Parent: parent, Files: map[string][]byte{}, Links: map[string]string{}, Message: "Change " + ref, Time: s.world.Now()}
	for name, text := range change {
		switch target, isLink := strings.CutPrefix(text, "-> "); {
		case isLink:
			c.Links[name] = target
		case text == "":
			c.Files[name] = nil
		default:
			c.Files[name] = []byte(text)
		}
	}
	commit, err := s.world.Person.Commit(c)
	s.world.Must(err)
	s.world.Must(s.world.Person.Push(s.world.T.Context(), ref, s.world.Ref(ref), commit))
	return commit
}

func (s *site) commitToMain(change files) string {
	return s.commit(scenario.MainRef, s.world.Ref(scenario.MainRef), change)
}

func headRef(number int) string { return fmt.Sprintf("refs/pull/%d/head", number) }

func (s *site) open(change files) int { return s.openAs(forgetest.Pull{}, change) }

func (s *site) openAs(pull forgetest.Pull, change files) int {
	pull.HeadCommit = s.commit(headRef(len(s.forge.Pulls())+1), s.world.Ref(scenario.MainRef), change)
	return s.forge.Open(pull)
}

func (s *site) push(number int, change files) {
	s.forge.Push(number, s.commit(headRef(number), s.forge.Pull(number).HeadCommit, change))
}

// merge squashes.
func (s *site) merge(number int) {
	s.world.T.Helper()
	base, head := s.world.Ref(scenario.MainRef), s.forge.Pull(number).HeadCommit
	s.world.Must(s.world.Person.Fetch(s.world.T.Context(), base, head))
	merged, err := s.world.Person.Merge(base, head)
	s.world.Must(err)
	before, err := s.world.Person.Tree(base)
	s.world.Must(err)
	change := files{}
	for _, name := range gitrepo.ChangedFiles(before, merged, 10_000) {
		data, _ := merged.ReadFile(name)
		change[name] = string(data)
	}
	s.forge.Merge(number, s.commitToMain(change))
}

func (s *site) file(ref, name string) string {
	s.world.T.Helper()
	s.world.Must(s.world.Person.Fetch(s.world.T.Context(), s.world.Ref(ref)))
	tree, err := s.world.Person.Tree(s.world.Ref(ref))
	s.world.Must(err)
	data, err := fs.ReadFile(tree, name)
	s.world.Must(err)
	return string(data)
}

// comment returns the only one.
func (s *site) comment(number int) string {
	s.world.T.Helper()
	comments := s.forge.Comments(number)
	if len(comments) != 1 {
		s.world.T.Fatalf("pull request %d has %d comments, want 1: %v", number, len(comments), comments)
	}
	return comments[0].Body
}

func (s *site) expectComment(number int, parts ...string) {
	s.world.T.Helper()
	expectText(s.world.T, s.comment(number), parts...)
}

func (s *site) expectSilence(number int) {
	s.world.T.Helper()
	if comments := s.forge.Comments(number); len(comments) > 0 {
		s.world.T.Fatalf("pull request %d has a comment: %s", number, comments[0].Body)
	}
}

// expectText wants each part in the text, or, if it starts with "!", absent from it.
func expectText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if wanted, absent := strings.CutPrefix(part, "!"); strings.Contains(text, wanted) == absent {
			t.Fatalf("want %q of:\n%.3000s", part, text)
		}
	}
}

func (s *site) expectStatus(number int, state, description string) {
	s.world.T.Helper()
	all := s.forge.Statuses(s.forge.Pull(number).HeadCommit)
	if len(all) == 0 {
		s.world.T.Fatalf("pull request %d has no status", number)
	}
	if last := all[len(all)-1]; last.Context != "metalsync/lab" || last.State != state || !strings.Contains(last.Description, description) {
		s.world.T.Fatalf("the status is %+v, want %s with %q\n%v", last, state, description, s.forge.Comments(number))
	}
}

// expectNoWrites fails if the forge or Git is written to.
func (s *site) expectNoWrites(during func()) {
	s.world.T.Helper()
	writes, pushes := s.forge.Writes(), len(s.pushes)
	during()
	if s.forge.Writes() != writes || len(s.pushes) != pushes {
		s.world.T.Fatalf("%d writes to the forge, and pushes to %q", s.forge.Writes()-writes, s.pushes[pushes:])
	}
}

// expectQuiet wants no write from this agent, nor from the next.
func (s *site) expectQuiet() {
	s.world.T.Helper()
	s.settle() // takes the last note to the journal
	s.expectNoWrites(func() {
		s.settle()
		s.restart()
		s.settle()
	})
}

func (s *site) grantIn(number int) files {
	s.world.T.Helper()
	block := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(s.comment(number))
	if block == nil {
		s.world.T.Fatalf("there is no grant in:\n%s", s.comment(number))
	}
	return files{"hosts/grant.yaml": block[1]}
}
