package dryrun

import (
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines"
)

func rendered(pairs ...string) output {
	files := map[string][]byte{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = []byte(pairs[i+1])
	}
	return output{"render": files}
}

func compared(live, proposed output) string {
	var text summary
	text.request(pipelines.Owner{Promise: "db", Namespace: "shop", Name: "orders"}, live, proposed, nil)
	return text.String()
}

// prose gives the lines that CommonMark puts outside fenced blocks, and fails if one is left open.
func prose(markdown string) (outside []string) {
	GinkgoHelper()
	var open int
	for line := range strings.FieldsFuncSeq(markdown, func(r rune) bool { return r == '\n' || r == '\r' }) {
		bare := strings.TrimSpace(line)
		rest := strings.TrimLeft(bare, "`")
		switch ticks := len(bare) - len(rest); {
		case open == 0 && ticks >= minimumFence:
			open = ticks
		case open == 0:
			outside = append(outside, line)
		case ticks >= open && rest == "":
			open = 0
		}
	}
	Expect(open).To(BeZero())
	return outside
}

var _ = It("shows added and removed files whole, and modified ones as a diff", func() {
	live := rendered("same.txt", "a\n", "old.txt", "gone\n", "size.yaml", "name: a\nsize: 1\n")
	live["dropped"] = map[string][]byte{"blob": {0xff}}
	Expect(compared(live, rendered("same.txt", "a\n", "new.txt", "here", "size.yaml", "name: a\nsize: 2"))).To(Equal(strings.ReplaceAll(`# Kratix Dry Run Summary

## Request 'shop/orders' of Promise 'db'

### Pipeline 'dropped'

**0 added · 0 modified · 1 removed**

#### Removed: 'blob'

Not shown: it is not UTF-8 text.

### Pipeline 'render'

**1 added · 1 modified · 1 removed**

#### Added: 'new.txt'

'''text
here
'''

#### Removed: 'old.txt'

'''text
gone
'''

#### Modified: 'size.yaml'

'''diff
--- live
+++ proposed
@@ -1,2 +1,2 @@
 name: a
-size: 1
+size: 2
\ No newline at end of file
'''
`, "'", "`")))
})

const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2, user: hunter-admin}\n"

var _ = DescribeTable("keeping a Secret's values out",
	func(content, shown string) {
		for _, name := range []string{"login.yaml", "login.txt"} {
			holding, plain := rendered(name, content), rendered(name, "")
			for _, text := range []string{compared(nil, holding), compared(holding, nil), compared(plain, holding), compared(holding, plain)} {
				Expect(text).To(And(ContainSubstring(shown), Not(ContainSubstring("hunter"))))
			}
		}
	},
	Entry("alone", secret, "password: (redacted)"),
	Entry("with a BOM, CRLF and a comment", "\ufeff# was hunter1\r\n"+strings.ReplaceAll(secret, "\n", "\r\n"), "password: (redacted)"),
	Entry("after another document", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {size: big}}\n---\n"+secret, "size: big"),
	Entry("as JSON", `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},"data":{"key":"hunter2"}}`, "key: (redacted)"),
	Entry("in a list", "{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}, data: {key: hunter2}}]}", "key: (redacted)"),
	Entry("wrapped in an object", "{apiVersion: a/v1, kind: Object, metadata: {name: a}, spec: {manifest: {kind: Secret, data: {key: hunter2}}}}", "key: (redacted)"),
	Entry("as text in an object", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {file: %q}}", secret), "file: (redacted)"),
	Entry("with its kind behind an alias", "{apiVersion: v1, metadata: {name: &k Secret}, kind: *k, data: {key: hunter2}}", "key: (redacted)"),
	Entry("in a template", secret+"{{ end }}\n", "may hold the values of a Secret"),
	Entry("in a kustomization", "secretGenerator:\n- literals: [password=hunter2]\n", "may hold the values of a Secret"),
)

var _ = It("does not show a file that a kustomization makes a Secret of", func() {
	proposed := rendered("kustomization.yaml", "secretGenerator: [{name: a, envs: [db.env]}]", "db.env", "password=hunter2", "app.env", "size=big")
	Expect(compared(nil, proposed)).To(And(ContainSubstring("size=big"), Not(ContainSubstring("hunter2"))))
})

var _ = It("says which of a Secret's values would change", func() {
	text := compared(rendered("a.yaml", secret), rendered("a.yaml", strings.Replace(secret, "hunter2", "hunter3", 1)))
	Expect(text).To(And(ContainSubstring("-  password: (redacted)\n+  password: (redacted, changed)\n   user: (redacted)\n"), Not(ContainSubstring("hunter"))))
})

var _ = It("keeps any content inside its fence, and any path on its line", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	noise := func() string {
		pieces := []string{"`", "```", "\n", "\r", " ", "~~~", "# loose"}
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	for range 300 {
		var parent summary
		parent.fold("child.md", compared(rendered("a", noise(), "b"+noise(), noise()), rendered("a", noise(), "c"+noise(), noise())))
		Expect(prose(parent.String())).To(HaveEach(MatchRegexp("^(# Kratix Dry Run Summary|##+ [A-Z].*`|\\*\\*\\d.*removed\\*\\*)$")))
	}
})

var _ = DescribeTable("a code span",
	func(text, want string) { Expect(code(text)).To(Equal(want)) },
	Entry("of plain text", "a/b.yaml", "`a/b.yaml`"),
	Entry("of backticks", "`a``", "``` `a`` ```"),
	Entry("of several lines", "a\nb", "`\"a\\nb\"`"),
)

var _ = It("keeps to its limits, and still counts every file", func() {
	var pairs []string
	for i := range 20 {
		pairs = append(pairs, fmt.Sprint(i), strings.Repeat("é", maxShownBytes))
	}
	text := compared(nil, rendered(pairs...))
	Expect(len(text)).To(BeNumerically("<=", maxSummaryBytes))
	Expect(prose(text)).To(ContainElements("**20 added · 0 modified · 0 removed**", "Only the first 64 KiB are shown.", "Files not shown, since a summary stops at 512 KiB: 13."))

	var parent summary
	parent.fold("first.md", text)
	parent.fold("second.md", text)
	Expect(prose(parent.String())).To(ContainElement("One component is not shown here; see `second.md`."))

	Expect(compared(rendered("a", ""), rendered("a", strings.Repeat("\n", 10_001)))).To(ContainSubstring("Not compared"))
	Expect(compared(nil, rendered("a", strings.Repeat("a", 1<<20+1)))).To(ContainSubstring("larger than 1 MiB"))
})
