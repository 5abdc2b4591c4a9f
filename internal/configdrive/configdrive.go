// Package configdrive puts a host's config drive together, for Ironic and, with its secrets masked,
// for people. It is pure, and reads no secret.
package configdrive

import (
	"fmt"
	"maps"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/yamldoc"
	"github.com/metalsync/metalsync/inventory"
)

// Assemble returns what Ironic builds the drive from, or nil if the host has none. texts holds what
// the host's secrets and templates give, by field.
func Assemble(host *inventory.Host, node *drift.Node, texts map[string]string) (map[string]any, error) {
	network := nodespec.DriveNetworkData(&host.Spec)
	if len(texts) == 0 && network == nil && host.Metal3 == nil || nodespec.Live(&host.Spec) {
		return nil, nil
	}
	meta := nodespec.MetaData(host, node)
	drive := map[string]any{"meta_data": meta}
	if text := texts["userData"]; text != "" {
		drive["user_data"] = text
	}
	own, err := Mapping(texts["metaData"])
	if err != nil {
		return nil, fmt.Errorf("metaData %w", err)
	}
	maps.Copy(meta, own)
	if network == nil {
		if network, err = Mapping(texts["networkData"]); err != nil {
			return nil, fmt.Errorf("networkData %w", err)
		}
	}
	if network != nil {
		drive["network_data"] = network
	}
	return drive, nil
}

// Mapping reads values as the inventory's are read, so that 1.10 and 0123 stay as they were typed.
// Its errors complete a sentence, and quote nothing.
func Mapping(text string) (mapping map[string]any, _ error) {
	documents, problem := yamldoc.Parse([]byte(text))
	if len(documents) > 1 {
		return nil, fmt.Errorf("has a second document at line %d", documents[1].Line)
	}
	if len(documents) == 1 {
		if problems := yamldoc.Decode(documents[0], &mapping); len(problems) > 0 {
			problem = &problems[0]
		}
	}
	if problem != nil {
		return nil, fmt.Errorf("is not a YAML or JSON mapping: see its line %d", problem.Line)
	}
	return mapping, nil
}
