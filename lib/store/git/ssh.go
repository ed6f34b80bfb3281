package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store/internal/remote"
)

const maxComplaintBytes = 1024

// sshServer runs Git's services over SSH, on a new connection each time.
type sshServer struct {
	address, path string
	config        *ssh.ClientConfig
}

func newSSHServer(address string, secret remote.Secret) (server, string, error) {
	endpoint, err := transport.NewEndpoint(address)
	if err != nil || endpoint.Protocol != "ssh" || endpoint.Host == "" || endpoint.Path == "" ||
		endpoint.Path[0] == '-' || strings.Contains(endpoint.Path, "@") {
		return nil, "", errors.New("spec.url must be user@host:path or ssh://user@host/path for authMethod ssh; correct it, or set authMethod to basicAuth")
	}
	if err := secret.Require(api.AuthSSH, "sshPrivateKey", "knownHosts"); err != nil {
		return nil, "", err
	}
	signer, err := ssh.ParsePrivateKey([]byte(secret.Get("sshPrivateKey")))
	if err != nil {
		return nil, "", errors.New(`the Secret's "sshPrivateKey" cannot be read; give a private key in OpenSSH or PEM form, with no passphrase`)
	}
	s := &sshServer{
		address: net.JoinHostPort(strings.Trim(endpoint.Host, "[]"), strconv.Itoa(cmp.Or(endpoint.Port, 22))),
		path:    endpoint.Path,
	}
	if strings.HasPrefix(s.path, "/~") {
		s.path = s.path[1:]
	}
	keys, err := knownKeys(secret.Get("knownHosts"), s.address)
	if err != nil {
		return nil, "", err
	}
	s.config = &ssh.ClientConfig{
		User:              cmp.Or(endpoint.User, "git"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback:   keys.verify,
		HostKeyAlgorithms: keys.algorithms(),
	}
	return s, "ssh://" + s.address + "/" + strings.TrimPrefix(s.path, "/"), nil
}

func (s *sshServer) connect(ctx context.Context, service string) (connection, error) {
	socket, err := (&net.Dialer{}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	// The SSH library takes no context, but all its calls end when the socket closes.
	context.AfterFunc(ctx, func() { _ = socket.Close() })

	conn, channels, requests, err := ssh.NewClientConn(socket, s.address, s.config)
	if err != nil {
		return nil, handshakeError(err)
	}
	session, err := ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return nil, err
	}
	stdin, inErr := session.StdinPipe()
	stdout, outErr := session.StdoutPipe()
	stderr, errErr := session.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return nil, err
	}
	if err := session.Start(service + " '" + strings.ReplaceAll(s.path, "'", `'\''`) + "'"); err != nil {
		return nil, err
	}
	c := &sshConnection{stdin: stdin, stdout: stdout, complaint: make(chan string, 1)}
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, maxComplaintBytes))
		c.complaint <- oneLine(string(text))
		close(c.complaint)
		_, _ = io.Copy(io.Discard, stderr)
	}()
	return c, nil
}

func handshakeError(err error) error {
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && mismatch.What == "host key" {
		return errHostKey
	}
	if errors.Is(err, errHostKey) {
		return errHostKey
	}
	// The library has no type for this error.
	if strings.Contains(err.Error(), "unable to authenticate") {
		return errors.New(`authentication failed; register the public half of the Secret's "sshPrivateKey" with the server, and check the user in spec.url`)
	}
	return err
}

type sshConnection struct {
	stdin          io.WriteCloser
	stdout         io.Reader
	complaint      chan string
	answered, sent bool
}

// Read turns a service that ends before it has said anything into the reason that it printed.
func (c *sshConnection) Read(p []byte) (int, error) {
	n, err := c.stdout.Read(p)
	c.answered = c.answered || n > 0
	if err != nil && !c.answered {
		if text := <-c.complaint; text != "" {
			return 0, fmt.Errorf("the server said %q; check spec.url and the key's rights", text)
		}
	}
	return n, err
}

func (c *sshConnection) send(_ context.Context, request []byte) error {
	c.sent = true
	if _, err := c.stdin.Write(request); err != nil {
		return err
	}
	// A quick server has closed the channel by now, and its answer is still there to read.
	_ = c.stdin.Close()
	return nil
}

// close says that nothing is wanted, so that the server logs no failure.
func (c *sshConnection) close() {
	if !c.sent {
		_, _ = c.stdin.Write(pktline.FlushPkt)
	}
}
