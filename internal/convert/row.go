package convert

import (
	"cmp"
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

func (r *reader) readRow(w row) {
	for c := range w.columns {
		if roundedNumber.MatchString(w.text(c)) {
			r.fail(w.line, "the spreadsheet has rounded the %s to a number; format the column as text, and enter it again", c)
			return
		}
	}
	h := &host{name: w.text(colName), line: w.line, login: login{w.text(colUsername), w.raw(colPassword)}}
	if w.padded {
		h.login.password = strings.TrimSpace(h.login.password)
	} else if h.login.password != strings.TrimSpace(h.login.password) {
		r.warn(w.line, "the password starts or ends with a space, which is kept")
	}
	r.setAddress(h, w.line, w.address())
	r.addMAC(h, w.line, w.text(colMAC))
	s := &h.spec
	s.BMC.CredentialsName, s.Profile, s.Expect.Serial = w.text(colCredentials), w.text(colProfile), w.text(colSerial)
	s.Online = r.flag(w, colOnline)
	if insecure := r.flag(w, colInsecure); insecure != nil {
		s.BMC.DisableCertificateVerification = *insecure
	}
	s.State = choice(r, w, colState, inventory.Manageable, inventory.Available, inventory.Active)
	if strings.EqualFold(w.text(colBootMode), "bios") {
		s.BootMode = inventory.Legacy
	} else {
		s.BootMode = choice(r, w, colBootMode, inventory.UEFI, inventory.UEFISecureBoot, inventory.Legacy)
	}
	if image := (inventory.Image{URL: w.text(colImage), Checksum: w.text(colChecksum), Format: w.text(colFormat)}); image != (inventory.Image{}) {
		r.setImage(h, w.line, &image)
	}
	if device := w.text(colRootDevice); device != "" {
		s.RootDeviceHints = &inventory.RootDeviceHints{DeviceName: device}
	}
	r.readLabels(w, h)
	r.add(h)
}

// address puts the protocol, address, port and system together.
func (w row) address() string {
	address := w.text(colAddress)
	if address == "" {
		return ""
	}
	protocol := hardwareType(w.text(colProtocol))
	system := w.text(colSystem)
	heading := strings.ToLower(w.cells[w.columns[colAddress]])
	scheme, rest, hasScheme := strings.Cut(address, "://")
	switch scheme = strings.ToLower(scheme); {
	case scheme == "http" && hasScheme:
		scheme = cmp.Or(protocol, "redfish") + "+http"
	case scheme == "https" && hasScheme:
		scheme = cmp.Or(protocol, "redfish")
	case hasScheme:
	case system != "" || strings.Contains(heading, "redfish") || strings.Contains(address, "/redfish/"):
		scheme, rest = cmp.Or(protocol, "redfish"), address
	default:
		scheme, rest = cmp.Or(protocol, "ipmi"), address
	}
	if strings.Contains(rest, ":") && net.ParseIP(rest) != nil {
		rest = "[" + rest + "]"
	}
	if port := w.text(colPort); port != "" {
		authority, _, _ := strings.Cut(rest, "/")
		rest = authority + ":" + port + rest[len(authority):]
	}
	if system != "" && !strings.HasPrefix(system, "/") {
		system = "/redfish/v1/Systems/" + system
	}
	return scheme + "://" + strings.TrimSuffix(rest, "/") + system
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
	for _, pair := range strings.FieldsFunc(w.text(colLabels), func(c rune) bool { return strings.ContainsRune(",; \n", c) }) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			r.fail(w.line, "labels: expected pairs such as rack=r1 role=worker")
			return
		}
		h.label(key, value)
	}
}
