package phrase_test

import (
	"os/exec"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/phrase"
)

func TestPhrase(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "phrase")
}

var _ = It("abridges only a list that is too long, and leaves the original as it is", func() {
	items := []string{"a", "b", "c"}
	Expect(phrase.Abridge(items, 1)).To(HaveExactElements("a", "and 2 more"))
	Expect(phrase.Abridge(items, 3)).To(HaveExactElements("a", "b", "c"))
})

var _ = DescribeTable("a word in a suggested command reaches the shell as it is", func(word string) {
	Expect(exec.Command("/bin/sh", "-c", "printf %s "+phrase.ShellWord(word)).Output()).To(BeEquivalentTo(word))
}, Entry(nil, ".sandbox"), Entry(nil, "a=b"), Entry(nil, "two  words"), Entry(nil, `it's $HOME*`))
