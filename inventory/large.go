package inventory

import (
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// largeFile is the size from which a file is skimmed first. Its tree could take fifty times as much.
const largeFile = 256 << 10

// outline has all that reader.document and reader.foreign look at in a document that is not for us.
var outline = yamldoc.Outline{
	Keys:  []string{"apiVersion", "kind", "text", "data", "provision_state", "bmc", "baremetal", "nodes", "chassis", "driver_info"},
	Items: "items",
	Word:  kindMetal3Host,
}

// declaresNothing reports whether a skim shows that a full reading of a file would have nothing to say.
func declaresNothing(name string, data []byte) bool {
	r := reader{declared: &declarations{}, file: name}
	return outline.Each(data, func(root *yaml.Node) bool {
		r.document(root)
		return !r.claimed && reflect.ValueOf(r.declared).Elem().IsZero()
	})
}
