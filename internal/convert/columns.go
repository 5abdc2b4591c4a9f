package convert

import (
	"regexp"
	"strings"
)

// column is what a spreadsheet's column means.
type column string

const (
	colName        column = "name"
	colAddress     column = "BMC address"
	colProtocol    column = "protocol"
	colPort        column = "BMC port"
	colSystem      column = "system"
	colUsername    column = "user name"
	colPassword    column = "password"
	colCredentials column = "credentials name"
	colInsecure    column = "insecure"
	colMAC         column = "boot MAC"
	colBootMode    column = "boot mode"
	colSerial      column = "serial"
	colProfile     column = "profile"
	colState       column = "state"
	colOnline      column = "online"
	colImage       column = "image"
	colChecksum    column = "checksum"
	colFormat      column = "image format"
	colRootDevice  column = "root device"
	colLabels      column = "labels"
)

const bmcWords = `(bmc|ipmi|redfish|i?drac|ilo|irmc|oob|pm)`

// headings match a heading that is cut down to lower-case letters and digits. Where two columns
// mean the same, the one that matches the earlier pattern is used.
var headings = []struct {
	column  column
	pattern *regexp.Regexp
}{
	{colName, whole(`name|nodename`)},
	{colName, whole(`hostname|servername`)},
	{colName, whole(`host|node|server|machine`)},
	{colAddress, whole(bmcWords + `(ip)?(address|addr|url|host|hostname|endpoint)?`)},
	{colAddress, whole(`address|url|(management|mgmt)(ip)?(address)?`)},
	{colAddress, whole(`ip(address)?`)},
	{colProtocol, whole(`(bmc)?(protocol|scheme|driver)|(bmc|pm)type`)},
	{colPort, whole(bmcWords + `port`)},
	{colSystem, whole(bmcWords + `?system(id|path)`)},
	{colUsername, whole(bmcWords + `(user|username|login)`)},
	{colUsername, whole(`user|username|login`)},
	{colPassword, whole(bmcWords + `(password|pass|passwd|pwd)`)},
	{colPassword, whole(`password|pass|passwd|pwd`)},
	{colCredentials, whole(`(bmc)?(credentials?(name)?|secretname)`)},
	{colInsecure, whole(`insecure|(bmc)?disablecertificateverification`)},
	{colMAC, whole(`(boot|pxe|provisioning)mac(address|addr)?`)},
	{colMAC, whole(`mac(address|addr)?`)},
	{colBootMode, whole(`bootmode`)},
	{colSerial, whole(`serial(number|no)?|servicetag|sn`)},
	{colProfile, whole(`profile`)},
	{colState, whole(`state`)},
	{colOnline, whole(`online`)},
	{colImage, whole(`image(url|source)?`)},
	{colChecksum, whole(`(image)?checksum`)},
	{colFormat, whole(`(image|disk)format|format`)},
	{colRootDevice, whole(`root(device|disk)`)},
	{colLabels, whole(`labels`)},
}

var (
	notInHeading = regexp.MustCompile(`\(.*\)|[^a-z0-9]`)
	labelHeading = regexp.MustCompile(`^(?i:labels?[:. ] *([\w./-]+)|(rack|role|site|row|zone|cluster))$`)
)

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// header says which cell holds what.
type header struct {
	cells   []string
	columns map[column]int
	labels  map[int]string
	// twice is a column that two headings name equally well.
	twice column
}

func parseHeader(cells []string) header {
	h := header{cells: cells, columns: map[column]int{}, labels: map[int]string{}}
	plain := make([]string, len(cells))
	for i, cell := range cells {
		plain[i] = notInHeading.ReplaceAllString(strings.ToLower(cell), "")
		if m := labelHeading.FindStringSubmatch(strings.TrimSpace(cell)); m != nil {
			h.labels[i] = m[1] + strings.ToLower(m[2])
		}
	}
	for _, heading := range headings {
		if _, found := h.columns[heading.column]; found {
			continue
		}
		for i := range cells {
			if !heading.pattern.MatchString(plain[i]) {
				continue
			}
			if _, found := h.columns[heading.column]; found {
				h.twice = heading.column
			}
			h.columns[heading.column] = i
		}
	}
	return h
}

func (h header) usable() bool {
	_, hasAddress := h.columns[colAddress]
	return hasAddress && len(h.columns) > 1
}
