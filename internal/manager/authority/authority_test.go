package authority_test

import (
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/internal/manager/authority"
)

func TestAuthority(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "authority")
}

// verify is what a client that trusts one CA's bundle makes of a server that has another.
func verify(trusted, serving *authority.Authority, at time.Time) error {
	GinkgoHelper()
	certificate, err := serving.Issue(at, "manager")
	Expect(err).NotTo(HaveOccurred())
	options := x509.VerifyOptions{DNSName: "manager", CurrentTime: at, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	Expect(options.Roots.AppendCertsFromPEM(trusted.Bundle())).To(BeTrue())
	for _, raw := range certificate.Certificate[1:] {
		bridge, err := x509.ParseCertificate(raw)
		Expect(err).NotTo(HaveOccurred())
		options.Intermediates.AddCert(bridge)
	}
	_, err = certificate.Leaf.Verify(options)
	return err
}

// renewed passes the result through its Secret, as another replica would get it.
func renewed(a *authority.Authority, at time.Time, replace bool) *authority.Authority {
	GinkgoHelper()
	next, err := a.Renewed(at, replace)
	Expect(err).NotTo(HaveOccurred())
	data, err := next.Data()
	Expect(err).NotTo(HaveOccurred())
	next, err = authority.Read(data)
	Expect(err).NotTo(HaveOccurred())
	return next
}

var _ = Describe("the CA", func() {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var first *authority.Authority
	BeforeEach(func() {
		var err error
		first, err = authority.New(start)
		Expect(err).NotTo(HaveOccurred())
	})

	It("replaces itself with a year to spare, and the old one counts for a week more", func() {
		due := first.Due()
		Expect(due).To(BeTemporally("~", start.AddDate(2, 0, 0), time.Hour))
		Expect(first.Renewed(due.Add(-time.Second), false)).To(BeIdenticalTo(first))

		second := renewed(first, due, false)
		Expect(second.Roots()).To(HaveLen(2))
		Expect(second.Due()).To(BeTemporally("~", due.Add(authority.Overlap), time.Second))
		for _, at := range []time.Time{due, second.Due().Add(-time.Second)} {
			Expect(verify(first, second, at)).To(Succeed(), "a pod from before")
			Expect(verify(second, first, at)).To(Succeed(), "a replica that has not heard")
		}

		after := second.Due().Add(time.Second)
		alone := renewed(second, after, false)
		Expect(alone.Roots()).To(Equal(second.Roots()[:1]))
		Expect(verify(second, alone, after)).To(Succeed())
		Expect(verify(first, alone, after)).NotTo(Succeed())
		Expect(verify(alone, first, after)).NotTo(Succeed())
	})

	It("is verified through each of its roots, however often it is replaced", func() {
		all := []*authority.Authority{first}
		for range 5 {
			all = append(all, renewed(all[len(all)-1], start, true))
		}
		Expect(all[5].Roots()).To(HaveLen(4))
		for _, earlier := range all[2:] {
			Expect(verify(earlier, all[5], start)).To(Succeed())
		}
		Expect(verify(all[1], all[5], start)).NotTo(Succeed())
	})

	It("recovers from having expired while no manager ran", func() {
		late := start.Add(2 * authority.Lifetime)
		next := renewed(first, late, false)
		Expect(verify(next, next, late)).To(Succeed())
	})
})
