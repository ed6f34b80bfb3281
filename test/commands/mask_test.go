package commands_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/filediff"
)

var _ = Describe("a diff's mask", func() {
	login := func(kind string) string {
		return "---\napiVersion: v1\nkind: " + kind + "\nmetadata: {name: login}\nstringData: {password: hunter2}\n"
	}
	DescribeTable("covers all that the platform seals", func(content string, want OmegaMatcher) {
		files := map[string][]byte{"login.yaml": []byte(content)}
		for _, change := range append(filediff.Between(nil, files), filediff.Between(files, nil)...) {
			texts := change.Masked()
			Expect(texts.Before + texts.After + texts.Withheld).To(And(want, Not(ContainSubstring("hunter2"))))
		}
	},
		Entry("a Secret", login("Secret"), ContainSubstring("password: (redacted)")),
		Entry("one in lower case", login("secret"), HavePrefix("Not shown")),
		Entry("that, beside one that is masked", login("Secret")+login("secret"), HavePrefix("Not shown")),
		Entry("one with a space", login(`"Secret "`), HavePrefix("Not shown")),
		Entry("one that runs into the next object", login("Secret")+"kind: ConfigMap\n", HavePrefix("Not shown")),
	)
})
