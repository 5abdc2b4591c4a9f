package redfish

import (
	"encoding/hex"
	"net"
	"strings"
	"unicode"
)

// fillers are what firmware gives in place of a value, in lower case and without punctuation.
var fillers = map[string]bool{
	"": true, "na": true, "none": true, "null": true, "nil": true, "versionnotavailable": true, "unknown": true, "undefined": true, "empty": true,
	"invalid": true, "unavailable": true, "notavailable": true, "notapplicable": true, "notspecified": true,
	"unspecified": true, "notprovided": true, "notpresent": true, "notset": true, "oem": true,
	"default": true, "defaultstring": true, "tobefilledbyoem": true, "tobesetbyoem": true,
	"serialnumber": true, "systemserialnumber": true, "chassisserialnumber": true,
	"systemmanufacturer": true, "systemproductname": true, "systemversion": true,
}

func isFiller(s string) bool {
	return fillers[strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && !isAlphanumeric(r) {
			return -1
		}
		return r
	}, strings.ToLower(s))]
}

// serial drops the placeholders that would make two machines look like one.
func serial(s string) string {
	lower := strings.ToLower(s)
	for _, placeholder := range []string{"0", "f", "x"} {
		if strings.Trim(lower, placeholder+"-. ") == "" {
			return ""
		}
	}
	if s == "0123456789" || s == "123456789" || s == "1234567890" {
		return ""
	}
	return s
}

// manufacturer drops the web address that some BMCs give for a name.
func manufacturer(s string) string {
	if strings.Contains(s, "://") {
		return ""
	}
	return s
}

// boardDefaultUUID is on every AMI board whose maker set none.
const boardDefaultUUID = "03000200040005000006000700080009"

func canonicalUUID(s string) string {
	d := hexDigits(strings.Trim(s, "{}"), 32)
	if d == "" || d == boardDefaultUUID {
		return ""
	}
	return d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:]
}

func canonicalMAC(s string) string {
	octets, _ := hex.DecodeString(hexDigits(s, 12))
	return net.HardwareAddr(octets).String()
}

var separators = strings.NewReplacer(":", "", "-", "", ".", "", " ", "")

// hexDigits returns exactly n digits in lower case, or nothing. All zeros and all Fs are filler.
func hexDigits(s string, n int) string {
	d := separators.Replace(strings.ToLower(s))
	madeOf := func(digits string) bool { return strings.Trim(d, digits) == "" }
	if len(d) != n || !madeOf("0123456789abcdef") || madeOf("0") || madeOf("f") {
		return ""
	}
	return d
}
