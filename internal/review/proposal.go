package review

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/yamledit"
	"github.com/metalsync/metalsync/inventory"
)

// maxProposed bounds the edits, and the declarations, to what a person can check.
const maxProposed = 100

// proposal is what the drift branch changes.
type proposal struct {
	render.Proposal
	files map[string][]byte
}

// suggestion settles one host: with an edit to its document, or with a new one.
type suggestion struct {
	host     *drift.HostReport
	document []byte
}

// reportFile is hidden and is Markdown, so for two reasons it is never read as inventory.
func (r *Reviewer) reportFile() string { return ".metalsync/drift-" + fileName(r.o.Site) + ".md" }

var unsafeInFileName = regexp.MustCompile(`^[.-]|[^\w.-]`)

func fileName(name string) string {
	name = unsafeInFileName.ReplaceAllString(name, "_")
	return name[:min(len(name), 100)]
}

func (r *Reviewer) suggestions() []suggestion {
	s := r.view.Snapshot
	nodes := make(map[string]*drift.Node, len(s.Nodes))
	for _, node := range s.Nodes {
		nodes[node.UUID] = node
	}
	// A file that cannot be read may declare what looks like an orphan.
	declare := !slices.ContainsFunc(s.Inventory.Unparsed, func(f inventory.UnparsedFile) bool { return f.Ours })
	var edits, declarations []suggestion
	for i := range s.Report.Hosts {
		switch host := &s.Report.Hosts[i]; {
		case host.Edit != nil && len(host.Edit.Set) > 0 && len(edits) < maxProposed:
			edits = append(edits, suggestion{host: host})
		case declare && host.Verdict == drift.Orphan && host.Node != nil && nodes[host.Node.UUID] != nil && len(declarations) < maxProposed:
			if document, err := convert.HostDocument(nodes[host.Node.UUID]); err == nil {
				declarations = append(declarations, suggestion{host, document})
			}
		}
	}
	// An edit may add lines, so each file is edited from its end.
	slices.SortStableFunc(edits, func(a, b suggestion) int { return cmp.Compare(b.host.Line, a.host.Line) })
	return append(edits, declarations...)
}

// propose applies the suggestions that turn out to work, and adds the report.
func (r *Reviewer) propose(ctx context.Context, suggestions []suggestion, report []byte) (proposal, error) {
	p := r.apply(suggestions)
	if len(p.files) > 0 {
		works, err := r.try(ctx, p.files)
		if err != nil {
			return p, err
		}
		p = r.apply(slices.DeleteFunc(slices.Clone(suggestions), func(s suggestion) bool { return !works(s) }))
	}
	p.files[r.reportFile()] = report
	maps.DeleteFunc(p.files, func(name string, data []byte) bool {
		old, err := fs.ReadFile(r.view.Files, name)
		return err == nil && bytes.Equal(old, data)
	})
	return p, nil
}

func (r *Reviewer) apply(suggestions []suggestion) proposal {
	p := proposal{files: map[string][]byte{}}
	for _, s := range suggestions {
		host := s.host
		if s.document != nil {
			name := path.Join(r.o.Path, fileName(host.Name)+".yaml")
			if _, err := fs.Stat(r.view.Files, name); err == nil || p.files[name] != nil {
				name = path.Join(r.o.Path, fileName(host.Name)+"-"+fileName(host.Node.UUID)+".yaml")
			}
			if _, err := fs.Stat(r.view.Files, name); err != nil && !r.pathIsFile() {
				p.files[name], p.Declared = s.document, append(p.Declared, host.Name)
			}
			continue
		}
		var err error
		data := p.files[host.File]
		if data == nil {
			data, err = fs.ReadFile(r.view.Files, host.File)
		}
		if err == nil {
			data, err = yamledit.SetHost(data, host.Line, host.Edit.Set)
		}
		if err != nil {
			r.o.Log.Debug("no edit is proposed", "host", host.Name, "error", err)
			continue
		}
		p.files[host.File], p.Edited = data, append(p.Edited, host.Name)
	}
	return p
}

func (r *Reviewer) pathIsFile() bool {
	info, err := fs.Stat(r.view.Files, r.o.Path)
	return err == nil && !info.IsDir()
}

// try reads the inventory with these files. A suggestion can fail: a kustomization may override it
// or not list its file, and a declaration may belong to another shard or fail to describe its node.
func (r *Reviewer) try(ctx context.Context, files map[string][]byte) (works func(suggestion) bool, err error) {
	s := r.view.Snapshot
	commit, err := r.o.Repo.Commit(gitrepo.Commit{Parent: s.Report.Commit, Files: files, Message: "Try the proposal"})
	if err != nil {
		return nil, err
	}
	tree, err := r.o.Repo.Tree(commit)
	if err != nil {
		return nil, err
	}
	inv, err := r.load(ctx, tree, nil, ownLimits)
	if err != nil {
		return nil, err
	}
	before, after := hostsByName(s.Inventory), hostsByName(inv)
	report, _ := s.Preview(inv, nil)
	risky := func(step drift.Step) bool { return step.Risk != drift.Safe }
	return func(suggested suggestion) bool {
		name := suggested.host.Name
		host, outlook := after[name], report.Host(name)
		switch {
		case host == nil || len(host.Errors) > 0 || outlook == nil:
			return false
		case suggested.document == nil:
			return before[name] != nil && !sameHost(before[name], host)
		}
		return outlook.Verdict != drift.Orphan && outlook.Loses == "" && !slices.ContainsFunc(outlook.Steps, risky)
	}, nil
}
