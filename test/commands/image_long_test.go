//go:build long

package commands_test

import (
	"cmp"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/test/shellimage"
)

// ownImages gives the spec an empty store of images, and keeps the programs that are installed.
func ownImages() {
	GinkgoHelper()
	usual, err := os.UserCacheDir()
	Expect(err).NotTo(HaveOccurred())
	installed, cache := filepath.Join(cmp.Or(os.Getenv("TROTH_CACHE_DIR"), filepath.Join(usual, "troth")), "programs"), GinkgoT().TempDir()
	Expect(os.MkdirAll(installed, 0o755)).To(Succeed())
	Expect(os.Symlink(installed, filepath.Join(cache, "programs"))).To(Succeed())
	GinkgoT().Setenv("TROTH_CACHE_DIR", cache)
}

var _ = Describe("building a pipeline's image", func() {
	const image = "troth.local/thing-my-steps:dev"
	var d draft
	script := func(text string) {
		d.write("my-steps/main.sh", "# No helm here.\necho "+text+" | tr a-z A-Z >/kratix/output/said\n")
	}
	BeforeEach(func() {
		needContainers()
		ownImages()
		d = newDraft(stepOf("say", "containers: [{name: say, image: '"+image+"'}]"))
		script("one")
	})

	It("packs a script with the programs that it names, again only once it has changed", func() {
		Expect(d.render()).To(And(HaveField("Out", HaveSuffix("ONE\n")), HaveField("Err", HavePrefix("Building "+image))))
		Expect(d.render()).To(And(HaveField("Out", HaveSuffix("ONE\n")), HaveField("Err", Not(ContainSubstring("Building")))))
		script("two")
		Expect(d.render().Out).To(HaveSuffix("TWO\n"))
	})

	It("follows a link to a folder, but not in a circle", func() {
		d.write("my-steps/main.sh", ". /pipeline/lib/say.sh\n")
		Expect(os.Symlink("../lib", d.path("my-steps/lib"))).To(Succeed())
		for _, text := range []string{"one", "two"} {
			d.write("lib/say.sh", "echo "+text+" >/kratix/output/said\n")
			Expect(d.render().Out).To(HaveSuffix(text + "\n"))
		}
		Expect(os.Symlink("../my-steps", d.path("lib/back"))).To(Succeed())
		Expect(d.render().Err).To(ContainSubstring("lib/back leads back"))
	})

	DescribeTable("follows a Go module outside the folder", func(file, content string) {
		d.write("my-steps/go.mod", "module example.com/steps\ngo 1.22\n")
		d.write(file, content)
		d.write("my-steps/main.go", `package main; import ("os"; "example.com/lib"); func main() { os.WriteFile("/kratix/output/said", []byte(lib.Text), 0o644) }`)
		d.write("lib/go.mod", "module example.com/lib\ngo 1.22\n")
		for _, text := range []string{"one", "two"} {
			d.write("lib/lib.go", `package lib; const Text = "`+text+`\n"`)
			Expect(d.render()).To(HaveField("Out", HaveSuffix(text+"\n")))
		}
	},
		Entry("that replaces another", "my-steps/go.mod", "module example.com/steps\ngo 1.22\nrequire example.com/lib v0.0.0\nreplace example.com/lib => ../lib\n"),
		Entry("of its workspace", "go.work", "go 1.22\nuse ./lib\nuse ./my-steps\n"),
	)

	It("replaces an image from an archive only when it is asked to", func() {
		shellimage.WriteArchiveAs(d.path("own.tar"), image)
		Expect(run("troth", "image", "load", d.path("own.tar"))).To(HaveField("Code", 0))
		Expect(d.render()).To(And(HaveField("Code", 0), HaveField("Out", BeEmpty())))
		Expect(run("troth", "image", "build", string(d)).Out).To(Equal("Loaded " + image + "\n"))
		Expect(d.render().Out).To(HaveSuffix("ONE\n"))
	})

	It("says why a folder cannot be built", func() {
		Expect(os.Rename(d.path("my-steps/main.sh"), d.path("my-steps/Dockerfile"))).To(Succeed())
		Expect(run("troth", "image", "build", string(d)).Err).To(ContainSubstring("neither Docker nor Podman works"))
		Expect(os.RemoveAll(d.path("my-steps"))).To(Succeed())
		Expect(run("troth", "image", "build", string(d)).Err).To(ContainSubstring("names no image that has a folder"))
	})

	Describe("with a Dockerfile", func() {
		// engines are stand-ins that note their arguments, and fail at the command that is given for each.
		engines := func(failing map[string]string) {
			for name, command := range failing {
				file := d.write("bin/"+name, "#!/bin/sh\necho "+name+` "$@" >>`+d.path("calls")+"\n"+
					`case $1 in "`+command+`") echo it broke >&2; exit 1;; save) cp `+d.path("saved.tar")+` "$3";; esac`+"\n")
				Expect(os.Chmod(file, 0o755)).To(Succeed())
			}
			GinkgoT().Setenv("PATH", d.path("bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))
			GinkgoT().Setenv("TROTH_RUNTIME", "")
		}
		BeforeEach(func() {
			d.write("my-steps/Dockerfile", "FROM scratch\n")
			shellimage.WriteArchive(d.path("saved.tar"))
		})

		It("has the first engine that works build it", func() {
			engines(map[string]string{"docker": "info", "podman": "none"})
			Expect(run("troth", "image", "build", string(d))).To(HaveField("Code", 0))
			Expect(os.ReadFile(d.path("calls"))).To(MatchRegexp(`^docker info\npodman info\npodman build --label dev.troth.source=\w{64} --tag %s %s\npodman save --output \S+ %[1]s\n$`, image, d.path("my-steps")))
			Expect(run("troth", "image", "list").Out).To(ContainSubstring(image))
		})

		It("shows the engine's complaint", func() {
			engines(map[string]string{"docker": "build", "podman": "info"})
			Expect(run("troth", "image", "build", string(d))).To(And(HaveField("Code", 1), HaveField("Err", And(ContainSubstring("it broke"), ContainSubstring("docker build failed")))))
		})

		It("uses this machine's programs if no engine works", func() {
			engines(map[string]string{"docker": "info", "podman": "info"})
			Expect(run("troth", "image", "build", string(d))).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring("with this machine's programs"))))
		})
	})
})
