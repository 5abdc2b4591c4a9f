// Package redfish reads machines from their BMCs. It changes nothing but its own session, sends
// credentials only where the allow list permits, and survives any answer: a value that makes no
// sense is empty, and a part that could not be read whole is named in Machine.Unread.
//
// gofish makes the requests, opens and closes sessions, and decodes Status. Its types for whole
// resources decode every captured BMC, but are not used:
//   - One value of the wrong type, even one that nobody asks for, loses the resource.
//   - SecureBoot and VirtualMedia cannot tell false from absent.
//   - Links are private, and its own way to follow them takes a broken collection for an empty
//     one, never sends $expand, and panics on a member that is null.
//   - They take 1.4 to 14 times as long to decode as splitting the resource into raw values does.
package redfish

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/stmcginnis/gofish"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/transport"
)

const (
	defaultTimeout = 10 * time.Second
	// timeoutsPerRead bounds a read of a BMC that answers every request just in time.
	timeoutsPerRead = 20
)

// Options configures a Reader.
type Options struct {
	Allow Allow
	TLS   *tls.Config
	// Timeout bounds one request, and twenty times as much bounds a read. Zero means 10 s.
	Timeout time.Duration
	// Pause is the wait before a failed request is first repeated. It doubles with each further repeat.
	Pause time.Duration
	// Base replaces the network.
	Base http.RoundTripper
	// Observe is called for each request. The status is 0 when no answer came.
	Observe func(method string, status int)
}

// Target is one system and what to read of it. It prints without its credentials.
type Target struct {
	// Origin is scheme://host[:port]. System is a path, or empty for the BMC's only system.
	Origin, System     string
	Username, Password string `json:"-"`
	// Insecure accepts any certificate, and outdated TLS.
	Insecure bool
	// LastLogin says that the account can afford one refused login, and not the two that it may
	// take to tell a wrong password from a BMC that wants a session.
	LastLogin bool
	Parts     []drift.Part
	// BIOS names the attributes that drift.PartBIOS keeps.
	BIOS []string
	// Firmware holds the versions that drift.PartFirmware is to confirm, by component. With nil it
	// reads the whole inventory.
	Firmware map[string]string
	// AllFirmware also lists the rest of the inventory, as far as the BMC gives it.
	AllFirmware bool
}

func (t Target) String() string { return redact.URL(t.Origin) + t.System }

// Format keeps the credentials out of every verb.
func (t Target) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, t.String()) }

// LogValue keeps the credentials out of logs.
func (t Target) LogValue() slog.Value { return slog.StringValue(t.String()) }

// Reader reads BMCs. It is safe for concurrent use, and holds no connection between reads.
type Reader struct {
	options Options
	network network
	origins origins
}

// NewReader returns a Reader that has seen no BMC yet.
func NewReader(o Options) *Reader {
	if o.Timeout <= 0 {
		o.Timeout = defaultTimeout
	}
	return &Reader{options: o, network: newNetwork(o.Allow, o.TLS)}
}

// Read returns what the BMC says of one system, or an *Error. Reads of one origin take turns, and
// one that was waiting while the BMC hung, or refused the same credentials, fails without a request.
func (r *Reader) Read(ctx context.Context, t Target) (drift.Machine, error) {
	var machine drift.Machine
	err := r.visit(ctx, t, func(v *visit) (whole bool, err error) {
		machine, err = v.read()
		return len(machine.Unread) == 0, err
	})
	if err != nil {
		return drift.Machine{}, err
	}
	return machine, nil
}

// visit gives read its turn and a connection. A result that is not whole fails if the context has ended.
func (r *Reader) visit(ctx context.Context, t Target, read func(*visit) (whole bool, err error)) error {
	origin, err := parseOrigin(t.Origin)
	if err != nil {
		return err
	}
	if err := r.checkAllowed(ctx, origin.Hostname()); err != nil {
		return err
	}
	turn, err := r.origins.await(ctx, transport.Origin(origin))
	if err != nil {
		return classify(err)
	}
	defer turn.end()
	if err := turn.knownFailure(t); err != nil {
		return err
	}

	conn := r.connect(ctx, origin, t)
	defer conn.close()
	v := &visit{target: t, turn: turn, conn: conn, tree: tree{conn, &turn.memory}}
	defer v.logOut()
	conn.bridge.closes = turn.needsClosing
	whole, err := read(v)
	turn.needsClosing = turn.needsClosing || conn.needsClosing
	if ctx.Err() != nil && (err != nil || !whole) {
		err = ctx.Err()
	}
	if err != nil {
		return v.report(err)
	}
	return nil
}

// visit is one read of one system. It owns the login.
type visit struct {
	target Target
	turn   *turn
	conn   *connection
	tree   tree
	// enter, if set, is what a login reads in place of the target's system.
	enter func() (system, error)

	session      gofish.Session
	failedLogins int
}

// read logs in and reads the target. If the BMC hangs, the reads that wait for it are told.
func (v *visit) read() (drift.Machine, error) {
	system, err := v.logIn()
	if err != nil {
		if v.conn.hung {
			v.turn.shareHang(v.report(err))
		}
		return drift.Machine{}, err
	}
	machine := system.machine()
	v.conn.halt = v.turn.stalled()
	parts := partReader{tree: v.tree, system: system, biosNames: v.target.BIOS, firmware: v.target.Firmware, allFirmware: v.target.AllFirmware, machine: &machine}
	v.readParts(parts)
	if v.conn.hung {
		v.turn.shareStall(v.report(v.conn.halt))
	}
	return machine, nil
}

func (v *visit) readParts(parts partReader) {
	for part, err := range parts.read(v.target.Parts) {
		failure := v.report(err)
		put(&parts.machine.Unread, part, failure.Message)
		if failure.Refusal != "" {
			put(&parts.machine.Refusals, part, failure.Refusal)
		}
	}
}

func (r *Reader) checkAllowed(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	return r.options.Allow.Check(ctx, host)
}

func parseOrigin(text string) (*url.URL, error) {
	origin, err := url.Parse(text)
	isHTTP := err == nil && (origin.Scheme == "https" || origin.Scheme == "http")
	if !isHTTP || origin.Host == "" || origin.User != nil {
		return nil, failf(Malformed, "%q is not the origin of a BMC", redact.URL(text))
	}
	return origin, nil
}
