package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/git"
	"github.com/troth-platform/troth/test/storeserver"
)

type server interface {
	Files() map[string][]byte
	Edit(map[string][]byte)
	SetDown(bool)
}

type client interface {
	store.Backend
	store.Reader
}

// subject is an empty store of some kind.
type subject struct {
	server
	secret map[string][]byte
	open   func(secret map[string][]byte) (client, error)
}

func gitSubject(g *storeserver.Git) subject {
	return subject{g, g.Secret, func(secret map[string][]byte) (client, error) { return git.Open(g.Spec, secret) }}
}

var _ = Describe("Git over HTTPS", func() {
	contract(func() subject { return gitSubject(storeserver.StartGit()) })
})

var _ = Describe("Git over SSH", func() {
	contract(func() subject { return gitSubject(storeserver.StartSSHGit()) })
})

var _ = Describe("A bucket", Ordered, ContinueOnFailure, func() {
	var minio *storeserver.Bucket
	BeforeAll(func() { minio = storeserver.StartBucket() })
	contract(func() subject {
		b := minio.Another()
		return subject{b, b.Secret, func(secret map[string][]byte) (client, error) { return bucket.Open(b.Spec, secret) }}
	})
})

// contract is what every kind of store must do.
func contract(start func() subject) {
	const poll = 50 * time.Millisecond
	var s subject
	open := func() client {
		GinkgoHelper()
		opened, err := s.open(s.secret)
		Expect(err).NotTo(HaveOccurred())
		return opened
	}
	running := func(poll time.Duration) *platform {
		p := newPlatform(open(), poll)
		p.start()
		return p
	}
	BeforeEach(func() { s = start() })

	It("writes nothing to check its rights, or to delete what is not there", func() {
		p := running(poll)
		Eventually(p.Health).Should(healthy)
		Expect(p.write("a", store.Change{Dirs: []string{"a"}, Absent: []string{"b/c"}}).Changed).To(BeFalse())
		Expect(s.Files()).To(BeEmpty())
	})

	It("writes, replaces and deletes an owner's files, and no others", func() {
		theirs := files("README", "theirs", "dev/a.txt", "theirs", "dev/ab/x", "theirs", "dev/index/a2", "theirs")
		s.Edit(theirs)
		with := func(ours map[string][]byte) OmegaMatcher {
			maps.Copy(ours, theirs)
			return Equal(ours)
		}
		p := running(time.Hour)

		change := folder("dev/a", "one", "1", "sub/two", "2", "empty", "", "ü n+i%20c?.yaml", "3")
		change.Markers = files("dev/index/a", "marker")
		first := p.write("a", change)
		Expect(first.Changed).To(BeTrue())
		Expect(s.Files()).To(with(change.Content()))

		second := p.write("a", folder("dev/a", "one", "2"))
		Expect(second.Revision).NotTo(BeElementOf("", first.Revision))
		Expect(s.Files()).To(with(files("dev/a/one", "2", "dev/index/a", "marker")))

		Expect(p.write("a", store.Change{Dirs: []string{"dev/a"}, Absent: []string{"dev/index/a"}}).Changed).To(BeTrue())
		Expect(s.Files()).To(Equal(theirs))
	})

	It("turns an owner's file into a folder, and back", func() {
		p := running(time.Hour)
		for _, name := range []string{"x", "x/y", "x"} {
			p.write("a", folder("a", name, "1"))
			Expect(s.Files()).To(Equal(files("a/"+name, "1")))
		}
	})

	It("changes nothing after a restart", func() {
		change := folder("a", "one", "1", "empty", "")
		change.Markers = files("index", "marker")
		first := running(time.Hour).write("a", change)
		Expect(running(time.Hour).write("a", change)).To(Equal(store.Outcome{Written: true, Revision: first.Revision}))
	})

	It("applies a batch in the order of Put, and fails a bad change alone", func() {
		s.Edit(files("z/old", "0"))
		p := newPlatform(open(), time.Hour)
		p.want("1", folder("x", "first", "1", "both", "1"))
		p.want("2", folder("x", "both", "2"))
		p.want("bad", store.Change{Files: files("y/.GIT/config", "")})
		p.want("3", folder("z"))
		p.want("4", store.Change{Files: files("z/old", "4")})
		p.start()
		p.written("4")
		Expect(s.Files()).To(Equal(files("x/both", "2", "z/old", "4")))
		Expect(p.outcome("bad")).To(failing("Git reserves"))
	})

	It("carries 10 MiB of incompressible content byte for byte", func(ctx context.Context) {
		content := make([]byte, 10<<20)
		_, _ = rand.Read(content)
		running(time.Hour).write("a", store.Change{Files: map[string][]byte{"large": content}})
		Expect(bytes.Equal(s.Files()["large"], content)).To(BeTrue())

		snapshot, err := open().Snapshot(ctx, "")
		Expect(err).NotTo(HaveOccurred())
		read, err := snapshot.Read(ctx, "large")
		Expect(err).NotTo(HaveOccurred())
		Expect(bytes.Equal(read, content)).To(BeTrue())
	})

	It("repairs just the owners that someone disturbed", func() {
		p := newPlatform(open(), poll)
		for _, owner := range []string{"edited", "deleted", "added", "intact"} {
			p.want(owner, folder("dev/"+owner, "file", "ours"))
		}
		p.want("marker", store.Change{Markers: files("marker", "ours")})
		p.want("absent", store.Change{Absent: []string{"prod/absent"}})
		p.start()
		p.written("absent")
		want := s.Files()
		want["dev/theirs"] = []byte("theirs")

		edits := files("dev/edited/file", "mine", "dev/added/sub/extra", "x", "marker", "x", "prod/absent", "x", "dev/theirs", "theirs")
		edits["dev/deleted/file"] = nil
		s.Edit(edits)
		Eventually(s.Files, "2m", poll).Should(Equal(want))
		Expect(p.loadsOf("intact")).To(Equal(1))
		Consistently(p.loadsOf).WithArguments("edited").Should(Equal(2))
	})

	It("gives a path back to the earlier of two owners, also if the later one undid it in the same write", func() {
		p := newPlatform(open(), poll)
		p.want("first", folder("shared", "file", "1"))
		p.want("second", folder("shared"))
		p.start()
		p.written("second")
		Consistently(s.Files).WithPolling(poll).Should(BeEmpty())
		p.forget("second")
		Eventually(s.Files, "2m", poll).Should(Equal(files("shared/file", "1")))
	})

	It("shows an outage while idle, with one text, and catches up unaided", func() {
		p := running(poll)
		p.write("a", folder("a", "file", "1"))
		s.SetDown(true)
		Eventually(p.Health).Should(failing("the server closed the connection"))

		p.want("b", folder("b", "file", "2"))
		Expect(p.outcome("b")).To(failing("the server closed the connection"))
		Consistently(p.Health, "1s").Should(HaveField("Err", MatchError(p.Health().Err.Error())))

		s.SetDown(false)
		p.written("b")
		Expect(p.Health()).To(healthy)
		Expect(s.Files()).To(Equal(files("a/file", "1", "b/file", "2")))
	})

	It("follows a model through a random history", func() {
		followModel(s, func() store.Backend { return open() })
	})

	It("takes a Secret as an editor saves it", func(ctx context.Context) {
		for key, value := range s.secret {
			s.secret[key] = fmt.Appendf(nil, "\ufeff%s\r\n", bytes.ReplaceAll(value, []byte("\n"), []byte("\r\n")))
		}
		Expect(open().Check(ctx)).To(Succeed())
	})

	It("gives snapshots of a folder", func(ctx context.Context) {
		reader := open()
		snapshot := func(dir string) store.Snapshot {
			GinkgoHelper()
			taken, err := reader.Snapshot(ctx, dir)
			Expect(err).NotTo(HaveOccurred())
			return taken
		}
		Expect(snapshot("dev").Files()).To(BeEmpty())

		s.Edit(files("dev/a", "1", "dev/sub/b", "2", "dev2/c", "3"))
		first := snapshot("dev")
		Expect(first.Files()).To(SatisfyAll(HaveLen(2), HaveKey("a"), HaveKey("sub/b")))
		Expect(snapshot("dev").Revision()).To(Equal(first.Revision()))
		Expect(snapshot("").Files()).To(SatisfyAll(HaveLen(3), HaveKey("dev2/c")))

		s.Edit(files("dev/a", "9"))
		second := snapshot("dev")
		Expect(second.Revision()).NotTo(Equal(first.Revision()))
		Expect(second.Files()["a"]).NotTo(Equal(first.Files()["a"]))
		Expect(second.Files()["sub/b"]).To(Equal(first.Files()["sub/b"]))
		Expect(second.Read(ctx, "a")).To(BeEquivalentTo("9"))
		Expect(first.Read(ctx, "sub/b")).To(BeEquivalentTo("2"))
		Expect(second.Read(ctx, "../dev2/c")).Error().To(MatchError(fs.ErrNotExist))

		s.SetDown(true)
		Expect(reader.Snapshot(ctx, "dev")).Error().To(HaveOccurred())
	})
}
