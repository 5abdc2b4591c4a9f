package convert

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
)

const cleanSheet = `name,bmc,username,password,mac,rack
0123,redfish://10.0.0.1,root,"p;é""x",52:54:00:aa:00:01,r1
on,10.0.0.2,root,1e5,52:54:00:aa:00:02,r2
`

func utf16LE(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestSheetsAsTheyAreSaved(t *testing.T) {
	want := read(t, "in.csv", cleanSheet)
	if (*want.logins)["0123-bmc"].password != `p;é"x` || (*want.logins)["on-bmc"].password != "1e5" || !strings.Contains(string(want.YAML), `name: "0123"`) {
		t.Fatalf("got %v\n%s", *want.logins, want.YAML)
	}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanSheet) }
	for name, text := range map[string]string{
		"semicolons":     swap(",", ";"),
		"Unicode text":   utf16LE(swap(",", "\t", "\n", "\r\n")),
		"BOM and CRLF":   "\ufeff" + swap("\n", "\r\n"),
		"code fence":     "```csv\n" + cleanSheet + "```\n",
		"old Mac":        swap("\n", "\r"),
		"sep line":       "sep=^\n" + swap(",", "^"),
		"titles":         "Servers, hall 2,,,\n,,,\n\n" + cleanSheet + ",,,,,\n",
		"padded":         swap(",", ", "),
		"empty columns":  swap("\n", ",,\n"),
		"repeated head":  swap("\non,", "\nname,bmc,username,password,mac,rack\non,"),
		"text formula":   swap("0123", `"=""0123"""`),
		"MAC spellings":  swap("52:54:00:aa:00:01", "5254.00AA.0001", "52:54:00:aa:00:02", "52-54-00-AA-00-02"),
		"other headings": swap("name,bmc,username,password,mac,rack", "Host_Name,BMC Address (IP),IPMI user,BMC-Password,bootMACAddress,label:rack"),
	} {
		got := read(t, "in.txt", text)
		if string(got.YAML) != string(want.YAML) || !reflect.DeepEqual(got.logins, want.logins) || len(got.Warnings) > 0 {
			t.Errorf("%s: got %v %v\n%s", name, *got.logins, got.Warnings, got.YAML)
		}
	}
}

func TestAddressColumns(t *testing.T) {
	for text, want := range map[string]string{
		"fd00::1,,6230,":                          "ipmi://[fd00::1]:6230",
		"h,redfish-virtualmedia,,Sys.1":           "redfish-virtualmedia://h/redfish/v1/Systems/Sys.1",
		"http://h:8000/,,,/redfish/v1/Systems/a":  "redfish+http://h:8000/redfish/v1/Systems/a",
		"https://h,,,":                            "redfish://h",
		"h,,6230.0,":                              "ipmi://h:6230",
		"h:6230,,6230,":                           "ipmi://h:6230",
		"https://h/redfish/v1,,,1":                "redfish://h/redfish/v1/Systems/1",
		"https://h/redfish/v1/Systems/1,,,1":      "redfish://h/redfish/v1/Systems/1",
		"https://h/bmc1,,,/redfish/v1/Systems/1":  "redfish://h/bmc1/redfish/v1/Systems/1",
		"https://h/bmc1/,,,1":                     "redfish://h/bmc1/redfish/v1/Systems/1",
		"https://h/redfish-proxy,,,1":             "redfish://h/redfish-proxy/redfish/v1/Systems/1",
		"https://h/bmc1/redfish/v1,,,1":           "redfish://h/bmc1/redfish/v1/Systems/1",
		"https://h/bmc1/redfish/v1/Systems/1,,,1": "redfish://h/bmc1/redfish/v1/Systems/1",
		"https://h/b,,,/b/redfish/v1/Systems/1":   "redfish://h/b/redfish/v1/Systems/1",
		"h,pxe_ipmitool,,":                        "ipmi://h",
	} {
		if got := read(t, "in.csv", "bmc,protocol,bmc port,system id\n"+text).YAML; !strings.Contains(string(got), "address: "+want+"\n") {
			t.Errorf("%q gives\n%s", text, got)
		}
	}
}

func TestAPasswordThatTheAgentWouldTrimIsWarnedOf(t *testing.T) {
	for _, text := range []string{"name,bmc,user,password\na,h,u,p \n", "nodes:\n- {name: a, pm_addr: h, pm_user: u, pm_password: ' p'}"} {
		if got := read(t, "in", text).Warnings; len(got) != 1 || got[0].Line != 2 || !strings.Contains(got[0].Message, "the agent drops") {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
