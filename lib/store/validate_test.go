package store_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
)

var _ = Describe("ValidatePath", func() {
	DescribeTable("accepts", func(path string) { Expect(store.ValidatePath(path)).To(Succeed()) },
		EntryDescription("%q"),
		Entry(nil, "a"), Entry(nil, ".troth/ab/abc"), Entry(nil, ".github/.gitignore"), Entry(nil, "a..b/...c"),
		Entry(nil, "repo.git/ü ñ.yaml"), Entry(nil, `a\b`),
	)

	DescribeTable("refuses", func(path, text string) { Expect(store.ValidatePath(path)).To(MatchError(ContainSubstring(text))) },
		EntryDescription("%.30q, saying %q"),
		Entry(nil, "", "is empty"),
		Entry(nil, "/etc/passwd", "absolute"),
		Entry(nil, "a//b", "empty segment"),
		Entry(nil, "a/", "empty segment"),
		Entry(nil, "./a", `holds "."`),
		Entry(nil, "a/../b", `holds ".."`),
		Entry(nil, `a\..\b`, `holds ".."`),
		Entry(nil, "a/.GiT/config", "Git reserves"),
		Entry(nil, ".git. /config", "Git reserves"),
		Entry(nil, "GIT~1/config", "Git reserves"),
		Entry(nil, ".g\u200cit/config", "Git reserves"),
		Entry(nil, "a/.gitmodules", "Git reserves"),
		Entry(nil, "a\nb", "control character"),
		Entry(nil, "a\xffb", "not UTF-8"),
		Entry(nil, strings.Repeat("a", 256), "more than 255"),
		Entry(nil, strings.Repeat("a/", 512)+"a", "limit is 1024"),
	)
})
