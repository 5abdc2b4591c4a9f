package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/discovery"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// DiscoverOptions adjust Discover. What is left out is as the configuration's discovery section has it. More may be added.
type DiscoverOptions struct {
	// Networks are in CIDR form, or single addresses.
	Networks []string
	// Credentials name the secrets to try, each once, on a BMC that no host declares.
	Credentials []string
	Port        int
	// HTTP probes without TLS. Insecure accepts any certificate, and has the hosts do so too.
	HTTP, Insecure bool
	// Profile and Scheme are written into the hosts.
	Profile, Scheme string
	// Manifest is the path of a vendor's sheet.
	Manifest string
	// Dir stands in for the inventory in Git.
	Dir string
}

// Discovered is what a scan found, in the order of addresses.
type Discovered struct {
	// Addresses counts those that were probed, and Declared the machines that are where their hosts say.
	Addresses int `json:"addresses"`
	Declared  int `json:"declared"`
	// Hosts are for the machines that no host declares.
	Hosts []DiscoveredHost `json:"hosts"`
	Moves []DiscoveredMove `json:"moves"`
	// Unread is what answered and could not be read, such as a BMC that refuses the credentials.
	Unread []DiscoveredNote `json:"unread"`
	// Conflicts are machines for which neither a new host nor a move would be right.
	Conflicts []DiscoveredNote `json:"conflicts"`
	// PassedOver is what answered and is no server.
	PassedOver []DiscoveredNote `json:"passedOver"`
	// Missing are the rows of the manifest that no machine fits.
	Missing  []MissingMachine `json:"missing"`
	Warnings []string         `json:"warnings"`
}

// DiscoveredHost is a Host document, with its main values.
type DiscoveredHost struct {
	Name           string `json:"name"`
	Address        string `json:"address"`
	Serial         string `json:"serial,omitempty"`
	ServiceTag     string `json:"serviceTag,omitempty"`
	BootMACAddress string `json:"bootMACAddress,omitempty"`
	// BootMACReason says why that one was chosen, or why none was.
	BootMACReason string `json:"bootMACReason"`
	// Unordered is set if there is a manifest, and it lacks the machine.
	Unordered bool   `json:"unordered,omitempty"`
	Document  string `json:"document"`
}

// DiscoveredMove is a declared machine at a new address. From and To are values of bmc.address.
type DiscoveredMove struct {
	Host string `json:"host"`
	From string `json:"from"`
	To   string `json:"to"`
}

// DiscoveredNote says something of a BMC, or of one of its systems.
type DiscoveredNote struct {
	Address string `json:"address"`
	Message string `json:"message"`
}

// MissingMachine is a row of a manifest.
type MissingMachine struct {
	Line int    `json:"line"`
	Name string `json:"name,omitempty"`
	// ID is its service tag, serial, MAC or BMC: the first that the row has.
	ID string `json:"id"`
}

// Discover reads some networks over Redfish, within bmc.allow, and compares what it finds with the
// inventory. It needs no Ironic, and writes nothing to Git or a BMC. It counts refused logins in a
// file, in cacheDir or else in the user's cache directory.
func (a *Agent) Discover(ctx context.Context, o DiscoverOptions) (*Discovered, error) {
	options, warnings, err := a.discoveryOptions(o)
	if err != nil {
		return nil, err
	}
	site, err := a.readDeclared(ctx, o.Dir)
	if err != nil {
		return nil, err
	}
	path, unkept := a.loginsPath()
	logins, err := discovery.OpenLoginFile(path, site.Logins)
	if err != nil {
		return nil, fmt.Errorf("read the refused logins: %w", err)
	}
	options.OnLogin = logins.Count
	result, err := discovery.Run(ctx, options, site)
	if err != nil {
		return nil, err
	}
	if err := logins.Err(); err != nil {
		warnings = append(warnings, fmt.Sprintf("the next run will not know of the refused logins; set cacheDir: %v", cmp.Or(unkept, err)))
	}
	for _, h := range result.Hosts {
		warning := fmt.Sprintf("the inventory has no Profile %q yet", h.Profile)
		if h.Profile != "" && !slices.Contains(site.Inventory.Profiles, h.Profile) && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return discovered(result, len(options.Addresses), warnings), nil
}

// discoveryOptions checks all that can be checked without a request.
func (a *Agent) discoveryOptions(o DiscoverOptions) (options discovery.Options, warnings []string, err error) {
	settings := a.config.Discovery
	if len(o.Networks) == 0 {
		o.Networks = settings.Networks
	}
	if len(o.Credentials) == 0 {
		o.Credentials = settings.Credentials()
	}
	options = discovery.Options{
		Port: cmp.Or(o.Port, settings.Port), HTTP: o.HTTP || settings.HTTP, Insecure: o.Insecure || settings.DisableCertificateVerification,
		Credentials: o.Credentials, Profile: cmp.Or(o.Profile, settings.Profile), Scheme: cmp.Or(o.Scheme, settings.Scheme),
		BMCs: a.wired.BMCs, ReaderCredentials: a.wired.ReaderCredentials, Logins: a.wired.Policy.Logins, Reads: a.wired.Reads,
		LookUp: net.DefaultResolver.LookupHost, Now: time.Now,
	}
	var outside int
	switch options.Addresses, outside, err = a.wired.Allow.Addresses(o.Networks); {
	case err != nil:
		return options, nil, err
	case len(o.Networks) == 0:
		return options, nil, errors.New("name a network to scan, such as 10.20.3.0/24")
	case len(o.Credentials) == 0:
		return options, nil, errors.New("name the secret that a new BMC takes, with --credentials NAME")
	case options.Port < 0 || options.Port > 65535:
		return options, nil, errors.New("the port must be between 1 and 65535")
	case outside > 0:
		warnings = append(warnings, fmt.Sprintf("bmc.allow lacks %s of these addresses, which %s not probed", phrase.Grouped.Number(outside), phrase.Agree(outside, "is", "are")))
	}
	if err = config.CheckScheme(options.Scheme); err != nil || o.Manifest == "" {
		return options, warnings, err
	}
	if options.Manifest, err = readManifest(o.Manifest); err != nil {
		return options, nil, err
	}
	for _, p := range options.Manifest.Warnings {
		warnings = append(warnings, fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message))
	}
	return options, warnings, nil
}

func readManifest(path string) (*convert.Manifest, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// One byte more than the limit is enough for the reader to refuse it.
	data, err := io.ReadAll(io.LimitReader(file, yamldoc.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return convert.ReadManifest(path, data)
}

func (a *Agent) readDeclared(ctx context.Context, dir string) (_ *engine.Declared, err error) {
	options := a.wired
	options.Log = nil
	if dir != "" {
		if options.Local, _, err = localInventory(dir, a.config.Git.Path); err != nil {
			return nil, err
		}
	}
	loop := engine.New(options)
	defer loop.Close()
	return loop.ReadDeclared(ctx)
}

// loginsPath is empty, with an error, for a user who has no cache directory.
func (a *Agent) loginsPath() (string, error) {
	dir := a.config.CacheDir
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "metalsync")
	}
	// Two sites of one name may have different BMCs at the same private addresses.
	sum := sha256.Sum256([]byte(a.wired.Repository))
	return filepath.Join(dir, fmt.Sprintf("logins-%s-%x.jsonl", a.config.Site, sum[:8])), nil
}

func discovered(r *discovery.Result, addresses int, warnings []string) *Discovered {
	notes := func(from []discovery.Note) []DiscoveredNote {
		return mapped(from, func(n discovery.Note) DiscoveredNote { return DiscoveredNote(n) })
	}
	return &Discovered{
		Addresses: addresses, Declared: r.Declared, Warnings: append([]string{}, warnings...),
		Unread: notes(r.Unread), Conflicts: notes(r.Conflicts), PassedOver: notes(r.PassedOver),
		Moves: mapped(r.Moves, func(m discovery.Move) DiscoveredMove { return DiscoveredMove(m) }),
		Hosts: mapped(r.Hosts, func(h discovery.Host) DiscoveredHost {
			return DiscoveredHost{
				Name: h.Name, Address: h.Address, Serial: h.Serial, ServiceTag: h.ServiceTag,
				BootMACAddress: h.BootMAC, BootMACReason: h.WhyBootMAC, Unordered: h.Unordered, Document: string(h.Document()),
			}
		}),
		Missing: mapped(r.Missing, func(row convert.Ordered) MissingMachine {
			return MissingMachine{Line: row.Line, Name: row.Name, ID: cmp.Or(row.ServiceTag, row.Serial, row.MAC, row.BMC.Host)}
		}),
	}
}

// mapped is never nil, so that JSON has a list.
func mapped[From, To any](from []From, change func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = change(item)
	}
	return to
}

// YAML joins the hosts' documents. Each starts with a separator, so that the text can be appended to a file.
func (d *Discovered) YAML() []byte {
	var text bytes.Buffer
	for _, h := range d.Hosts {
		text.WriteString("---\n" + h.Document)
	}
	return text.Bytes()
}
