package macaddr

import (
	"net"
	"testing"
)

func TestParse(t *testing.T) {
	for _, text := range []string{"aa:bb:cc:00:11:22", " AA-BB-CC-00-11-22", "aabb.cc00.1122", "AABBCC001122", "aabbcc-001122"} {
		if got, err := Parse(text); got != "aa:bb:cc:00:11:22" {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "aa:bb:cc:00:11", "aa:bb:cc:00:11:22:33", "a:b:c:0:1:2", "gg:bb:cc:00:11:22", "1.12233E+11"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("AABB.CC00.1122")
	f.Fuzz(func(t *testing.T, text string) {
		if mac, err := Parse(text); err == nil {
			if parsed, _ := net.ParseMAC(mac); len(parsed) != 6 || parsed.String() != mac {
				t.Errorf("%q gave %q", text, mac)
			}
		}
	})
}
