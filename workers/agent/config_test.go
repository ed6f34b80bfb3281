package agent

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("the configuration", func() {
	const git = "destination: w\ngit: {url: 'https://git.example.com/state'}\n"

	It("gets the defaults that the API server would give", func() {
		config, err := parseConfig([]byte("\ufeff# worker\r\npath: w\r\n" + git))
		Expect(err).NotTo(HaveOccurred())
		Expect(config.Git).To(And(HaveField("Branch", "main"), HaveField("AuthMethod", "basicAuth")))
		Expect(config.PollInterval.Duration).To(Equal(30 * time.Second))
	})

	DescribeTable("gives the root",
		func(storePath, path, want string) {
			config, err := parseConfig([]byte("destination: w\npath: " + path + "\nbucket: {bucketName: b, endpoint: e, path: " + storePath + "}"))
			Expect(err).NotTo(HaveOccurred())
			Expect(config.root()).To(Equal(want))
		},
		Entry(nil, `""`, ".", ""),
		Entry(nil, "/fleet/", "./w/", "fleet/w"),
	)

	DescribeTable("is refused",
		func(content, message string) {
			_, err := parseConfig([]byte(content))
			Expect(err).To(MatchError(ContainSubstring(message)))
		},
		Entry(nil, "", "destination"),
		Entry(nil, git, "path is missing"),
		Entry(nil, git+"path: a\npath: b", `"path" already set`),
		Entry(nil, git+"path: a\npollinterval: 1s", `unknown field "pollinterval"`),
		Entry(nil, git+"path: a\npollInterval: -1s", "too short"),
		Entry(nil, git+"path: a/../..", `must not contain ".."`),
		Entry(nil, git+"path: a\nbucket: {}", "exactly one of git and bucket"),
	)

	It("reads credentials as a mounted Secret has them", func() {
		dir := GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(dir, "..2024"), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "..2024", "password"), []byte("p"), 0o600)).To(Succeed())
		Expect(os.Symlink("..2024", filepath.Join(dir, "..data"))).To(Succeed())
		Expect(os.Symlink("..data/password", filepath.Join(dir, "password"))).To(Succeed())
		Expect(readCredentials(dir)).To(Equal(map[string][]byte{"password": []byte("p")}))
	})
})
