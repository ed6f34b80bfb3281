package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
)

var (
	errTimeout = errors.New("the server did not answer in time; check that it is running and can be reached")
	errClosed  = errors.New("the server closed the connection; check that it is running")
)

// Explain words a network error without the ports, addresses and times that
// differ from one attempt to the next. It leaves other errors as they are.
func Explain(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot resolve the host %s; check its spelling and the cluster's DNS", dns.Name)
	}
	if network, ok := errors.AsType[net.Error](err); errors.Is(err, context.DeadlineExceeded) || ok && network.Timeout() {
		return errTimeout
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return errors.New(`the server's certificate is signed by an unknown authority; put that authority in the Secret's "ca.crt"`)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return errors.New("the server's certificate has expired or is not yet valid; renew it")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("the server does not speak TLS on this port; check the port")
	}
	for _, closed := range []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, closed) {
			return errClosed
		}
	}
	// minio-go and net/http give these no type.
	for _, closed := range []string{"Connection closed by foreign host", "server closed idle connection"} {
		if strings.Contains(err.Error(), closed) {
			return errClosed
		}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("%w; check the address, and that the server is running", errno)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}
