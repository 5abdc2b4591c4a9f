package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
)

// opensslBMC serves one system with OpenSSL, which speaks the TLS that Go does not.
func opensslBMC(t *testing.T, certificate, server string) (address, caFile string) {
	dir := t.TempDir()
	openssl := func(args string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields(args)...)
		cmd.Dir = dir
		return cmd
	}
	if out, err := openssl("req -x509 -nodes -keyout key -out cert -subj /CN=bmc -addext subjectAltName=IP:127.0.0.1 " + certificate).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	writeFile(t, filepath.Join(dir, "redfish/v1/Systems/1"), fmt.Sprintf(`{"Id": "1", "PowerState": "Off", "SerialNumber": %q}`, dir))
	cmd := openssl("s_server -WWW -accept 127.0.0.1:0 -key key -cert cert " + server)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var said []string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		said = append(said, lines.Text())
		if listens, found := strings.CutPrefix(lines.Text(), "ACCEPT "); found {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return "redfish://" + listens + "/redfish/v1/Systems/1", filepath.Join(dir, "cert")
		}
	}
	t.Fatalf("openssl s_server %s did not start: %q", server, said)
	return "", ""
}

// withoutAlerts stands before a BMC, and hangs up where that refuses a hello with an alert.
func withoutAlerts(t *testing.T, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	behind := strings.Split(address, "/")[2]
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", behind)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		const alert = 21
		answer := bufio.NewReader(server)
		if first, err := answer.Peek(1); err == nil && first[0] != alert {
			_, _ = io.Copy(client, answer)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return strings.Replace(address, behind, listener.Addr().String(), 1)
}

func TestBMCsWithOldTLS(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("openssl is absent")
	}
	const key, weak = "-newkey rsa:1024", ":@SECLEVEL=0"
	cases := map[string]struct{ certificate, server, checked, unchecked string }{
		"negative-serial": {key + " -set_serial -7", "-cipher DEFAULT" + weak, "unknown", "read"},
		"short-key":       {"-newkey rsa:512", "-tls1_2 -cipher DEFAULT" + weak, "unknown", "read"},
		"tls-10":          {key, "-tls1 -cipher AES128-SHA" + weak, "unknown", "read"},
		"sound":           {key, "-cipher DEFAULT" + weak, "read", "read"},
		"rsa-cbc-sha256":  {key, "-tls1_2 -cipher AES256-SHA256" + weak, "unverified", "unverified"},
		"cbc-sha384":      {key, "-tls1_2 -cipher ECDHE-RSA-AES256-SHA384" + weak, "unverified", "unverified"},
		"sha1-signature":  {key, "-tls1_2 -sigalgs RSA+SHA1 -cipher ECDHE-RSA-AES128-SHA" + weak, "unverified", "unverified"},
		"silent-rsa-cbc":  {key, "-tls1_2 -cipher AES256-SHA256" + weak, "unverified", "unverified"},
		"silent-sha384":   {key, "-tls1_2 -cipher ECDHE-RSA-AES256-SHA384" + weak, "unverified", "unverified"},
		"silent-tls-10":   {key, "-tls1 -cipher AES128-SHA" + weak, "unknown", "read"},
		"silent-to-all":   {key, "-tls1_2 -cipher NULL-SHA" + weak, "unknown", "unknown"},
	}
	s, addresses, trusted := newSite(t, sim.IronicOptions{}), map[string]string{}, ""
	for name, c := range cases {
		address, caFile := opensslBMC(t, c.certificate, c.server)
		if strings.HasPrefix(name, "silent-") {
			address = withoutAlerts(t, address)
		}
		addresses[name], trusted = address, trusted+readFile(t, caFile)
	}
	s.settings["bmc"] = fmt.Sprintf("{allow: [127.0.0.1], tls: {caFile: %q}}", s.write("ca.pem", trusted))
	for _, unchecked := range []bool{false, true} {
		for name, address := range addresses {
			document := hostDocument(name, address, "state: manageable")
			s.write("hosts/"+name+".yaml", strings.Replace(document, "bmc}", fmt.Sprintf("bmc, disableCertificateVerification: %t}", unchecked), 1))
		}
		s.commit()
		report := s.run("plan", "-o", "json").report()
		for name, c := range cases {
			host, got := report.Host(name), "unknown"
			if host.Machine != nil {
				got = "read"
			} else if host.Unverified && host.Verdict != drift.Unknown {
				got = "unverified"
			}
			if want := map[bool]string{false: c.checked, true: c.unchecked}[unchecked]; got != want {
				t.Errorf("%s, unchecked %t: %s (%s), want %s", name, unchecked, got, host.Message, want)
			}
		}
	}
}
