package configdrive

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/inventory"
)

// Part is one file of a drive.
type Part struct {
	// Field is the host's, Key is Ironic's, and File is the name on the drive.
	Field, Key, File string
}

// Parts is in the order in which they are shown.
var Parts = []Part{
	{"metaData", "meta_data", "meta_data.json"},
	{"networkData", "network_data", "network_data.json"},
	{"userData", "user_data", "user_data"},
}

// Masked is Assemble with a mask for each secret, and for what only Ironic knows. A part that is a
// whole secret is one mask; of meta data, that is the key "*".
func Masked(host *inventory.Host) (map[string]any, error) {
	texts, refs := map[string]string{}, hostfield.ConfigDrive(&host.Spec)
	for field := range refs {
		texts[field] = ""
	}
	for i := range host.Renderings {
		var err error
		if texts[host.Renderings[i].Field], err = host.Render(&host.Renderings[i], nil); err != nil {
			return nil, err
		}
	}
	drive, err := Assemble(host, &drift.Node{UUID: "[the node's UUID]"}, texts)
	if drive == nil {
		return nil, err
	}
	for _, part := range Parts {
		if ref, named := refs[part.Field]; named {
			mask := "[secret " + path.Join(cmp.Or(ref.Namespace, host.Namespace), ref.Name) + "]"
			if meta, isMeta := drive[part.Key].(map[string]any); isMeta {
				meta["*"] = mask
			} else {
				drive[part.Key] = mask
			}
		}
	}
	return drive, nil
}

// Text returns the part's file in a drive, or "".
func (p Part) Text(drive map[string]any) string {
	switch content := drive[p.Key].(type) {
	case nil:
		return ""
	case string:
		return content
	default:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		// It holds only what YAML and JSON can.
		_ = encoder.Encode(content)
		return text.String()
	}
}
