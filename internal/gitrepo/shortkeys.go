package gitrepo

import (
	"crypto"
	"errors"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/metalsync/metalsync/internal/transport"
)

// errShortKey refuses what Go itself would, had the command not allowed it for the sake of old BMCs.
var errShortKey = errors.New("the key is an RSA key of under 1,024 bits")

func soundKey(key crypto.PublicKey) error {
	switch wrapped := key.(type) {
	case *ssh.Certificate:
		return errors.Join(soundKey(wrapped.Key), soundKey(wrapped.SignatureKey))
	case ssh.CryptoPublicKey:
		key = wrapped.CryptoPublicKey()
	}
	if transport.ShortKey(key) {
		return errShortKey
	}
	return nil
}

func soundHostKey(known ssh.HostKeyCallback) ssh.HostKeyCallback {
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		if err := soundKey(key); err != nil {
			return err
		}
		return known(host, remote, key)
	}
}
