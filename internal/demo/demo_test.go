package demo

import (
	"io"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/sim"
)

// The whole story is told by the command's test.

func TestStoryThatGoesOtherwiseIsAnError(t *testing.T) {
	site, err := newSite()
	if err != nil {
		t.Fatal(err)
	}
	defer site.close()
	site.fleet.Images().Set(oldImage, sim.ImageMissing)
	s := &story{site: site, narrator: newNarrator(io.Discard, render.Style{})}
	if err := s.tell(t.Context()); err == nil || !strings.Contains(err.Error(), `part 1 of the demo did not go as told: web-1 should be "in-sync"`) {
		t.Errorf("got %v", err)
	}
}

func TestShellWord(t *testing.T) {
	for text, want := range map[string]string{"/tmp/a-1.b": "/tmp/a-1.b", "my $dir": "'my $dir'", "it's": `'it'\''s'`} {
		if got := shellWord(text); got != want {
			t.Errorf("%q became %s", text, got)
		}
	}
}
