package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	credentialLifetime = 10 * 365 * 24 * time.Hour
	gitUser            = "troth"
)

// The files in a server's folder under pki.
const (
	caCert       = "ca.crt"
	serverCert   = "server.crt"
	serverKey    = "server.key"
	clientCert   = "client.crt"
	clientKey    = "client.key"
	tokenKey     = "tokens.key"
	passwordFile = "password"
)

// ensureCredentials gives each server an authority of its own, so that nothing
// which one accepts is good for another. It keeps those that exist.
func (f folder) ensureCredentials() error {
	for _, name := range append([]string{etcdName, gitName}, clusters...) {
		// The authority's certificate is written last, and so marks a complete set.
		if _, err := os.Stat(f.pki(name, caCert)); !errors.Is(err, fs.ErrNotExist) {
			if err != nil {
				return err
			}
			continue
		}
		if err := f.issueCredentials(name); err != nil {
			return err
		}
	}
	return nil
}

func (f folder) issueCredentials(name string) error {
	if err := os.MkdirAll(filepath.Dir(f.pki(name, caCert)), 0o700); err != nil {
		return err
	}
	authority, err := newKeyPair(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "troth-sandbox-" + name + "-ca"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return err
	}
	server, err := newKeyPair(authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		IPAddresses: []net.IP{net.ParseIP(loopback)}, DNSNames: []string{"localhost"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return err
	}
	files := map[string][]byte{serverCert: server.certPEM, serverKey: server.keyPEM}

	if name == gitName {
		files[passwordFile] = []byte(rand.Text())
	} else {
		admin, err := newKeyPair(authority, &x509.Certificate{
			Subject:  pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		})
		if err != nil {
			return err
		}
		files[clientCert], files[clientKey] = admin.certPEM, admin.keyPEM
	}
	if name != gitName && name != etcdName {
		if files[tokenKey], err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
			return err
		}
	}
	for file, data := range files {
		if err := writeFile(f.pki(name, file), data); err != nil {
			return err
		}
	}
	return writeFile(f.pki(name, caCert), authority.certPEM)
}

type keyPair struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// newKeyPair makes a certificate that signs itself if signer is nil.
func newKeyPair(signer *keyPair, template *x509.Certificate) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// A laptop's clock may be set back.
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(credentialLifetime)
	if signer == nil {
		signer = &keyPair{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.cert, key.Public(), signer.key)
	if err != nil {
		return nil, err
	}
	pair := &keyPair{key: key}
	if pair.cert, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	if pair.certPEM, err = cert.EncodeCertificates(pair.cert); err != nil {
		return nil, err
	}
	pair.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}

// kubeconfigFor is self-contained. It is the administrator's if token is empty.
func (f folder) kubeconfigFor(s *state, cluster, token string) (*clientcmdapi.Config, error) {
	user := &clientcmdapi.AuthInfo{Token: token}
	if token == "" {
		user.ClientCertificate, user.ClientKey = f.pki(cluster, clientCert), f.pki(cluster, clientKey)
	}
	name := "troth-" + cluster
	config := &clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: s.url(cluster), CertificateAuthority: f.pki(cluster, caCert)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
	return config, clientcmdapi.FlattenConfig(config)
}

func (f folder) writeKubeconfig(path string, s *state, cluster, token string) error {
	config, err := f.kubeconfigFor(s, cluster, token)
	if err != nil {
		return err
	}
	data, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return writeFile(path, data)
}
