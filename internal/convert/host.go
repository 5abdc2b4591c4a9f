package convert

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/macaddr"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/inventory"
)

// host is a Host document in the making.
type host struct {
	name string
	// namespace is where its secrets are.
	namespace string
	labels    map[string]string
	spec      inventory.Spec
	// line is where the original declares it.
	line  int
	login login
}

type login struct{ username, password string }

func (h *host) label(key, value string) {
	if value == "" {
		return
	}
	if h.labels == nil {
		h.labels = map[string]string{}
	}
	h.labels[key] = value
}

func (r *reader) cleanName(h *host) {
	if what := standin.Name(h.name); what != "" {
		r.fail(h.line, "the name %s; render the file first", what)
	}
	if name := notInName.ReplaceAllString(h.name, "-"); name != h.name {
		r.warn(h.line, "Ironic would refuse the name %s, so it is now %s", quote(h.name), quote(name))
		h.name = name
	}
}

// add names a finished host and files its login.
func (r *reader) add(h *host) {
	r.cleanName(h)
	address, _ := inventory.ParseAddress(h.spec.BMC.Address) // zero for a host without one
	if h.name == "" {
		h.name = nameAfter(address, len(r.hosts)+1)
		r.warnOnce(h.line, "a host has no name, so it is named after its BMC")
	}
	if h.login.password == nodespec.Mask {
		h.login.password = ""
	}
	if what := cmp.Or(standin.Value(h.login.username), standin.Value(h.login.password)); what != "" {
		r.drop(h.line, "a login whose user name or password "+what)
		h.login.password = ""
	}
	if h.spec.BMC.Address != "" {
		r.fileLogin(h)
	} else if h.login != (login{}) {
		r.drop(h.line, "the login of a host that has no BMC address")
	}
	r.hosts = append(r.hosts, h)
}

func (r *reader) fileLogin(h *host) {
	given := h.spec.BMC.CredentialsName
	name := given
	if given == "" {
		name = r.secretNames.unique(safeName(h.name) + "-bmc")
	} else if !secretName.MatchString(given) {
		name = safeName(given)
		r.warn(h.line, "%s cannot name a secret, so it is now %s", quote(given), quote(name))
	}
	h.spec.BMC.CredentialsName = name
	switch earlier, known := r.logins[name]; {
	case h.login == login{} && given != "":
	case h.login.username == "" || h.login.password == "":
		r.warnOnce(h.line, "a host lacks its user name or password, so supply that secret yourself")
	case known && earlier != h.login:
		r.fail(h.line, "the credentials %s already stand for another user name or password", quote(name))
	default:
		r.logins[name] = h.login
		if h.login.password != strings.TrimSpace(h.login.password) {
			r.warn(h.line, "the password starts or ends with a space, which the agent drops when it reads the secret")
		}
	}
}

// usualPorts are those of IPMI, HTTPS and HTTP.
var usualPorts = []int{623, 443, 80}

func nameAfter(address inventory.Address, number int) string {
	if address.Host == "" {
		return fmt.Sprintf("node-%d", number)
	}
	name := "node-" + address.Host
	if !slices.Contains(usualPorts, address.Port) {
		name += fmt.Sprintf("-%d", address.Port)
	}
	if address.System != "" {
		name += "-" + address.System[strings.LastIndex(address.System, "/")+1:]
	}
	return notInName.ReplaceAllString(strings.ReplaceAll(name, ".", "-"), "-")
}

// setAddress moves a user name and password that the address holds into the login.
func (r *reader) setAddress(h *host, line int, address string) {
	if u, err := url.Parse(address); err == nil && u.User != nil {
		password, _ := u.User.Password()
		h.login = login{cmp.Or(h.login.username, u.User.Username()), cmp.Or(h.login.password, password)}
		u.User = nil
		address = u.String()
	}
	if address == "" {
		r.fail(line, "the BMC address is missing")
	} else if _, err := inventory.ParseAddress(address); err != nil {
		r.fail(line, "BMC address: %v", err)
	} else {
		h.spec.BMC.Address = address
	}
}

// addMAC takes the first MAC for the boot MAC.
func (r *reader) addMAC(h *host, line int, text string) {
	if text == "" {
		return
	}
	switch mac, err := macaddr.Parse(text); {
	case err != nil:
		r.fail(line, "%v", err)
	case h.spec.BootMACAddress == "":
		h.spec.BootMACAddress = mac
	case h.spec.BootMACAddress != mac:
		r.drop(line, "MACs after a host's first, which is taken for the boot MAC")
	}
}

func (r *reader) setImage(h *host, line int, image *inventory.Image) {
	if image == nil {
		return
	}
	if mayHoldSecret(image) {
		r.drop(line, "an image whose URL has credentials, a query or a masked part")
		return
	}
	h.spec.Image = image
}

func mayHoldSecret(image *inventory.Image) bool {
	return redact.URL(image.URL) != image.URL || redact.URL(image.Checksum) != image.Checksum ||
		strings.Contains(image.URL+image.Checksum, nodespec.Mask)
}
