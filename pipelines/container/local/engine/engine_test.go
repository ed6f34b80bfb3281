package engine_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/troth-platform/troth/lib/programs"
	"github.com/troth-platform/troth/pipelines/container/local/engine"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/test/shellimage"
)

func TestEngine(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Engine")
}

var (
	image *images.Image
	// bin is all of PATH, so that no test reaches a real Docker or Podman.
	bin, hostPath, bwrap string
)

var _ = BeforeSuite(func(ctx context.Context) {
	store, err := images.Open(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	image, err = store.Get(ctx, images.Request{Name: shellimage.Load(store)})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(image.Release)
	bwrap, err = programs.Find(ctx, programs.Bubblewrap, os.Stderr)
	Expect(err).NotTo(HaveOccurred())
	hostPath = os.Getenv("PATH")
})

var _ = BeforeEach(func() {
	bin = GinkgoT().TempDir()
	GinkgoT().Setenv("PATH", bin)
	GinkgoT().Setenv("TROTH_CACHE_DIR", GinkgoT().TempDir())
	GinkgoT().Setenv("TROTH_RUNTIME", "")
})

func install(program, script string) {
	header := fmt.Sprintf("#!/bin/sh\nPATH='%s'\ncd '%s'\n", hostPath, bin)
	Expect(os.WriteFile(filepath.Join(bin, program), []byte(header+script), 0o755)).To(Succeed())
}

func recorded(name string) string {
	content, _ := os.ReadFile(filepath.Join(bin, name))
	return string(content)
}

func find() engine.Engine {
	GinkgoHelper()
	found, err := engine.Find(context.Background(), io.Discard)
	Expect(err).NotTo(HaveOccurred())
	return found
}

func newContainer(script string) (*engine.Container, *gbytes.Buffer) {
	log := gbytes.NewBuffer()
	return &engine.Container{
		Image: image, Command: []string{"sh", "-ec", script}, WorkingDir: "/", User: "65532", Hostname: "pod",
		Scratch: GinkgoT().TempDir(), Log: log, Started: func() {},
	}, log
}

// fakeDocker records its calls. Its containers run the file `behaviour`.
const fakeDocker = `echo "$*" >>calls
case $1 in
image) test -e loaded ;;
load) cp "$3" loaded ;;
create)
	for arg; do case $arg in --env-file=*) cp "${arg#*=}" env-file ;; esac; done
	printf %s "$LINES_OF_KEY" >inherited
	test ! -e refuse || { echo "no space left" >&2; exit 125; } ;;
start) . ./behaviour ;;
cp) tar -xpf - -C volume ;;
esac`

var _ = Describe("bubblewrap", func() {
	It("gives each container its own copy of the image where there is no overlay", func(ctx context.Context) {
		install("bwrap", `case "$*" in --version) echo bubblewrap 0.6.1; exit ;; *overlay*) exit 1 ;; esac; exec '`+bwrap+`' "$@"`)
		old := find()
		for range 2 {
			container, _ := newContainer("rm /bin/sed; exit 7")
			Expect(old.Run(ctx, container)).To(Equal(7))
			Expect(filepath.Join(container.Scratch, "rootfs/bin/sh")).To(BeARegularFile())
		}
	})

	It("refuses a user that the image lacks, and a NUL in an option", func(ctx context.Context) {
		Expect(os.Symlink(bwrap, filepath.Join(bin, "bwrap"))).To(Succeed())
		container, _ := newContainer("true")
		container.User = "stranger"
		Expect(find().Run(ctx, container)).Error().To(MatchError(ContainSubstring(`do not define its user "stranger"`)))
		container, _ = newContainer("true")
		container.Env = map[string]string{"A": "a\x00b"}
		Expect(find().Run(ctx, container)).Error().To(MatchError(ContainSubstring("NUL")))
	})
})

var _ = It("passes over runtimes that do not work, and says why if none does", func(ctx context.Context) {
	install("bwrap", `test "$1" = --version && echo bubblewrap 0.11.0 || { echo "uid map: Permission denied" >&2; exit 1; }`)
	install("docker", "echo the daemon is down >&2; exit 1")
	Expect(engine.Find(ctx, io.Discard)).Error().To(MatchError(HaveSuffix(
		"bubblewrap: uid map: Permission denied; allow unprivileged user namespaces\ndocker: the daemon is down\npodman: it is not on PATH")))
	install("podman", fakeDocker)
	find()
	Expect(recorded("calls")).To(Equal("info\n"))
	GinkgoT().Setenv("TROTH_RUNTIME", "runc")
	Expect(engine.Find(ctx, io.Discard)).Error().To(MatchError(ContainSubstring("set it to one of")))
})

var _ = Describe("Docker, played by a script", func() {
	BeforeEach(func() { install("docker", fakeDocker) })

	It("loads the image once, and creates, runs and removes each container", func(ctx context.Context) {
		install("behaviour", "echo out; echo err >&2; exit 3")
		container, log := newContainer("true")
		container.ReadOnlyRoot = true
		container.Env = map[string]string{"PASSWORD": "sesame", "LINES_OF_KEY": "sesame\nseed"}
		container.Mounts = []engine.Mount{{Source: "/a,b", Target: "/in", ReadOnly: true}}
		for range 2 {
			Expect(find().Run(ctx, container)).To(Equal(3))
		}
		Expect(string(log.Contents())).To(Equal("out\nerr\nout\nerr\n"))
		calls := recorded("calls")
		Expect(strings.Count(calls, "load --input")).To(Equal(1))
		Expect(calls).To(MatchRegexp(`create --name=troth-\w+ --pull=never --network=host .* --entrypoint=sh --user=65532 --read-only ` +
			`--mount=type=bind,"source=/a,b",target=/in,readonly --env=LINES_OF_KEY troth.local/image:\w{64} -ec true\n` +
			`start --attach troth-\w+\nrm --force --volumes troth-\w+\n$`))
		Expect(calls).NotTo(ContainSubstring("sesame"))
		Expect(recorded("env-file")).To(Equal("PASSWORD=sesame\n"))
		Expect(recorded("inherited")).To(Equal("sesame\nseed"))
	})

	It("tells a container that cannot be created from one that fails", func(ctx context.Context) {
		container, _ := newContainer("true")
		install("refuse", "")
		Expect(find().Run(ctx, container)).Error().To(MatchError("docker cannot create it: no space left"))
		container.Env = map[string]string{"DOCKER_CONFIG": "two\nlines"}
		Expect(find().Run(ctx, container)).Error().To(MatchError(ContainSubstring("DOCKER_CONFIG must be one line")))
	})

	It("removes a container that is stopped", func() {
		install("behaviour", "echo started; exec sleep 600")
		container, log := newContainer("true")
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		docker, ended := find(), make(chan error)
		go func() {
			_, err := docker.Run(ctx, container)
			ended <- err
		}()
		Eventually(log).Should(gbytes.Say("started"))
		stop()
		Eventually(ended).Should(Receive(MatchError(context.Canceled)))
		Expect(recorded("calls")).To(ContainSubstring("rm --force"))
	})

	It("opens up the folders that another user made", func(ctx context.Context) {
		if os.Getuid() != 0 {
			Skip("only root can make another user's folder")
		}
		install("behaviour", "mkdir -p volume/theirs; chown 65532 volume/theirs")
		container, _ := newContainer("true")
		container.Mounts = []engine.Mount{{Source: filepath.Join(bin, "volume"), Target: "/out"}}
		Expect(find().Run(ctx, container)).To(BeZero())
		Expect(os.Stat(filepath.Join(bin, "volume/theirs"))).To(HaveField("Mode()", os.ModeDir|0o777))
	})
})
