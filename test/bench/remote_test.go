package main

import (
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("counts the measured files that real pushes add or change", func(ctx SpecContext) {
	r, err := startRemote(ctx, "127.0.0.1", 2)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(r.close)
	c, err := r.newClone(ctx, branch)
	Expect(err).NotTo(HaveOccurred())
	push := func(content string, files ...string) {
		GinkgoHelper()
		for _, file := range files {
			Expect(writeFile(filepath.Join(c.dir, file), []byte(content))).To(Succeed())
		}
		Expect(c.run(ctx, c.dir, "add", ".")).Error().NotTo(HaveOccurred())
		Expect(c.commitAndPush(ctx)).To(Succeed())
	}

	added := r.expect()
	push("1", "a/"+measuredFile, "b/"+measuredFile, "b/canary.yaml")
	push("2", "a/"+measuredFile, "c/"+measuredFile)
	changed := r.expect()
	Expect(added.size()).To(Equal(3))

	Expect(c.run(ctx, c.dir, "rm", "a/"+measuredFile)).Error().NotTo(HaveOccurred())
	push("3", "b/"+measuredFile)
	r.ignore()
	Expect(changed.size()).To(Equal(1))
	Expect(r.pushes.Load()).To(BeEquivalentTo(3))
	Expect(r.commits(ctx)).To(Equal(3))

	By("pushing beside the branch")
	tip, err := r.repositories[0].readTip()
	Expect(err).NotTo(HaveOccurred())
	Expect(r.plainPushes(ctx, 1)).To(HaveLen(1))
	Expect(r.commits(ctx)).To(Equal(5))
	Expect(r.repositories[0].readTip()).To(Equal(tip))
}, SpecTimeout(2*time.Minute))
