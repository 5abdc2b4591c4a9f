package inventory

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// protocol is how a scheme's BMC is spoken to.
type protocol int

const (
	ipmiProtocol protocol = iota
	redfishProtocol
	vendorProtocol // the older schemes, which only Ironic speaks
)

var schemes = map[string]protocol{
	"ipmi":                 ipmiProtocol,
	"libvirt":              ipmiProtocol,
	"redfish":              redfishProtocol,
	"redfish-virtualmedia": redfishProtocol,
	"redfish-uefihttp":     redfishProtocol,
	"idrac-redfish":        redfishProtocol,
	"idrac-virtualmedia":   redfishProtocol,
	"ilo5-redfish":         redfishProtocol,
	"ilo5-virtualmedia":    redfishProtocol,
	"idrac":                vendorProtocol,
	"ilo4":                 vendorProtocol,
	"ilo4-virtualmedia":    vendorProtocol,
	"ilo5":                 vendorProtocol,
	"irmc":                 vendorProtocol,
	"ibmc":                 vendorProtocol,
}

var (
	// defaultPorts is keyed by transport, which is empty for IPMI.
	defaultPorts    = map[string]int{"": 623, "http": 80, "https": 443}
	privilegeLevels = []string{"ADMINISTRATOR", "OPERATOR", "USER", "CALLBACK"}
	hostName        = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)*$`)
	numericHost     = regexp.MustCompile(`^[0-9.]+$`)
	systemPath      = regexp.MustCompile(`^[\w/.~:+=,%-]*$`)
)

// ParseAddress reads a BMC address as Metal3 writes it. One without a scheme is IPMI.
// Errors never repeat the address, which may hold a password.
func ParseAddress(text string) (Address, error) {
	text = withSlashes(strings.TrimSpace(text))
	if strings.Contains(text, "@") {
		return Address{}, errors.New("the address holds credentials; remove them, and name a secret in credentialsName")
	}
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme, rest = "ipmi", text
		if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
			rest = "[" + text + "]"
		}
	}
	scheme, transport, err := parseScheme(scheme)
	if err != nil {
		return Address{}, err
	}
	u, err := url.Parse("//" + rest)
	if err != nil || strings.Contains(rest, "#") {
		return Address{}, errors.New("expected an address such as redfish://10.0.0.1/redfish/v1/Systems/1, with any IPv6 host in brackets")
	}
	a := Address{Scheme: scheme, Port: defaultPorts[transport]}
	if a.Host, err = parseHost(u); err != nil {
		return Address{}, err
	}
	if port := u.Port(); port != "" {
		if a.Port, err = strconv.Atoi(port); err != nil || a.Port < 1 || a.Port > 65535 {
			return Address{}, errors.New("the port must be between 1 and 65535")
		}
	}
	if a.Privilege, err = parsePrivilege(u, schemes[scheme]); err != nil {
		return Address{}, err
	}
	if a.System, err = parseSystem(u, schemes[scheme]); err != nil {
		return Address{}, err
	}
	if schemes[scheme] == redfishProtocol {
		a.Origin = origin(transport, a.Host, a.Port)
	}
	return a, nil
}

// origin leaves out the default port, and escapes the sign of an IPv6 zone.
func origin(transport, host string, port int) string {
	authority := net.JoinHostPort(host, strconv.Itoa(port))
	authority = strings.TrimSuffix(authority, ":"+strconv.Itoa(defaultPorts[transport]))
	return transport + "://" + strings.Replace(authority, "%", "%25", 1)
}

// parseScheme returns an empty transport for IPMI.
func parseScheme(text string) (scheme, transport string, err error) {
	scheme, transport, explicit := strings.Cut(strings.ToLower(text), "+")
	speaks, known := schemes[scheme]
	switch {
	case scheme == "http" || scheme == "https":
		return "", "", fmt.Errorf("the scheme must name the protocol, such as redfish+%[1]s:// or redfish-virtualmedia+%[1]s://", scheme)
	case !known:
		names := slices.Sorted(maps.Keys(schemes))
		if advice := yamldoc.Suggest(scheme, names); advice != "" {
			return "", "", errors.New("unknown scheme" + advice)
		}
		return "", "", fmt.Errorf("unknown scheme; expected one of %s", strings.Join(names, ", "))
	case speaks == ipmiProtocol && explicit:
		return "", "", fmt.Errorf("%s does not take +http or +https", scheme)
	case speaks != ipmiProtocol && !explicit:
		transport = "https"
	case explicit && transport != "http" && transport != "https":
		return "", "", errors.New("only +http or +https may follow the scheme")
	}
	return scheme, transport, nil
}

func parseHost(u *url.URL) (string, error) {
	if strings.Count(u.Host, ":") > 1 && !strings.HasPrefix(u.Host, "[") {
		return "", errors.New("an IPv6 host needs brackets, such as [fd00::1]")
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		return ip.Unmap().String(), nil
	}
	host := strings.ToLower(u.Hostname())
	switch {
	case host == "":
		return "", errors.New("the address has no host")
	case numericHost.MatchString(host):
		return "", errors.New("the host is not a valid IP address: four numbers up to 255, with no leading zeros")
	case len(host) > 254 || !hostName.MatchString(strings.TrimSuffix(host, ".")):
		return "", errors.New("the host is not a valid name or IP address")
	}
	return host, nil
}

func parsePrivilege(u *url.URL, speaks protocol) (string, error) {
	if u.RawQuery == "" {
		return "", nil
	}
	level, found := strings.CutPrefix(strings.ToUpper(u.RawQuery), "PRIVILEGELEVEL=")
	if speaks != ipmiProtocol {
		return "", errors.New("only an IPMI address takes a query")
	}
	if !found || !slices.Contains(privilegeLevels, level) {
		return "", fmt.Errorf("the only query is privilegelevel, with one of %s", strings.Join(privilegeLevels, ", "))
	}
	return level, nil
}

func parseSystem(u *url.URL, speaks protocol) (string, error) {
	system := path.Clean("/" + u.EscapedPath())
	switch {
	case system == "/":
		return "", nil
	case speaks == ipmiProtocol:
		return "", errors.New("an IPMI address has no path; for Redfish, start it with redfish:// or redfish-virtualmedia://")
	case !systemPath.MatchString(system) || strings.Contains(u.Path+"/", "/../"):
		return "", errors.New("the path is not that of a Redfish system, such as /redfish/v1/Systems/1")
	case strings.EqualFold(system, "/redfish/v1"), strings.EqualFold(system, "/redfish/v1/Systems"):
		return "", nil
	case strings.EqualFold(system, "/wsman"): // the endpoint of the older iDRAC protocol
		return "", nil
	}
	return system, nil
}

// Key is equal for two addresses of the same BMC system, whichever variant of a scheme they use.
// It is empty for the zero Address.
func (a Address) Key() string {
	if a.Host == "" {
		return ""
	}
	return a.endpoint() + strings.ToLower(a.System)
}

// endpoint names the BMC. Its default HTTP and HTTPS ports are one service.
func (a Address) endpoint() string {
	port := a.Port
	if port == defaultPorts["http"] {
		port = defaultPorts["https"]
	}
	return net.JoinHostPort(strings.TrimSuffix(a.Host, "."), strconv.Itoa(port))
}

// Same reports whether two addresses lead to one system. One without a system means the only one.
func (a Address) Same(other Address) bool {
	return a.Host != "" && a.endpoint() == other.endpoint() && (a.System == "" || other.System == "" || strings.EqualFold(a.System, other.System))
}
