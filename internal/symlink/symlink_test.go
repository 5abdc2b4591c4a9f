package symlink

import (
	"path"
	"testing"
)

func TestFollow(t *testing.T) {
	targets := map[string]string{"a/deep": "../b/c", "a/loop": "loop", "a/absolute": "/etc", "a/out": "../.."}
	lookup := func(dir, name string) (string, string, error) {
		name = path.Join(dir, name)
		return name, targets[name], nil
	}
	for relative, want := range map[string]string{
		"./x//y": "a/x/y", "..": ".", "deep/x": "b/c/x", "deep/../x": "b/x",
		"loop": ErrLoop.Error(), "absolute": ErrOutside.Error(), "out": ErrOutside.Error(), "/a": ErrOutside.Error(),
	} {
		trail, err := Follow([]string{".", "a"}, relative, lookup)
		if err != nil {
			trail = []string{err.Error()}
		}
		if got := trail[len(trail)-1]; got != want {
			t.Errorf("%s: got %q, want %q", relative, got, want)
		}
	}
}
