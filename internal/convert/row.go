package convert

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// row is one host of a spreadsheet. No message quotes a cell that was not understood: in a row
// that has slipped, any cell may be the password.
type row struct {
	*header
	values []string
	line   int
	padded bool
}

var (
	// textFormula is how Excel is made to keep leading zeros.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
	// wholeNumber allows for the ".0" that exports add in a column with gaps.
	wholeNumber = regexp.MustCompile(`^(\d+)(?:[.,]0+)?$`)
	// noAddress is what a column named "iLO" or "IPMI" holds if it is about a licence or a version.
	noAddress = regexp.MustCompile(`^(?i:\d+(\.\d+)?|yes|no|true|false|none|enabled|disabled|n/?a|tb[ad]|-+)$`)
	// roundedNumber is what a spreadsheet makes of a long run of digits.
	roundedNumber = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)
)

func (w row) at(i int) string {
	if i >= len(w.values) {
		return ""
	}
	return textFormula.ReplaceAllString(w.values[i], "$1")
}

func (w row) raw(c column) string {
	if i, found := w.columns[c]; found {
		return w.at(i)
	}
	return ""
}

func (w row) text(c column) string { return strings.Trim(strings.TrimSpace(w.raw(c)), "\u200b") }

func (r *reader) unrounded(w row) bool {
	for _, c := range slices.Sorted(maps.Keys(w.columns)) {
		if roundedNumber.MatchString(w.text(c)) {
			r.fail(w.line, "the spreadsheet has rounded the %s to a number; format the column as text, and enter it again", c)
			return false
		}
	}
	return true
}

func (r *reader) readRow(w row) {
	if !r.unrounded(w) {
		return
	}
	h := &host{name: w.text(colName), line: w.line, login: login{w.text(colUsername), w.raw(colPassword)}}
	if w.padded {
		h.login.password = strings.TrimSpace(h.login.password)
	}
	r.readAddress(w, h)
	r.addMAC(h, w.line, w.text(colMAC))
	r.readSettings(w, h)
	r.readLabels(w, h)
	r.add(h)
}

func (r *reader) readAddress(w row, h *host) {
	if address, err := w.address(); err != nil {
		r.fail(w.line, "%v", err)
	} else {
		r.setAddress(h, w.line, address)
	}
}

func (r *reader) readSettings(w row, h *host) {
	s := &h.spec
	s.BMC.CredentialsName = w.text(colCredentials)
	s.Profile = w.text(colProfile)
	s.Expect.Serial = w.text(colSerial)
	s.Expect.ServiceTag = w.text(colServiceTag)
	s.Online = r.flag(w, colOnline)
	if insecure := r.flag(w, colInsecure); insecure != nil {
		s.BMC.DisableCertificateVerification = *insecure
	}
	s.State = choice(r, w, colState, inventory.Manageable, inventory.Available, inventory.Active, inventory.Pooled)
	if strings.EqualFold(w.text(colBootMode), "bios") {
		s.BootMode = inventory.Legacy
	} else {
		s.BootMode = choice(r, w, colBootMode, inventory.UEFI, inventory.UEFISecureBoot, inventory.Legacy)
	}
	image := inventory.Image{URL: w.text(colImage), Checksum: w.text(colChecksum), Format: w.text(colFormat)}
	if image != (inventory.Image{}) {
		r.setImage(h, w.line, &image)
	}
	if device := w.text(colRootDevice); device != "" {
		s.RootDeviceHints = &inventory.RootDeviceHints{DeviceName: device}
	}
}

// address puts the protocol, address, port and system together.
func (w row) address() (string, error) {
	if w.text(colAddress) == "" {
		return "", nil
	}
	if noAddress.MatchString(w.text(colAddress)) {
		return "", errors.New("BMC address: expected an address or a host name, not a number or a yes or no")
	}
	scheme, rest := w.scheme()
	if protocol := hardwareType(w.text(colProtocol)); protocol != "" && isIPMI(protocol) != isIPMI(scheme) {
		return "", errors.New("the BMC address and the protocol column name different protocols; keep one")
	}
	authority, path := rest, ""
	if slash := strings.IndexByte(rest, '/'); slash >= 0 {
		authority, path = rest[:slash], strings.TrimSuffix(rest[slash:], "/")
	}
	if strings.Contains(authority, ":") && net.ParseIP(authority) != nil {
		authority = "[" + authority + "]"
	}
	if text := w.text(colPort); text != "" {
		port := wholeNumber.FindStringSubmatch(text)
		if port == nil {
			return "", errors.New("BMC port: expected a whole number")
		}
		authority = strings.TrimSuffix(authority, ":"+port[1]) + ":" + port[1]
	}
	if system := w.text(colSystem); system != "" {
		if !strings.HasPrefix(system, "/") {
			system = "/redfish/v1/Systems/" + system
		}
		// What comes before /redfish is a proxy's prefix, which the system column need not repeat.
		prefix, _, _ := strings.Cut(path+"/", "/redfish/")
		if !strings.HasPrefix(system+"/", path+"/") {
			system = strings.TrimSuffix(prefix, "/") + system
		}
		if !strings.HasPrefix(system+"/", path+"/") {
			return "", errors.New("the BMC address and the system column name different systems; keep one")
		}
		path = system
	}
	return scheme + "://" + authority + path, nil
}

func isIPMI(scheme string) bool { return scheme == "ipmi" || scheme == "libvirt" }

// provesBMC reports whether the address cell, or a cell that completes it, says that it is a BMC's.
func (w row) provesBMC() bool {
	if !w.likelyHosts && (w.text(colSystem) != "" || namesBMC.MatchString(hardwareType(w.text(colProtocol)))) {
		return true
	}
	address := strings.ToLower(w.text(colAddress))
	scheme, _, hasScheme := strings.Cut(address, "://")
	return address == "" || strings.Contains(address, "/redfish/") || hasScheme && scheme != "http" && scheme != "https"
}

// scheme returns the one that the row gives or implies, and the address without it.
func (w row) scheme() (scheme, rest string) {
	address := w.text(colAddress)
	protocol := hardwareType(w.text(colProtocol))
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		heading := strings.ToLower(w.cells[w.columns[colAddress]])
		if w.text(colSystem) != "" || strings.Contains(heading, "redfish") || strings.Contains(address, "/redfish/") {
			return cmp.Or(protocol, "redfish"), address
		}
		return cmp.Or(protocol, "ipmi"), address
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "http":
		return cmp.Or(protocol, "redfish") + "+http", rest
	case "https":
		return cmp.Or(protocol, "redfish"), rest
	}
	return scheme, rest
}

func (r *reader) flag(w row, c column) *bool {
	if w.text(c) == "" {
		return nil
	}
	value, ok := parseFlag(w.text(c))
	if !ok {
		r.fail(w.line, "%s: expected true or false", c)
	}
	return &value
}

func choice[T ~string](r *reader, w row, c column, choices ...T) T {
	i := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(string(choice), w.text(c)) })
	if i >= 0 {
		return choices[i]
	}
	if w.text(c) != "" {
		r.fail(w.line, "%s: expected one of %v", c, choices)
	}
	return ""
}

func (r *reader) readLabels(w row, h *host) {
	for i := range w.values {
		if key := w.labels[i]; key != "" {
			h.label(key, strings.TrimSpace(w.at(i)))
		}
	}
	for _, pair := range strings.FieldsFunc(w.text(colLabels), func(c rune) bool { return strings.ContainsRune(",;| \n", c) }) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			r.fail(w.line, "labels: expected pairs such as rack=r1 role=worker")
			return
		}
		h.label(key, value)
	}
}
