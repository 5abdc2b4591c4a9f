package textfile

import "testing"

func TestRead(t *testing.T) {
	for data, want := range map[string]string{
		"": "", "a": "a", "\ufeff\ufeffa\r\n\ufeffb\r\x1a": "a\nb\n",
		"\xff\xfea\x00": "a", "\xfe\xff\x00a": "a", "a\x00\xe9\x00": "aé", "\x00a\x00\xe9": "aé",
		"a\ufffd": "a\ufffd", "\xff\xfe\xfd\xff": "\ufffd",
	} {
		if got, problem := Read([]byte(data)); problem != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", data, got, problem)
		}
	}
	for name, data := range map[string]string{
		"Latin-1": "a\n\xe9", "Latin-1 after a mark": "\ufeffa\n\xe9", "control": "a\n\x1b",
		"half a unit": "\xff\xfe\n\x00a", "half a pair": "\xff\xfe\n\x00\x3d\xd8a\x00",
	} {
		if _, problem := Read([]byte(data)); problem == nil || problem.Line != 2 {
			t.Errorf("%s: got %v, want a problem on line 2", name, problem)
		}
	}
}

func TestMarked(t *testing.T) {
	for data, want := range map[string]bool{"": false, "a\x00": false, "\xff\x00\xe9": false, "\ufeff": true, "\xff\xfea\x00": true, "\xfe\xff": true} {
		if Marked([]byte(data)) != want {
			t.Errorf("%q: want %t", data, want)
		}
	}
}
