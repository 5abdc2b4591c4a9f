package ironic

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAttachedNamesWhatIsSetAndWhatCannotBeListed(t *testing.T) {
	const of = `{"uuid": "u", "node_uuid": "n", "links": [], `
	answers := map[string]string{
		"/v1/ports":          `{"ports": [` + of + `"name": "p", "description": null, "is_smartnic": false, "extra": {"slot": 1}, "internal_info": {"a": 1}}]}`,
		"/v1/portgroups":     `{"portgroups": [` + of + `"name": "", "standalone_ports_supported": false, "properties": {"miimon": 100}, "extra": {}}]}`,
		"/v1/volume/targets": `{"targets": [` + of + `"extra": null}]}`,
	}
	f := newFake(t, func(w http.ResponseWriter, r *http.Request) {
		answer, allowed := answers[r.URL.Path]
		if !allowed {
			w.WriteHeader(http.StatusForbidden)
			answer = faultBody("not allowed")
		}
		fmt.Fprint(w, answer)
	})
	got, err := f.client(t).Attached(t.Context())
	const want = "map[n:[{port [extra.slot name]} {port group [properties.miimon standalone_ports_supported]} {volume target []}]]"
	if fmt.Sprint(got) != want || err == nil || !strings.HasPrefix(err.Error(), "the volume connectors cannot be listed") {
		t.Errorf("got %v, %v", got, err)
	}
}
