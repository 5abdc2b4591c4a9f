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

// maxFileName leaves room for a second name and an extension within what file systems allow.
const maxFileName = 100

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
func (k *driftKeeper) reportFile() string { return ".metalsync/drift-" + fileName(k.o.Site) + ".md" }

var unsafeInFileName = regexp.MustCompile(`^[.-]|[^\w.-]`)

func fileName(name string) string {
	name = unsafeInFileName.ReplaceAllString(name, "_")
	return name[:min(len(name), maxFileName)]
}

func (k *driftKeeper) suggestions() []suggestion {
	s := k.view.Snapshot
	nodes := make(map[string]*drift.Node, len(s.Nodes))
	for _, node := range s.Nodes {
		nodes[node.UUID] = node
	}
	// A file that cannot be read may declare what looks like an orphan.
	declare := !slices.ContainsFunc(s.Inventory.Unparsed, func(f inventory.UnparsedFile) bool { return f.Ours })
	var edits, declarations []suggestion
	for i := range s.Report.Hosts {
		host := &s.Report.Hosts[i]
		isOrphan := host.Verdict == drift.Orphan && host.Node != nil && nodes[host.Node.UUID] != nil
		switch {
		case host.Edit != nil && len(host.Edit.Set) > 0 && len(edits) < maxProposed:
			edits = append(edits, suggestion{host: host})
		case declare && isOrphan && len(declarations) < maxProposed:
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
func (k *driftKeeper) propose(ctx context.Context, suggestions []suggestion, report []byte) (proposal, error) {
	base, err := k.o.Repo.Tree(k.view.Report.Commit)
	if err != nil {
		return proposal{}, err
	}
	p := k.apply(base, suggestions)
	if len(p.files) > 0 {
		works, err := k.try(ctx, p.files)
		if err != nil {
			return p, err
		}
		p = k.apply(base, slices.DeleteFunc(slices.Clone(suggestions), func(s suggestion) bool { return !works(s) }))
	}
	p.files[k.reportFile()] = report
	maps.DeleteFunc(p.files, func(name string, data []byte) bool {
		old, err := base.ReadFile(name)
		return err == nil && bytes.Equal(old, data)
	})
	return p, nil
}

func (k *driftKeeper) apply(base *gitrepo.Tree, suggestions []suggestion) proposal {
	p := proposal{files: map[string][]byte{}}
	for _, s := range suggestions {
		if s.document != nil {
			p.declare(base, k.o.Path, s.host.Name, s.host.Node.UUID, s.document)
		} else if err := p.edit(base, s.host); err != nil {
			k.o.Log.Debug("no edit is proposed", "host", s.host.Name, "error", err)
		}
	}
	return p
}

// declare adds a file to the inventory's directory. An inventory that is a single file gets none.
// suffix tells the file from one that has the host's name already. It returns the file's path, or "".
func (p *proposal) declare(base *gitrepo.Tree, dir, host, suffix string, document []byte) string {
	if info, err := base.Stat(dir); err == nil && !info.IsDir() {
		return ""
	}
	// A commit cannot write through a link.
	if resolved, err := base.Resolve(dir); err == nil {
		dir = resolved
	} else if hasLink(base, dir) {
		return ""
	}
	stem := fileName(host)
	for _, stem := range []string{stem, stem + "-" + fileName(suffix)} {
		name := path.Join(dir, stem+".yaml")
		if _, err := base.Lstat(name); err != nil && p.files[name] == nil {
			p.files[name] = document
			p.Declared = append(p.Declared, host)
			return name
		}
	}
	return ""
}

// list adds new files of one directory to its kustomization, if it has one that is no link.
func (p *proposal) list(base *gitrepo.Tree, files []string) error {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = path.Base(file)
	}
	for _, name := range kustomizationNames {
		name = path.Join(path.Dir(files[0]), name)
		if info, err := base.Lstat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		data, err := base.ReadFile(name)
		if err == nil {
			data, err = yamledit.AddResources(data, names)
		}
		if err != nil {
			return err
		}
		p.files[name] = data
	}
	return nil
}

// hasLink reports whether any element of a path is a symbolic link.
func hasLink(tree *gitrepo.Tree, name string) bool {
	for ; name != path.Dir(name); name = path.Dir(name) {
		if info, err := tree.Lstat(name); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return true
		}
	}
	return false
}

func (p *proposal) edit(base *gitrepo.Tree, host *drift.HostReport) (err error) {
	data := p.files[host.File]
	if data == nil {
		if data, err = base.ReadFile(host.File); err != nil {
			return err
		}
	}
	if data, err = yamledit.SetHost(data, host.Line, host.Edit.Set); err != nil {
		return err
	}
	p.files[host.File] = data
	p.Edited = append(p.Edited, host.Name)
	return nil
}

// try reads the inventory with these files. A suggestion can fail: a kustomization may override it
// or not list its file, and a declaration may belong to another shard or fail to describe its node.
func (k *driftKeeper) try(ctx context.Context, files map[string][]byte) (works func(suggestion) bool, err error) {
	s := k.view.Snapshot
	inv, err := k.inventories.loadChanged(ctx, s.Report.Commit, files)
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
