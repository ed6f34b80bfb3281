package store_test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
)

// FuzzValidatePath checks that a path which is accepted stays in its folder and out of .git, also where a backslash separates.
func FuzzValidatePath(f *testing.F) {
	for _, seed := range []string{"a/b.yaml", `a\..\b`, ".G\u200cit/config", "a/.gitx", "é/..a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if store.ValidatePath(name) != nil {
			return
		}
		g := NewWithT(t)
		g.Expect(name).To(And(Satisfy(fs.ValidPath), Satisfy(filepath.IsLocal), Equal(filepath.Clean(name))))
		g.Expect(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '/' || r == '\\' })).NotTo(ContainElement(BeElementOf("..", ".git")))
	})
}
