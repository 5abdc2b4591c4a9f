//go:build !linux

package lab

import (
	"context"
	"errors"
	"net"
)

// DialIn makes a dialler that fails, since only Linux has network namespaces.
func DialIn(string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
}
