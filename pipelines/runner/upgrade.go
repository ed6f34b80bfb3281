package runner

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"time"
)

// upgradeTimeout bounds the wait for a manager that has taken the connection, and then frozen.
const upgradeTimeout = 10 * time.Second

// Upgrade opens a connection to one of the manager's routes that goes on in another protocol. Read it through in.
func (u Uploader) Upgrade(ctx context.Context, path, protocol string) (conn net.Conn, in io.Reader, err error) {
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()
	config, err := u.trust()
	if err != nil {
		return nil, nil, err
	}
	request, err := u.request(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", protocol)
	if conn, err = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}).DialContext(ctx, "tcp", u.Address); err != nil {
		return nil, nil, err
	}
	// Unless it is stopped, the end of ctx closes the connection.
	dialled, buffered := conn, bufio.NewReader(conn)
	keep := context.AfterFunc(ctx, func() { _ = dialled.Close() })
	if err := request.Write(conn); err != nil {
		return nil, nil, err
	}
	response, err := http.ReadResponse(buffered, request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, nil, refusal(response)
	}
	keep()
	return conn, buffered, nil
}
