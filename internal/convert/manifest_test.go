package convert

import (
	"fmt"
	"strings"
	"testing"
)

func TestManifests(t *testing.T) {
	for text, want := range map[string]string{
		"Service Tag\n7EXMPL3\n":                                              "2   7EXMPL3   map[];",
		"Serial number,PO-4711\n\nS/N,Hostname,Rack\n0123,r 1,R 3\n":          "4 r-1 0123    map[rack:R 3]; Ironic would refuse",
		"System Serial\tIP\tMAC (iDRAC)\nA1\t192.0.2.1\t00:00:5e:00:53:01\n":  `2  A1    map[]; not carried over: the column "IP" not carried over: the column "MAC (iDRAC)"`,
		"iDRAC IP,name,mac\n127.0.0.1,a,n/a\n,b,00005e005301\n-,Rail kit,-\n": "2 a    127.0.0.1 map[];3 b   00:00:5e:00:53:01  map[]; the row has no serial",
		"serial,mac\nA1,00005e005301\nA1,00005e005302\n":                      "2  A1  00:00:5e:00:53:01  map[];3  A1  00:00:5e:00:53:02  map[];",

		"name,rack\na,r1\n":               "order.csv:1: the sheet has no serial, service tag, MAC or BMC column",
		"serial,name\n":                   "order.csv:1: the sheet lists no machines",
		"serial,name\nA1,a\na1,b\n":       "order.csv:3: the row names the same machine as line 2",
		"serial,name\nA1,a\nA2,a\n":       `order.csv:2: Host "a"`,
		"serial,name\nA1,detail\n":        "order.csv:2: ",
		"serial,name\n1.66292E+12,a\n":    "order.csv:2: the spreadsheet has rounded the serial",
		"serial,mac\nA1,00:00:5e:00:53\n": "order.csv:2: expected a MAC address",
		"PK\x03\x04":                      "order.csv:1: this is a workbook",
	} {
		var got strings.Builder
		if m, err := ReadManifest("order.csv", []byte(text)); err != nil {
			got.WriteString(err.Error())
		} else {
			for _, o := range m.Rows {
				fmt.Fprintf(&got, "%d %s %s %s %s %s %v;", o.Line, o.Name, o.Serial, o.ServiceTag, o.MAC, o.BMC.Host, o.Labels)
			}
			for _, p := range m.Warnings {
				got.WriteString(" " + p.Message)
			}
		}
		if !strings.HasPrefix(got.String(), want) {
			t.Errorf("%q:\n got %q\nwant %q", text, got.String(), want)
		}
	}
}
