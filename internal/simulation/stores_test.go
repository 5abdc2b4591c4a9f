package simulation

import (
	"context"
	"io/fs"
	"slices"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
)

// This file is what befalls Ironic's database and the status branch.

// backups holds the latest of each store. A status branch's is a commit, by site.
type backups struct {
	ironic *sim.Backup
	nodes  []sim.Node
	// contents says what each machine held when Ironic was backed up.
	contents map[*member]contents
	status   map[string]string
}

type contents struct {
	generation int
	holds      holdings
}

func (m *member) contents() contents { return contents{m.truth.generation, m.truth.holds} }

func statusRef(site string) string { return "refs/heads/" + statusBranch(site) }

func (r *run) statusFiles(site string) *gitrepo.Tree {
	commit := r.world.Ref(statusRef(site))
	r.world.Must(r.world.Person.FetchTip(context.Background(), commit))
	tree, err := r.world.Person.Tree(commit)
	r.world.Must(err)
	return tree
}

func backUp(r *run) {
	r.tell(nil, "the status branch is backed up")
	r.backups.status = map[string]string{}
	for _, site := range r.sites() {
		if commit := r.world.Ref(statusRef(site)); commit != "" {
			r.world.Must(r.world.Person.FetchTip(context.Background(), commit))
			r.backups.status[site] = commit
		}
	}
	if mayBackUpIronic(r) {
		r.tell(nil, "Ironic's database is backed up")
		r.backups.ironic, r.backups.nodes = new(r.world.Ironic.BackUpDatabase()), r.world.Ironic.Nodes()
		r.backups.contents = map[*member]contents{}
		for _, m := range r.members {
			r.backups.contents[m] = m.contents()
		}
	}
}

func restoreStatus(r *run, site string) {
	ref, backup := statusRef(site), r.backups.status[site]
	if backup != "" && r.world.Ref(ref) != backup && mayLoseJournal(r) {
		r.tell(nil, "the status branch of %s is restored", site)
		r.journalLost = true
		r.world.Must(r.world.Person.Push(context.Background(), ref, r.world.Ref(ref), backup))
	}
}

func deleteStatus(r *run, site string) {
	if r.world.Ref(statusRef(site)) != "" && mayLoseJournal(r) {
		r.tell(nil, "the status branch of %s is deleted", site)
		r.journalLost = true
		r.world.DeleteRef(statusRef(site))
	}
}

// deleteJournalFile removes one of the files of records, chosen by its place in the directory.
func deleteJournalFile(r *run, site string, place int) {
	ctx, commit := context.Background(), r.world.Ref(statusRef(site))
	if commit == "" || !mayLoseJournal(r) {
		return
	}
	files, err := fs.Glob(r.statusFiles(site), "journal/hosts/*/*")
	r.world.Must(err)
	if len(files) == 0 {
		return
	}
	file := files[place%len(files)]
	r.tell(nil, "%s is deleted from the status branch of %s", file, site)
	r.journalLost = true
	next, err := r.world.Person.Commit(gitrepo.Commit{Parent: commit, Files: map[string][]byte{file: nil}, Message: "Tidy up", Time: r.world.Now()})
	r.world.Must(err)
	r.world.Must(r.world.Person.Push(ctx, statusRef(site), commit, next))
}

func eraseIronic(r *run) {
	if r.seen(r.members...) {
		r.tell(nil, "Ironic's database is erased")
		r.world.Ironic.EraseDatabase()
		r.oracle.forgetWork()
	}
}

// restoreIronic puts the database back, and then does whatever else is given before any agent runs.
func restoreIronic(r *run, also ...func()) {
	if r.backups.ironic == nil || !r.seen(r.members...) {
		return
	}
	// These are the machines that power sync would stop.
	var recordedOff []*member
	for _, node := range r.backups.nodes {
		at := slices.IndexFunc(r.members, func(m *member) bool { return m.Machine == r.machineOf(&node) })
		if at >= 0 && node.PowerState == "power off" {
			if recordedOff = append(recordedOff, r.members[at]); r.forcesPower && !tagged(&node) {
				return
			}
		}
	}
	beforeSync(r, func() {
		for _, do := range also {
			do()
		}
		r.tell(nil, "Ironic's database is restored")
		r.world.Ironic.RestoreDatabase(*r.backups.ironic)
		for _, m := range r.members {
			m.nodeOutdated = m.nodeOutdated || r.backups.contents[m] != m.contents()
		}
		r.oracle.forgetWork()
	}, recordedOff...)
}
