package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/metalsync/metalsync/internal/textfile"
)

// closeTimeout is how long a server gets to finish, and to say why it failed, before we hang up.
const closeTimeout = time.Second

// sshDialer stands in for go-git's SSH transport, for the reasons in the package's comment.
type sshDialer struct {
	user, address, path     string
	keyFile, knownHostsFile string
}

func newSSHRemote(o Options, user, host, port, path string) remote {
	d := &sshDialer{
		user: cmp.Or(user, o.Username, "git"), address: net.JoinHostPort(host, cmp.Or(port, "22")), path: path,
		keyFile: o.SSHKeyFile, knownHostsFile: o.KnownHostsFile,
	}
	return &server{endpoint: transport.Endpoint{Protocol: "ssh", Host: "server"}, dial: d.dial, closeIdle: func() {}}
}

func (d *sshDialer) dial(ctx context.Context, service string) (connection, error) {
	// Every connection is closed when this context ends.
	ctx, hangUp := context.WithCancel(ctx)
	c := &sshConnection{hangUp: hangUp, saidAll: make(chan struct{})}
	client, err := d.connect(ctx)
	if err == nil {
		err = c.start(client, service+" '"+strings.ReplaceAll(d.path, "'", `'\''`)+"'")
	}
	if err != nil {
		hangUp()
		return nil, err
	}
	return c, nil
}

func dialUntil(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

func (d *sshDialer) connect(ctx context.Context) (*ssh.Client, error) {
	var files []string
	if d.knownHostsFile != "" {
		if err := checkEncoding(d.knownHostsFile); err != nil {
			return nil, err
		}
		files = []string{d.knownHostsFile}
	}
	known, err := gitssh.NewKnownHostsDb(files...)
	if err != nil {
		return nil, fmt.Errorf("reading the known hosts %s: %w", d.knownHostsFile, err)
	}
	keys, err := d.keys(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := dialUntil(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, d.address, &ssh.ClientConfig{
		User: d.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyCallback: soundHostKey(known.HostKeyCallback()),
		// Or the server may show a key of another type than the one that is known.
		HostKeyAlgorithms: known.HostKeyAlgorithms(d.address),
	})
	if err != nil {
		return nil, d.explainHandshake(err)
	}
	return ssh.NewClient(secured, channels, requests), nil
}

func (d *sshDialer) explainHandshake(err error) error {
	if unknown, ok := errors.AsType[*knownhosts.KeyError](err); ok {
		if len(unknown.Want) == 0 {
			file := cmp.Or(d.knownHostsFile, "known_hosts")
			return fmt.Errorf("the host key of %s is not known: check it, and add it to %s", d.address, file)
		}
		return fmt.Errorf("the host key of %s differs from the one in %s:%d", d.address, unknown.Want[0].Filename, unknown.Want[0].Line)
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && mismatch.What == "host key" {
		return fmt.Errorf("the host key of %s differs from the one that is known: %w", d.address, mismatch)
	}
	return err
}

// checkEncoding names the cause of what would look like an unknown host. The library takes only
// file names, so the text cannot be cleaned for it.
func checkEncoding(knownHostsFile string) error {
	raw, err := readKeyFile(knownHostsFile)
	if err != nil {
		return fmt.Errorf("reading the known hosts: %w", err)
	}
	if textfile.Marked(raw) || slices.Contains(raw, 0) {
		return fmt.Errorf("%s:1: save it as UTF-8 without a byte order mark, as OpenSSH needs too", knownHostsFile)
	}
	return nil
}

func (d *sshDialer) keys(ctx context.Context) ([]ssh.Signer, error) {
	if d.keyFile != "" {
		key, err := readPrivateKey(d.keyFile)
		return []ssh.Signer{key}, err
	}
	var keys []ssh.Signer
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		if conn, err := dialUntil(ctx, "unix", socket); err == nil {
			keys, _ = agent.NewClient(conn).Signers()
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			if key, err := readPrivateKey(filepath.Join(home, ".ssh", name)); err == nil {
				keys = append(keys, key)
			}
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("no SSH key: name a key file, or start an SSH agent")
	}
	return keys, nil
}

func readPrivateKey(file string) (ssh.Signer, error) {
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key: %w", err)
	}
	key, err := ssh.ParsePrivateKey([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a private SSH key without a passphrase: %w", file, err)
	}
	return key, nil
}

// sshConnection is a command on the server. Its input and output are what the bodies would be over HTTP.
type sshConnection struct {
	hangUp  func()
	in      io.WriteCloser
	out     io.Reader
	asked   bool
	said    remarks
	saidAll chan struct{}
}

func (c *sshConnection) start(client *ssh.Client, command string) error {
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	if c.in, err = session.StdinPipe(); err != nil {
		return err
	}
	if c.out, err = session.StdoutPipe(); err != nil {
		return err
	}
	session.Stderr = &c.said
	if err := session.Start(command); err != nil {
		return err
	}
	go func() {
		_ = session.Wait() // the protocol says whether it worked
		close(c.saidAll)
	}()
	return nil
}

// RoundTrip writes while the caller reads, as a server may answer or refuse before it has read
// everything. A failed write shows as an answer that is cut short.
func (c *sshConnection) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodPost {
		c.asked = true
		go func() {
			_, _ = io.Copy(c.in, req.Body)
			c.in.Close()
		}()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(c.out)}, nil
}

func (c *sshConnection) end(err error) error {
	defer c.hangUp()
	defer time.AfterFunc(closeTimeout, c.hangUp).Stop()
	if !c.asked {
		// This says that we want nothing, which a server does not log as a failure.
		_, _ = c.in.Write(pktline.FlushPkt)
		c.in.Close()
	}
	<-c.saidAll
	return scrub(c.said.explain(err), nil)
}
