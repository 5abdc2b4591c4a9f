package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/configdrive"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

// Render returns what Ironic would build a host's config drive from: "meta_data", and perhaps
// "network_data" and "user_data". It is nil if the host has no drive. Each secret is a mask, and none is
// read. Only Git is asked, and not even that if dir stands in for it. Names are as for [Comparison.Find].
func (a *Agent) Render(ctx context.Context, dir, name string) (map[string]any, error) {
	inv, err := declaredNow(ctx, a, dir)
	if err != nil {
		return nil, err
	}
	host, err := findDeclared(inv, name)
	if err != nil {
		return nil, errors.Join(err, unreadFiles(inv))
	}
	if len(host.Errors) > 0 {
		problems := []error{fmt.Errorf("%s has errors, so it has no config drive", host.Name)}
		for _, problem := range host.Errors {
			problems = append(problems, errors.New(problem.String()))
		}
		return nil, errors.Join(append(problems, unreadFiles(inv))...)
	}
	if state := host.Spec.State; state.Ends() || state == inventory.Pooled {
		return nil, nil
	}
	return configdrive.Masked(host)
}

// declaredNow reads the inventory of a directory, or else of the branch.
func declaredNow(ctx context.Context, a *Agent, dir string) (*inventory.Inventory, error) {
	git, repo := a.config.Git, a.wired.Repo
	if dir != "" {
		local, _, err := localInventory(dir, git.Path)
		if err != nil {
			return nil, err
		}
		return inventory.Load(local.Files, local.Path)
	}
	refs, err := repo.Refs(ctx)
	if err != nil {
		return nil, err
	}
	head := refs["refs/heads/"+git.Branch]
	if head == "" {
		return nil, fmt.Errorf("there is no branch %s", git.Branch)
	}
	if err := repo.FetchTip(ctx, head); err != nil {
		return nil, err
	}
	tree, err := repo.Tree(head)
	if err != nil {
		return nil, err
	}
	return engine.LoadInventory(&inventory.Loader{}, tree, git.Path)
}

func findDeclared(inv *inventory.Inventory, name string) (*inventory.Host, error) {
	var named drift.Report
	byName := map[string]*inventory.Host{}
	for i := range inv.Hosts {
		host := &inv.Hosts[i]
		named.Hosts, byName[host.Name] = append(named.Hosts, drift.HostReport{Name: host.Name}), host
	}
	found, err := find(&named, name)
	if err != nil {
		return nil, err
	}
	return byName[found.Name], nil
}

// unreadFiles says what is wrong with the first files that may hold a missing host or template.
func unreadFiles(inv *inventory.Inventory) error {
	const most = 5
	var causes []error
	for _, problem := range inv.Problems {
		if len(causes) < most && problem.Severity == inventory.Error && slices.Contains(inv.Unparsed, inventory.UnparsedFile{Path: problem.File, Ours: true}) {
			causes = append(causes, errors.New(problem.String()))
		}
	}
	return errors.Join(causes...)
}
