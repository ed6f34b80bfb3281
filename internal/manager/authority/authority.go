// Package authority is the manager's CA: it issues the replicas' certificates, and replaces itself without a gap.
//
// A pod keeps the CA that it was started with, and replicas learn of a new one
// at different moments. So for a while the old CA stays trusted, and vouches for the new.
package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	day = 24 * time.Hour
	// Lifetime is a CA's. It is replaced when two thirds have passed.
	Lifetime = 3 * 365 * day
	// Overlap is how long a replaced CA stays trusted.
	Overlap = 7 * day
	// ServingLifetime is that of a replica's certificate.
	ServingLifetime = 2 * day
	// clockSkew lets a node whose clock is behind accept a new certificate.
	clockSkew = time.Hour
	// maxRetired keeps the chain short, however often the CA is replaced.
	maxRetired = 3

	// retiredKey holds two certificates for each replaced CA, newest first: its own, and the one that it made for its successor.
	retiredKey = "retired.crt"
)

// Authority is a CA, with those that it replaced lately. It never changes.
type Authority struct {
	signer  tls.Certificate
	retired []retired
}

type retired struct{ root, bridge *x509.Certificate }

// New makes a CA that has no past.
func New(now time.Time) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// Verifiers find an issuer by its name, so each CA has its own.
		Subject:   pkix.Name{CommonName: "troth-manager-ca", SerialNumber: rand.Text()},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(Lifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	root, err := sign(template, &key.PublicKey, tls.Certificate{Leaf: template, PrivateKey: key})
	return &Authority{signer: tls.Certificate{Leaf: root, PrivateKey: key}}, err
}

func sign(template *x509.Certificate, subject any, issuer tls.Certificate) (*x509.Certificate, error) {
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, subject, issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(signed)
}

// Read is the reverse of Data.
func Read(data map[string][]byte) (*Authority, error) {
	signer, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, err
	}
	a := &Authority{signer: signer}
	if len(data[retiredKey]) == 0 {
		return a, nil
	}
	earlier, err := certutil.ParseCertsPEM(data[retiredKey])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", retiredKey, err)
	}
	if len(earlier)%2 != 0 {
		return nil, fmt.Errorf("%s must hold pairs of certificates", retiredKey)
	}
	for pair := range slices.Chunk(earlier, 2) {
		a.retired = append(a.retired, retired{root: pair[0], bridge: pair[1]})
	}
	return a, nil
}

// Data is the content of the Secret that replicas share.
func (a *Authority) Data() (map[string][]byte, error) {
	key, err := keyutil.MarshalPrivateKeyToPEM(a.signer.PrivateKey)
	data := map[string][]byte{corev1.TLSCertKey: encode(a.signer.Leaf), corev1.TLSPrivateKeyKey: key}
	for _, old := range a.retired {
		data[retiredKey] = append(data[retiredKey], encode(old.root, old.bridge)...)
	}
	return data, err
}

func encode(certificates ...*x509.Certificate) []byte {
	// Writing to memory cannot fail.
	encoded, _ := certutil.EncodeCertificates(certificates...)
	return encoded
}

// Roots are what a client has to trust, as PEM, the present one first.
func (a *Authority) Roots() [][]byte {
	roots := [][]byte{encode(a.signer.Leaf)}
	for _, old := range a.retired {
		roots = append(roots, encode(old.root))
	}
	return roots
}

// Bundle is Roots as one file.
func (a *Authority) Bundle() []byte { return slices.Concat(a.Roots()...) }

// Due is when Renewed next gives something else.
func (a *Authority) Due() time.Time {
	due := a.replaceAt()
	for _, old := range a.retired {
		if old.bridge.NotAfter.Before(due) {
			due = old.bridge.NotAfter
		}
	}
	return due
}

func (a *Authority) replaceAt() time.Time {
	root := a.signer.Leaf
	return root.NotAfter.Add(-root.NotAfter.Sub(root.NotBefore) / 3)
}

// Renewed replaces the CA if its time has come, or if that is asked for, and forgets
// those whose overlap has ended. If nothing changes it gives a itself.
func (a *Authority) Renewed(now time.Time, replace bool) (*Authority, error) {
	if !replace && now.Before(a.Due()) {
		return a, nil
	}
	kept := slices.DeleteFunc(slices.Clone(a.retired), func(old retired) bool { return !now.Before(old.bridge.NotAfter) })
	if !replace && now.Before(a.replaceAt()) {
		return &Authority{signer: a.signer, retired: kept}, nil
	}
	next, err := New(now)
	if err != nil {
		return nil, err
	}
	template := *next.signer.Leaf
	template.SerialNumber, template.NotAfter, template.SignatureAlgorithm = nil, now.Add(Overlap), x509.UnknownSignatureAlgorithm
	bridge, err := sign(&template, template.PublicKey, a.signer)
	kept = slices.Insert(kept, 0, retired{root: a.signer.Leaf, bridge: bridge})
	next.retired = kept[:min(len(kept), maxRetired)]
	return next, err
}

// Issue makes a server's certificate for host names or IP addresses, which any of Roots verifies.
func (a *Authority) Issue(now time.Time, names ...string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "troth-manager"},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(ServingLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	leaf, err := sign(template, &key.PublicKey, a.signer)
	if err != nil {
		return nil, err
	}
	issued := &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
	for _, old := range a.retired {
		issued.Certificate = append(issued.Certificate, old.bridge.Raw)
	}
	return issued, nil
}
