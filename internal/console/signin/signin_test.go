package signin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestSignIn(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "sign-in")
}

var _ = Describe("a jar", func() {
	var j *jar
	BeforeEach(func() {
		var err error
		j, err = newJar(nil, true)
		Expect(err).NotTo(HaveOccurred())
	})
	from := func(cookies []*http.Cookie) *http.Request {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		for _, cookie := range cookies {
			r.AddCookie(cookie)
		}
		return r
	}
	put := func(value string, held ...*http.Cookie) ([]*http.Cookie, error) {
		w := httptest.NewRecorder()
		err := j.put(w, from(held), sessionCookie, value, time.Now().Add(time.Hour))
		return w.Result().Cookies(), err
	}

	It("spreads a large value over cookies that a browser keeps, and drops those that a smaller one leaves", func() {
		large := strings.Repeat("secret", 1500)
		cookies, err := put(large)
		Expect(err).NotTo(HaveOccurred())
		Expect(cookies).To(And(HaveLen(4), HaveEach(And(HaveField("Name", HavePrefix("__Host-")), HaveField("Secure", true), HaveField("HttpOnly", true)))))
		Expect(len(cookies[0].String())).To(BeNumerically("<", 4096))
		var read string
		Expect(j.get(from(cookies), sessionCookie, &read)).To(BeTrue())
		Expect(read).To(Equal(large))
		Expect(put("small", cookies...)).To(HaveExactElements(HaveField("MaxAge", BeNumerically(">", 0)), HaveField("MaxAge", -1), HaveField("MaxAge", -1), HaveField("MaxAge", -1)))
		_, err = put(large + large)
		Expect(err).To(MatchError(ContainSubstring("fewer groups")))
	})

	It("reads nothing that has been changed, or was made for another purpose", func() {
		cookies, err := put("value")
		Expect(err).NotTo(HaveOccurred())
		var read string
		Expect(j.get(from([]*http.Cookie{{Name: j.nameOf(attemptCookie, 0), Value: cookies[0].Value}}), attemptCookie, &read)).To(BeFalse())
		cookies[0].Value = strings.ToLower(cookies[0].Value)
		Expect(j.get(from(cookies), sessionCookie, &read)).To(BeFalse())
		Expect(j.get(from(nil), sessionCookie, &read)).To(BeFalse())
	})
})

var _ = DescribeTable("the scopes that are asked for",
	func(asked, offered, wanted string) {
		Expect(scopes(strings.Fields(asked), strings.Fields(offered))).To(Equal(strings.Fields(wanted)))
	},
	Entry("are the usual ones that are on offer", "", "openid email phone offline_access", "openid email offline_access"),
	Entry("are those given, with openid once", "roles openid", "email", "openid roles"),
)

var _ = DescribeTable("the console's URL",
	func(address string, accepted bool) {
		Expect((&Config{URL: address, Issuer: "https://id.example.com", ClientID: "kubernetes"}).Check() == nil).To(Equal(accepted))
	},
	Entry(nil, "https://console.example.com/", true),
	Entry(nil, "http://[::1]:8484", true),
	Entry(nil, "http://console.example.com", false),
	Entry(nil, "https://example.com/console", false),
	Entry(nil, "https://user@example.com", false),
	Entry(nil, "console.example.com", false),
)
