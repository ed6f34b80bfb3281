package fresh

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestFresh(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Fresh folders")
}

var _ = Describe("a folder", func() {
	var dir, outside string
	shell := func(script string) {
		GinkgoHelper()
		command := exec.Command("sh", "-ec", script)
		command.Dir, command.Env = dir, append(os.Environ(), "OUTSIDE="+outside)
		output, err := command.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
	describe := func(root string) map[string]string {
		GinkgoHelper()
		all := map[string]string{}
		Expect(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			if all[path], _ = os.Readlink(path); info.Mode().IsRegular() {
				content, _ := os.ReadFile(path)
				all[path] = fmt.Sprint(string(content), info.ModTime())
			}
			all[path] += info.Mode().String()
			return nil
		})).To(Succeed())
		return all
	}
	record := func(mounts Mounts) *Folder {
		GinkgoHelper()
		folder, err := AsItIs(dir, mounts)
		Expect(err).NotTo(HaveOccurred())
		return folder
	}
	BeforeEach(func() {
		var err error
		dir, err = filepath.EvalSymlinks(GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		outside = GinkgoT().TempDir()
		shell("mkdir -p sub/deep; echo one >sub/deep/file; : >empty; echo two >tool; chmod 755 tool; ln -s tool link; echo mine >$OUTSIDE/file; touch -t 202001010000 tool")
	})

	DescribeTable("is put back after each of two runs", func(script string) {
		before, others, folder := describe(dir), describe(outside), record(nil)
		for range 2 {
			shell(script)
			Expect(describe(dir)).NotTo(Equal(before))
			Expect(folder.Restore()).To(Succeed())
			Expect(describe(dir)).To(Equal(before))
			Expect(describe(outside)).To(Equal(others))
		}
	},
		Entry(nil, "mkdir -p a/b sub/.c; touch a/b/c; mkfifo sub/pipe; chmod 555 a/b a"),
		Entry(nil, "echo eno >sub/deep/file; echo more >>empty"),
		Entry(nil, "rm -r sub link empty"),
		Entry(nil, "chmod 600 tool; chmod 500 sub ."),
		Entry(nil, "rm -r sub tool link; mkdir tool; touch sub link"),
		Entry(nil, "rm -r sub tool; ln -s $OUTSIDE sub; ln -s $OUTSIDE/file tool; ln -s $OUTSIDE new"),
	)

	It("is emptied but for what is mounted in it", func() {
		Expect(Empty(dir, Mounts{filepath.Join(dir, "sub/deep"): true}).Restore()).To(Succeed())
		Expect(describe(dir)).To(And(HaveLen(4), HaveKey(filepath.Join(dir, "sub/deep/file"))))
	})

	It("says so when a file that is too large to copy has changed", func() {
		Expect(os.WriteFile(filepath.Join(dir, "large"), make([]byte, maxCopyBytes+1), 0o600)).To(Succeed())
		folder := record(nil)
		Expect(folder.Restore()).To(Succeed())
		shell("echo >>large")
		Expect(folder.Restore()).To(MatchError(ContainSubstring("large was changed")))
	})

	It("is put back only at its top level if it holds too much", func() {
		for i := range maxEntries {
			Expect(os.WriteFile(filepath.Join(dir, "sub", strconv.Itoa(i)), nil, 0o600)).To(Succeed())
		}
		folder := record(nil)
		shell("touch new sub/new")
		Expect(folder.Restore()).To(Succeed())
		Expect(filepath.Join(dir, "new")).NotTo(BeAnExistingFile())
		Expect(filepath.Join(dir, "sub/new")).To(BeAnExistingFile())
	})
})

var _ = DescribeTable("the mount in which a path lies",
	func(path, want string) { Expect(Mounts{"/": true, "/data": true}.PointOf(path)).To(Equal(want)) },
	Entry(nil, "/", "/"), Entry(nil, "/database", "/"), Entry(nil, "/data", "/data"), Entry(nil, "/data/home", "/data"), Entry(nil, ".", "."),
)
