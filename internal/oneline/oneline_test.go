package oneline

import "testing"

func TestLines(t *testing.T) {
	const outside = " a\r\n\x1b[2J  b\u202e\xff"
	for want, got := range map[string]string{
		"a [2J b ?":                         Flatten(outside),
		"a \ufffd[2J b\ufffd\ufffd":         Mark(outside),
		` a\r\n\x1b[2J  b\u202e` + "\ufffd": Escape(outside),
		"aé":                                Cut("aé", 3, "..."),
		"a...":                              Cut("aé", 2, "..."),
		"éééé":                              Fit("éééé", 4),
		"éé…":                               Fit("éé éé", 4),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
