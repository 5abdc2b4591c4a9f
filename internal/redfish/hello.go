package redfish

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/netip"

	"golang.org/x/crypto/cryptobyte"
)

// Numbers of RFC 5246, 6066 and 8422.
const (
	handshakeRecord          = 22
	clientHello, serverHello = 1, 2

	serverNameExtension, groupsExtension, pointFormatsExtension, signaturesExtension = 0, 10, 11, 13
)

// What OpenSSL can offer in TLS 1.2, by IANA's numbers.
var (
	helloSuites = []uint16{
		0xc02c, 0xc030, 0xc02b, 0xc02f, 0xc024, 0xc028, 0xc023, 0xc027, 0xc00a, 0xc014, 0xc009, 0xc013, // ECDHE
		0x009f, 0x009e, 0x006b, 0x0067, 0x0039, 0x0033, // DHE
		0x009d, 0x009c, 0x003d, 0x003c, 0x0035, 0x002f, 0x000a, // RSA key exchange
		0x00ff, // secure renegotiation
	}
	helloGroups     = []uint16{29, 23, 24, 25}
	helloSignatures = []uint16{0x0403, 0x0503, 0x0603, 0x0804, 0x0805, 0x0806, 0x0401, 0x0501, 0x0601, 0x0303, 0x0301, 0x0203, 0x0201}
)

// answersOldHello reports whether a BMC begins a handshake with a client like Ironic's. That tells
// one which hangs up on Go from one which hangs up on everybody. crypto/tls cannot offer what it
// does not implement, so the hello is written here, and the connection ends after the answer.
func answersOldHello(ctx context.Context, dial dialFunc, address string) bool {
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	host, _, _ := net.SplitHostPort(address) // it has just been dialled
	hello, err := oldHello(host)
	if err == nil {
		_, err = conn.Write(hello)
	}
	// A record's type, version and length, and the type of its first message.
	var answer [6]byte
	if err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	return err == nil && answer[0] == handshakeRecord && answer[1] == 3 && answer[5] == serverHello
}

func oldHello(host string) ([]byte, error) {
	random := make([]byte, 32)
	_, _ = rand.Read(random) // it never fails
	var b cryptobyte.Builder
	b.AddBytes([]byte{handshakeRecord, 3, 1})
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddUint8(clientHello)
		b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
			b.AddBytes([]byte{3, 3})
			b.AddBytes(random)
			b.AddUint8(0) // no session
			numbers(helloSuites)(b)
			b.AddBytes([]byte{1, 0}) // no compression
			b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { addExtensions(b, host) })
		})
	})
	return b.Bytes()
}

func addExtensions(b *cryptobyte.Builder, host string) {
	add := func(extension uint16, body cryptobyte.BuilderContinuation) {
		b.AddUint16(extension)
		b.AddUint16LengthPrefixed(body)
	}
	if _, err := netip.ParseAddr(host); err != nil {
		add(serverNameExtension, func(b *cryptobyte.Builder) {
			b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
				b.AddUint8(0) // a DNS name
				b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(host)) })
			})
		})
	}
	add(groupsExtension, numbers(helloGroups))
	add(pointFormatsExtension, func(b *cryptobyte.Builder) { b.AddBytes([]byte{1, 0}) }) // uncompressed
	add(signaturesExtension, numbers(helloSignatures))
}

func numbers(list []uint16) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) {
		b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
			for _, number := range list {
				b.AddUint16(number)
			}
		})
	}
}
