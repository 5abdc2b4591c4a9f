package drift

import "testing"

func TestSameVersion(t *testing.T) {
	for given, c := range map[string]struct{ same, other []string }{
		"iLO 6 v1.58":             {[]string{"1.58", "v1.58", "1.58 Mar 22 2024", "ilo 6 V1.58"}, []string{"1.5", "6", "iLO 6", "1.580", "1.58 beta"}},
		"U30 v2.10 (05/21/2019)":  {[]string{"2.10", "U30 v2.10", "2.10 05/21/2019"}, []string{"2.1", "U30", "U32 v2.10", "2.10 (06/01/2019)", "05/21/2019"}},
		"CDI3A8N 9.80 2023-11-02": {[]string{"9.80"}, []string{"9.8", "2023-11-02"}},
		"IVE182H (82H-4.10)":      {[]string{"IVE182H", "4.10", "82H-4.10", "IVE182H-4.10"}, []string{"IVE182G", "TEE182H", "82H-4.11"}},
		"5.10.00.00":              {[]string{"5.10.0.0", "5.10", " 5.10.00.00 "}, []string{"5.1", "5.10.10.00", "5.10.00.01", ""}},
		"16.35.30.06":             {[]string{"16.35.3006"}, []string{"16.35.306", "16.35"}},
		"01.01":                   {[]string{"1.01"}, []string{"1.1", "1.10"}},
		"3.4a":                    {[]string{"3.4A"}, []string{"3.4", "3.4b"}},
		"2.0 RC1":                 {[]string{"2.0 rc1"}, []string{"2.0"}},
	} {
		for _, declared := range c.same {
			if !SameVersion(declared, given) {
				t.Errorf("%q is not taken for %q", declared, given)
			}
		}
		for _, declared := range c.other {
			if SameVersion(declared, given) {
				t.Errorf("%q is taken for %q", declared, given)
			}
		}
	}
}
