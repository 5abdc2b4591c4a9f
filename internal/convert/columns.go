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
	colServiceTag  column = "service tag"
	colProfile     column = "profile"
	colState       column = "state"
	colOnline      column = "online"
	colImage       column = "image"
	colChecksum    column = "checksum"
	colFormat      column = "image format"
	colRootDevice  column = "root device"
	colLabels      column = "labels"
)

const (
	bmcNames = `bmc|ipmi|redfish|i?drac|ilo|irmc|oob`
	// bmcWords adds TripleO's "pm", which alone is as likely a person.
	bmcWords = `(` + bmcNames + `|pm)`
)

// bmcAddress matches the headings that can mean nothing else.
var bmcAddress = whole(`(` + bmcNames + `)(ip)?|pmip|` + bmcWords + `(ip)?(address|addr|url|host|hostname|endpoint)`)

// headings match a heading that is cut down to lower-case letters and digits. Where two columns
// mean the same, the one that matches the earlier pattern is used.
var headings = []struct {
	column  column
	pattern *regexp.Regexp
}{
	{colName, whole(`name|nodename`)},
	{colName, whole(`hostname|servername`)},
	{colName, whole(`host|node|server|machine`)},
	{colAddress, bmcAddress},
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
	{colSerial, whole(`serial(number|no)?|sn`)},
	{colSerial, whole(`(system|server)(serial(number|no)?|sn)`)},
	{colServiceTag, whole(`(dell)?(service|svc)tag`)},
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
	notInHeading = regexp.MustCompile(`[^\pL\pN]`)
	remark       = regexp.MustCompile(`\(.*\)`)
	bmcRemark    = regexp.MustCompile(`\b(?:` + bmcNames + `)\b`)
	// otherRemark gives a column to something that is neither the BMC nor the machine as a whole.
	otherRemark  = regexp.MustCompile(`\b(?:os|ssh|root|linux|bios|switch|pdu|chassis|enclosure|board|disk|mgmt|management|old|previous)\b`)
	labelHeading = regexp.MustCompile(`^(?i:labels?[:. ] *([\w./-]+)|(rack|role|site|row|zone|cluster))$`)
)

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// plainHeading is the form that headings match. A remark in brackets counts if it says whose column
// this is, as in "MAC (iDRAC)".
func plainHeading(cell string) string {
	cell = strings.ToLower(cell)
	note, plain := onBoard.ReplaceAllString(remark.FindString(cell), ""), notInHeading.ReplaceAllString(remark.ReplaceAllString(cell, ""), "")
	switch {
	case note == "", namesBMC.MatchString(plain), ownerless.MatchString(plain) && !outdatedRemark.MatchString(note):
		return plain
	case ofSystem.MatchString(plain) && systemRemark.MatchString(note):
		return plain
	case bmcRemark.MatchString(note):
		return bmcRemark.FindString(note) + plain
	case otherRemark.MatchString(note):
		return ""
	}
	return plain
}

var (
	// ownerless columns can only be the host's, so their remarks list values, as in "Boot mode (UEFI or BIOS)".
	ownerless      = whole(`protocol.*|driver|scheme|insecure|bootmode|root(device|disk)`)
	outdatedRemark = regexp.MustCompile(`\b(?:old|previous)\b`)
	// ofSystem columns are about the operating system in any case.
	ofSystem     = whole(`(host|node|server)?name|image(url|source)?|(image)?(checksum|format)`)
	systemRemark = whole(`\((os|linux)\)`)
	onBoard      = regexp.MustCompile(`on[- ]board`)
	namesBMC     = regexp.MustCompile(`^(?:` + bmcNames + `)`)
	hostAddress  = whole(`(host|os)?ip(address)?`)
)

// header says which cell holds what.
type header struct {
	cells   []string
	columns map[column]int
	labels  map[int]string
	// twice is a column that two headings name equally well.
	twice column
	// vague is set when the heading of the address does not say that it is the BMC's.
	vague bool
	// likelyHosts is set when it is just "IP", which a sheet uses for the host's own.
	likelyHosts bool
}

func parseHeader(cells []string) header {
	h := header{cells: cells, columns: map[column]int{}, labels: map[int]string{}}
	plain, labelled := make([]string, len(cells)), map[string]bool{}
	for i, cell := range cells {
		plain[i] = plainHeading(cell)
		if m := labelHeading.FindStringSubmatch(strings.TrimSpace(cell)); m != nil {
			key := m[1] + strings.ToLower(m[2])
			if labelled[key] {
				h.twice = column("label " + quote(key))
			}
			h.labels[i], labelled[key] = key, true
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
	if i, found := h.columns[colAddress]; found {
		h.vague, h.likelyHosts = !bmcAddress.MatchString(plain[i]), hostAddress.MatchString(plain[i])
	}
	return h
}

func (h header) usable() bool {
	_, hasAddress := h.columns[colAddress]
	return hasAddress && len(h.columns) > 1
}
