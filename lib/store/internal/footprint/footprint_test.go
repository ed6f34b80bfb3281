package footprint_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store/internal/footprint"
)

func TestFootprint(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Footprints")
}

var _ = DescribeTable("what to list", func(dirs, files, exact, around string) {
	var index footprint.Index
	index.Add(strings.Fields(dirs), strings.Fields(files))
	show := func(dirs, files []string) string { return strings.Join(dirs, " ") + "|" + strings.Join(files, " ") }
	Expect(show(index.Exact())).To(Equal(exact))
	Expect(show(index.Around())).To(Equal(around))
},
	Entry("nested folders", "a/b a/b/c", "a/b/x", "a/b|", "a/b|"),
	Entry("names that share letters", "a/bc/d", "a/b/x", "a/bc/d|a/b/x", "a|"),
	Entry("two top-level folders", "dev/a prod/a/b", "", "dev/a prod/a/b|", "dev/a prod/a/b|"),
	Entry("a file at the root", "dev/a", "x", "dev/a|x", "dev/a|x"),
)
