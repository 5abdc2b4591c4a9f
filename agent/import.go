package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/ironic"
)

// Imported describes the inventory that Import wrote.
type Imported struct {
	// Files are relative to the directory.
	Files []string
	// Warnings each name the hosts that they are about, unless that is all of them.
	Warnings []string
	// Credentials must be supplied, because Ironic never shows a password.
	Credentials []ImportedCredential
}

// ImportedCredential is the secret that all hosts with one BMC user name are given.
type ImportedCredential struct {
	Name, Username string
	// Hosts is how many name it.
	Hosts int
}

// Import declares the nodes that Ironic has, as they are, in files under dir. It only reads
// Ironic, and writes nothing if one of the files exists with other contents.
func (a *Agent) Import(ctx context.Context, dir string) (*Imported, error) {
	nodes, err := a.wired.Ironic.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrIronic, err)
	}
	if len(nodes) == 0 {
		return &Imported{}, nil
	}
	importer := convert.Importer{Tenants: a.config.Tenants, Attached: map[string][]convert.Attached{}}
	attached, unlisted := a.wired.Ironic.Attached(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for uuid, all := range attached {
		importer.Attached[uuid] = mapped(all, func(one ironic.Attached) convert.Attached { return convert.Attached(one) })
	}
	inventory, err := importer.Import(nodes)
	if err != nil {
		return nil, err
	}
	if err := inventory.Write(dir); err != nil {
		return nil, err
	}
	imported := &Imported{Warnings: append(inventory.Warnings, inventory.Undeclared...)}
	if unlisted != nil {
		// A policy may hide volumes from a login that can read all that a host declares.
		imported.Warnings = append(imported.Warnings, "more may stay on the nodes than is named here: "+strings.ReplaceAll(unlisted.Error(), "\n", "; "))
	}
	for _, file := range inventory.Files {
		imported.Files = append(imported.Files, file.Path)
	}
	for _, credential := range inventory.Credentials {
		imported.Credentials = append(imported.Credentials, ImportedCredential(credential))
	}
	return imported, nil
}
