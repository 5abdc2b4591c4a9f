package yamledit

import "testing"

func TestUnholdKeepsTheRest(t *testing.T) {
	for _, text := range []string{
		"kind: Host\nspec:\n  a: 1 # one«\n  hold:\n    reason: x\n    owner: y|»\n\n  # about b\n  b: 2\n",
		"kind: Host\r\nspec:\r\n  a: 1«\r\n  hold: {reason: x}|»\r\n",
		"kind: Host\nspec: {«hold: {reason: 'a, b}', owner: y}, |»a: 1} # c\n",
		"kind: Host\nspec: {a: 1«, hold: {reason: x}|»}\n",
		"{\n  \"kind\": \"Host\",\n  \"spec\": {\n    \"a\": 1«,\n    \"hold\": {\"reason\": \"x\"}|»\n  }\n}\n",
		"kind: BareMetalHost\nmetadata:\n  annotations:«\n    baremetalhost.metal3.io/paused: ''|»\n  name: a\n",
		"kind: Host\nspec: {a: 1}\n",
	} {
		before, want := sides(text)
		if got, err := Unhold([]byte(before), 1); err != nil || string(got) != want {
			t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
		}
	}
	for _, shared := range []string{
		"kind: Host\nspec:\n  hold: &h {reason: x}\n  other: *h\n",
		"kind: Host\nd: &d {hold: {reason: x}}\nspec:\n  <<: *d\n",
	} {
		if got, err := Unhold([]byte(shared), 1); err == nil {
			t.Errorf("a shared hold was removed:\n%s", got)
		}
	}
}

func TestHoldReplacesOneThatHasEnded(t *testing.T) {
	for _, text := range []string{
		"kind: Host\nspec:\n  a: 1\n  hold:\n    «until: 2020-01-01|reason: \"x: #y\"\n    owner: bob»\n",
		"kind: BareMetalHost\nmetadata:\n  name: a«|\n  annotations:\n    baremetalhost.metal3.io/paused: \"x: #y\"»\n",
	} {
		before, want := sides(text)
		if got, err := Hold([]byte(before), 1, "x: #y", "bob"); err != nil || string(got) != want {
			t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
		}
	}
}
