package journal

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/metalsync/metalsync/inventory"
)

// BMC names one system of one controller.
type BMC struct {
	// Endpoint is "host:port".
	Endpoint string `json:"endpoint,omitempty"`
	System   string `json:"system,omitempty"`
}

// BMCOf returns the BMC at an address, which may be empty.
func BMCOf(address inventory.Address) BMC {
	if address.Host == "" {
		return BMC{}
	}
	return BMC{Endpoint: Endpoint(address), System: address.System}
}

// Endpoint names a BMC, whichever of its systems an address means.
func Endpoint(address inventory.Address) string {
	return net.JoinHostPort(address.Host, strconv.Itoa(address.Port))
}

// Address returns as much of an address as tells it from others.
func (b BMC) Address() inventory.Address {
	// An endpoint is one that we joined, or empty.
	host, port, _ := net.SplitHostPort(b.Endpoint)
	number, _ := strconv.Atoi(port)
	return inventory.Address{Host: host, Port: number, System: b.System}
}

// Same reports whether two addresses lead to one system.
func (b BMC) Same(other BMC) bool {
	return b == other && b.Endpoint != "" || b.Address().Same(other.Address())
}

// Controller is equal for the BMCs of which Same can be true.
func (b BMC) Controller() string { return BMC{Endpoint: b.Endpoint}.Address().Key() }

// Identity is pinned when a machine is first seen.
type Identity struct {
	Serial string `json:"serial,omitempty"`
	UUID   string `json:"uuid,omitempty"`
}

// Plain returns the identity in a form that does not depend on how firmware writes it: in what
// case, with what padding or punctuation, or with the UUID's first three groups in which byte order.
func (i Identity) Plain() Identity {
	plain := Identity{Serial: strings.TrimLeft(alphanumeric(i.Serial), "0"), UUID: alphanumeric(i.UUID)}
	if u := plain.UUID; len(u) == 32 {
		plain.UUID = min(u, u[6:8]+u[4:6]+u[2:4]+u[0:2]+u[10:12]+u[8:10]+u[14:16]+u[12:14]+u[16:])
	}
	return plain
}

func alphanumeric(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// compare counts the values that both identities have, by whether they agree.
func (i Identity) compare(other Identity) (agree, differ int) {
	if i == (Identity{}) {
		return 0, 0
	}
	if i != other {
		i, other = i.Plain(), other.Plain()
	}
	for _, pair := range [][2]string{{i.Serial, other.Serial}, {i.UUID, other.UUID}} {
		switch {
		case pair[0] == "" || pair[1] == "":
		case pair[0] == pair[1]:
			agree++
		default:
			differ++
		}
	}
	return agree, differ
}

// Contradicts reports whether two identities differ in a value that both have.
func (i Identity) Contradicts(other Identity) bool {
	_, differ := i.compare(other)
	return differ > 0
}

// Matches reports whether two identities agree in some value and differ in none.
func (i Identity) Matches(other Identity) bool {
	agree, differ := i.compare(other)
	return agree > 0 && differ == 0
}

// Likeness is what the evidence says of whether a machine is a record's.
type Likeness int

// The likenesses.
const (
	// Unsure has nothing to compare.
	Unsure Likeness = iota
	Alike
	// OtherBoard differs in serial or UUID, and OtherNICs only in having none of the known MACs.
	OtherBoard
	OtherNICs
)

// Other reports whether the evidence is against the machine.
func (l Likeness) Other() bool { return l == OtherBoard || l == OtherNICs }

// Likeness weighs serial, UUID and MACs together. Blades share serials, and firmware changes a
// value, so a NIC and one value outweigh the other value, and no value outweighs all the NICs.
func (r *Record) Likeness(seen Identity, macs []string) Likeness {
	agree, differ := r.Identity.compare(seen)
	sharesNIC := slices.ContainsFunc(macs, func(mac string) bool { return slices.Contains(r.MACs, mac) })
	switch {
	case sharesNIC && (agree > 0 || differ == 0):
		return Alike
	case differ > 0:
		return OtherBoard
	case len(macs) > 0 && len(r.MACs) > 0:
		return OtherNICs
	case agree > 0:
		return Alike
	}
	return Unsure
}
