package agent

import "testing"

func TestMovedFromIsSpeltAsInTheJournal(t *testing.T) {
	for typed, want := range map[string]string{
		"http://127.0.0.1:6385/v1/":              "http://127.0.0.1:6385",
		"https://keystone.example.com#RegionOne": "https://keystone.example.com#RegionOne",
	} {
		if got := asJournaled(typed); got != want {
			t.Errorf("%s is spelt %s", typed, got)
		}
	}
}
