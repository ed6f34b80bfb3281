package console

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestConsole(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "console")
}

var _ = DescribeTable("the page to come back to",
	func(next, path string) { Expect(localPath(next)).To(Equal(path)) },
	Entry("is one of the console's", "/requests?q=a%20b", "/requests?q=a%20b"),
	Entry("is no other site's", "https://example.com/", "/"),
	Entry("has no host", "//example.com", "/"),
	Entry("has no backslash, which a browser reads as a slash", `/\example.com`, "/"),
	Entry("has no tab, which a browser drops", "/\t/example.com", "/"),
	Entry("fits a cookie", "/"+strings.Repeat("a", 2000), "/"),
	Entry("is the catalog by default", "", "/"),
)

var _ = DescribeTable("a store's address",
	func(address, shown string) { Expect(withoutLogin(address)).To(Equal(shown)) },
	Entry(nil, "https://example.com/state.git", "https://example.com/state.git"),
	Entry(nil, "https://user:token@example.com/state.git", "https://example.com/state.git"),
	Entry(nil, "https://user:to/k@en%zz@example.com/state.git", "https://example.com/state.git"),
	Entry(nil, "git@example.com:state.git", "example.com:state.git"),
)

var _ = It("keeps the end of a long log, as valid text with no colours", func() {
	log := &containerLog{}
	fmt.Fprint(log, "start", strings.Repeat("é", logTailBytes/2))
	fmt.Fprint(log, "\x1b[1;31mfinish\x1b[0m")
	Expect(log.Cut).To(BeTrue())
	Expect(log.Text()).To(And(HavePrefix("\uFFFDé"), HaveSuffix("éfinish")))
})

var _ = It("counts event streams for each user, and frees what is closed", func() {
	var open streams
	var closers []func()
	for range maxStreamsEach {
		closed, ok := open.open("red")
		Expect(ok).To(BeTrue())
		closers = append(closers, closed)
	}
	admits := func(user string) bool {
		_, ok := open.open(user)
		return ok
	}
	Expect(admits("red")).To(BeFalse())
	Expect(admits("blue")).To(BeTrue())
	closers[0]()
	Expect(admits("red")).To(BeTrue())
})
