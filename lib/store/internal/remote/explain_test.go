package remote_test

import (
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store/internal/remote"
)

func TestRemote(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Remote servers")
}

var _ = DescribeTable("an explanation holds nothing of the attempt", func(cause error, want string) {
	err := &url.Error{Op: "Put", URL: "https://store.test/?uploadId=54321", Err: &net.OpError{
		Op: "read", Net: "tcp", Source: &net.TCPAddr{Port: 54321}, Addr: &net.TCPAddr{Port: 443}, Err: cause,
	}}
	Expect(remote.Explain(err).Error()).To(And(ContainSubstring(want), Not(ContainSubstring("54321"))))
},
	Entry("refused", os.NewSyscallError("connect", syscall.ECONNREFUSED), "connection refused"),
	Entry("reset", os.NewSyscallError("read", syscall.ECONNRESET), "closed the connection"),
	Entry("slow", os.ErrDeadlineExceeded, "did not answer in time"),
	Entry("unresolved", &net.DNSError{Name: "store.test", Err: "read udp :54321: i/o timeout"}, "cannot resolve the host store.test"),
	Entry("expired", x509.CertificateInvalidError{Reason: x509.Expired, Detail: "current time 54321"}, "expired"),
	Entry("plain HTTP", http.ErrSchemeMismatch, "does not speak TLS"),
	Entry("unknown", errors.New("tls: bad record"), "tls: bad record"),
)
