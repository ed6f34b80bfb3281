package storeserver

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"strings"
	"sync"

	sshd "github.com/gliderlabs/ssh"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// hostKeys are made once, because RSA keys are slow to find.
var hostKeys = sync.OnceValues(func() ([]crypto.Signer, error) {
	_, edKey, edErr := ed25519.GenerateKey(nil)
	ecKey, ecErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	return []crypto.Signer{edKey, ecKey, rsaKey}, errors.Join(edErr, ecErr, rsaErr)
})

// StartSSHGit serves a repository over SSH. The Secret's knownHosts has a line
// for each of the server's keys: Ed25519, ECDSA and RSA.
func StartSSHGit(options ...Option) *Git {
	GinkgoHelper()
	g := newGit(options)
	listener := listen(options)
	address := listener.Addr().String()

	_, clientKey, err := ed25519.GenerateKey(nil)
	Expect(err).NotTo(HaveOccurred())
	authorized, err := ssh.NewPublicKey(clientKey.Public())
	Expect(err).NotTo(HaveOccurred())
	private, err := ssh.MarshalPrivateKey(clientKey, "")
	Expect(err).NotTo(HaveOccurred())

	server := &sshd.Server{
		Handler: g.serveSSH,
		PublicKeyHandler: func(ctx sshd.Context, key sshd.PublicKey) bool {
			return ctx.User() == "git" && sshd.KeysEqual(key, authorized)
		},
		ConnCallback: func(_ sshd.Context, conn net.Conn) net.Conn {
			if g.down.Load() {
				return nil
			}
			return conn
		},
	}
	keys, err := hostKeys()
	Expect(err).NotTo(HaveOccurred())
	var known []byte
	for _, key := range keys {
		signer, err := ssh.NewSignerFromSigner(key)
		Expect(err).NotTo(HaveOccurred())
		server.AddHostKey(signer)
		known = append(known, knownhosts.Line([]string{address}, signer.PublicKey())+"\n"...)
	}
	go func() { _ = server.Serve(listener) }()
	choose(options).cleanup(func() {
		_ = listener.Close()
		_ = server.Close()
	})

	g.Spec.URL, g.Spec.AuthMethod = "ssh://git@"+address+"/state.git", api.AuthSSH
	g.Secret = map[string][]byte{"sshPrivateKey": pem.EncodeToMemory(private), "knownHosts": known}
	return g
}

func (g *Git) serveSSH(session sshd.Session) {
	words := session.Command()
	if len(words) != 2 || (words[0] != "git-upload-pack" && words[0] != "git-receive-pack") || words[1] != "/state.git" {
		_, _ = io.WriteString(session.Stderr(), "no such repository\n")
		_ = session.Exit(1)
		return
	}
	cmd := g.command(strings.TrimPrefix(words[0], "git-"), g.Dir)
	cmd.Stdout, cmd.Stderr = session, session.Stderr()
	// With a pipe, Run does not wait for the client to close its side.
	stdin, err := cmd.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(stdin, session)
			_ = stdin.Close()
		}()
		err = cmd.Run()
	}
	if err != nil {
		_ = session.Exit(1)
	}
}
