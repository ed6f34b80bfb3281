package git

import (
	cryptorand "crypto/rand"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/test/storeserver"
)

func noise(length int) []byte {
	content := make([]byte, length)
	_, _ = cryptorand.Read(content)
	return content
}

func within(dir string, files map[string][]byte) map[string][]byte {
	inside := map[string][]byte{}
	for path, content := range files {
		if name, found := strings.CutPrefix(path, dir+"/"); found {
			inside[name] = content
		}
	}
	return inside
}

var _ = Describe("reading one folder", func() {
	const ours = "fleet/7"
	fleet := func(server *storeserver.Git) map[string][]byte {
		files := map[string][]byte{}
		for i := range 500 {
			files[fmt.Sprintf("fleet/%d/%d", i%50, i)] = noise(2000)
		}
		server.Edit(files)
		return files
	}

	It("fetches its share at first, then what is new, and no flood of others'", func() {
		server := storeserver.StartGit()
		files, s := fleet(server), opened(server)
		Expect(readFolder(s, ours)).To(Equal(within(ours, files)))
		Expect(server.Traffic().Bytes).To(BeNumerically("<", 30_000))
		Expect(s.checkout.root.find("fleet").entries).To(HaveLen(1))

		server.Edit(map[string][]byte{ours + "/7": noise(2000)})
		Expect(readFolder(s, ours)).To(Equal(within(ours, server.Files())))
		Expect(server.Traffic()).To(And(HaveField("Requests", int64(2)), HaveField("Bytes", BeNumerically("<", 6000))))

		server.Edit(map[string][]byte{"fleet/8/flood": make([]byte, maxGlanceBytes), ours + "/57": noise(2000)})
		Expect(readFolder(s, ours)).To(Equal(within(ours, server.Files())))
		Expect(server.Traffic()).To(And(HaveField("Requests", BeNumerically(">", 2)), HaveField("Bytes", BeNumerically("<", 18_000))))
	})

	DescribeTable("gives the whole folder", func(start func(...storeserver.Option) *storeserver.Git, setting ...string) {
		server := start()
		if len(setting) > 0 {
			server.Run("config", setting[0], setting[1])
		}
		files, s := fleet(server), opened(server)
		Expect(readFolder(s, ours)).To(Equal(within(ours, files)))
		write(s, file(ours+"/new", "1"))
		Expect(readFolder(s, ours)).To(HaveLen(11))
		Expect(readFolder(s, "fleet/8")).To(Equal(within("fleet/8", files)))
	},
		Entry("over SSH", storeserver.StartSSHGit),
		Entry("from a server with no filters", storeserver.StartGit, "uploadpack.allowFilter", "false"),
		Entry("from one that bans them all", storeserver.StartGit, "uploadpackfilter.allow", "false"),
		Entry("from one that allows no depth", storeserver.StartGit, "uploadpackfilter.tree.maxDepth", "0"),
		Entry("from one that gives only tips", storeserver.StartGit, "uploadpack.allowAnySHA1InWant", "false"),
	)

	It("does not take the little that it knows of a folder above for a copy of that folder", func() {
		server := storeserver.StartGit()
		server.Edit(map[string][]byte{ours + "/a": []byte("1"), "fleet/8/b": []byte("2")})
		s := opened(server)
		Expect(readFolder(s, ours)).To(HaveLen(1))
		server.Edit(map[string][]byte{ours + "/copy/7/a": []byte("1"), ours + "/copy/8/b": []byte("2")})
		Expect(readFolder(s, ours)).To(Equal(within(ours, server.Files())))
	})
})

// The few contents make files and folders that the server knows us to have, and the names sort differently as folders.
var _ = It("keeps a writer and a reader of one folder true through a random history", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 1))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	server := storeserver.StartGit()
	writer, reader := opened(server), opened(server)
	wide := store.Change{Files: map[string][]byte{}}
	for i := range 2 * minDeltaEntries {
		wide.Files[fmt.Sprintf("top/%c/%d", 'a'+i%2, i/2)] = []byte("0")
	}
	write(writer, wide)
	want := maps.Clone(wide.Files)

	for range 20 {
		var changes []store.Change
		for range 1 + random.IntN(3) {
			dir := pick("top/a/", "top/b/", "top/a/deep/") + pick("x", "x-y", "x.y", "x0")
			change := store.Change{Dirs: []string{dir}, Absent: []string{dir}}
			maps.DeleteFunc(want, func(path string, _ []byte) bool { return path == dir || strings.HasPrefix(path, dir+"/") })
			if name := pick("", "/f", "/g/h", "none"); name != "none" {
				change.Files = map[string][]byte{dir + name: []byte(pick("1", "2"))}
				maps.Copy(want, change.Files)
			}
			changes = append(changes, change)
		}
		Expect(write(writer, changes...).Results).To(HaveEach(HaveField("Err", BeNil())))
		if random.IntN(5) == 0 && server.Commits() > 1 {
			server.Run("update-ref", "refs/heads/main", "main~")
			want = server.Files()
		}
		Expect(server.Files()).To(Equal(want))
		if random.IntN(3) > 0 {
			Expect(readFolder(reader, "top/a")).To(Equal(within("top/a", want)))
		}
	}
	Expect(server.Run("fsck", "--strict", "--no-dangling")).To(BeEmpty())
})
