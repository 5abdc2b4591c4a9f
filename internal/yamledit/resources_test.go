package yamledit

import "testing"

func TestAddResources(t *testing.T) {
	for before, want := range map[string]string{
		"resources:\n  - x.yaml # rack 1\n# later\nnamespace: ns\n": "resources:\n  - x.yaml # rack 1\n  - a.yaml\n  - \"1.yaml\"\n# later\nnamespace: ns\n",
		"resources:\r\n- 'x.yaml'\r\n":                              "resources:\r\n- 'x.yaml'\r\n- a.yaml\r\n- \"1.yaml\"\r\n",
		"resources: [x.yaml,]":                                      `resources: [x.yaml, a.yaml, "1.yaml",]`,
		"resources: []":                                             `resources: [a.yaml, "1.yaml"]`,
		`{"resources": ["x"]}`:                                      `{"resources": ["x", "a.yaml", "1.yaml"]}`,
		"resources: # none\nnamespace: ns\n":                        "resources: # none\n- a.yaml\n- \"1.yaml\"\nnamespace: ns\n",
		"bases: [x]\n":                                              "bases: [x]\nresources:\n- a.yaml\n- \"1.yaml\"\n",
		"resources: &r [x]\ncomponents: *r\n":                       "",
		"resources: x\n":                                            "",
		"resources: [{a: b}]\n":                                     "",
		"- x\n":                                                     "",
		"":                                                          "",
	} {
		if got, err := AddResources([]byte(before), []string{"a.yaml", "1.yaml"}); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v", before, got, err)
		}
	}
}
