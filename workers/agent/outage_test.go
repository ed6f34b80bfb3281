//go:build long

package agent_test

import (
	"context"
	"maps"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/git"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = DescribeTableSubtree("with a store",
	func(start func() (storeServer, store.Backend, map[string][]byte), passwordKey string) {
		It("acts only on whole placements, and prunes nothing while the store is damaged or unreadable", func(ctx context.Context) {
			server, backend, credentials := start()
			r := newRig(server)
			r.start()

			By("taking what the platform's writer wrote")
			files := r.resource("app", configMap("a", "one"), configMap("b", "one"))
			index := map[string][]byte{layout.IndexPath("app"): files[layout.IndexPath("app")]}
			delete(files, layout.IndexPath("app"))
			files["stray.yaml"] = []byte(r.expand(configMap("stray", "one")))
			writer := store.NewWriter(backend, store.Options{})
			writing, stopWriting := context.WithCancel(ctx)
			defer stopWriting()
			var running sync.WaitGroup
			running.Go(func() { writer.Run(writing) })
			load := func() (store.Change, error) { return store.Change{Files: inStore(files), Markers: inStore(index)}, nil }
			Eventually(writer.Put).WithArguments("app", "1", load).Should(HaveField("Written", true))
			stopWriting()
			running.Wait()
			r.announce()
			r.awaits("app", troth.ReportHealthy)
			Expect(r.value("stray")).To(BeEmpty())

			// witness shows that the agent has acted on a pull which included the change.
			witness := func(step string, change map[string][]byte) {
				GinkgoHelper()
				By(step)
				r.publish(change, r.resource("witness", configMap("witness", step)))
				r.awaits("witness", troth.ReportHealthy)
				Expect([]string{r.value("a"), r.value("b")}).To(Equal([]string{"one", "one"}))
			}
			next := r.resource("app", configMap("a", "two"))
			witness("an index ahead of its files", map[string][]byte{layout.IndexPath("app"): next[layout.IndexPath("app")]})
			witness("a damaged index", map[string][]byte{layout.IndexPath("app"): []byte("{")})
			r.awaits(troth.StoreReportName, troth.ReportFailed, "cannot read .troth/ap/app")
			witness("a missing index", map[string][]byte{layout.IndexPath("app"): nil})

			By("saying that the store is down, and repairing drift meanwhile")
			r.awaits(troth.StoreReportName, troth.ReportHealthy)
			server.SetDown(true)
			r.announce()
			r.awaits(troth.StoreReportName, troth.ReportFailed)
			r.delete(configMap("witness", ""))
			Eventually(r.value).WithArguments("witness").ShouldNot(BeEmpty())
			server.SetDown(false)
			r.awaits(troth.StoreReportName, troth.ReportHealthy)

			By("saying that the password is wrong, until it is rotated")
			wrong := maps.Clone(credentials)
			wrong[passwordKey] = []byte("not-the-password")
			r.setCredentials(wrong)
			r.publish(next)
			Expect(r.awaits(troth.StoreReportName, troth.ReportFailed, passwordKey).Message).NotTo(ContainSubstring("not-the-password"))
			Expect(r.value("b")).To(Equal("one"))
			r.setCredentials(credentials)
			r.awaits("app", troth.ReportHealthy)
			Expect([]string{r.value("a"), r.value("b")}).To(Equal([]string{"two", ""}))
		})
	},
	Entry("in Git", func() (storeServer, store.Backend, map[string][]byte) {
		server := storeserver.StartGit()
		backend, err := git.Open(server.Spec, server.Secret)
		Expect(err).NotTo(HaveOccurred())
		return server, backend, server.Secret
	}, "password"),
	Entry("in a bucket", func() (storeServer, store.Backend, map[string][]byte) {
		server := storeserver.StartBucket()
		backend, err := bucket.Open(server.Spec, server.Secret)
		Expect(err).NotTo(HaveOccurred())
		return server, backend, server.Secret
	}, "secretAccessKey"),
)

var _ = Describe("reporting", func() {
	var r *rig
	BeforeEach(func() { r = newRig(storeserver.StartGit()) })

	It("starts and applies while the platform is down, and catches up afterwards", func() {
		r.config.PollInterval.Duration = 100 * time.Millisecond
		r.platform.down.Store(true)
		r.start()
		for _, value := range []string{"one", "two"} {
			r.store.Edit(inStore(r.resource("app", configMap("a", value))))
			Eventually(r.value).WithArguments("a").Should(Equal(value))
		}
		Expect(r.live(reportNamed("app"))).To(BeNil())
		r.platform.down.Store(false)
		r.awaits("app", troth.ReportHealthy)
	})

	It("says so while the worker is down", func() {
		r.worker.down.Store(true)
		r.publish(r.resource("app", configMap("a", "one")))
		r.start()
		r.awaits(troth.StoreReportName, troth.ReportFailed, "on the worker", "network is down")
		r.worker.down.Store(false)
		r.awaits("app", troth.ReportHealthy)

		r.worker.down.Store(true)
		r.publish(r.tombstone("app"))
		r.awaits("app", troth.ReportProgressing, "no answer from the worker")
		r.worker.down.Store(false)
		r.awaits("app", troth.ReportRemoved)
		Expect(r.value("a")).To(BeEmpty())
	})

	It("withdraws its verdict on a placement that it no longer finds, also after a restart", func() {
		r.config.HeartbeatInterval.Duration = time.Second
		r.start()
		r.publish(r.resource("app", configMap("a", "one")))
		r.awaits("app", troth.ReportHealthy)
		r.stop()
		r.config.Path, r.config.PollInterval.Duration = "mistyped", 200*time.Millisecond
		r.start()
		r.awaits("app", troth.ReportProgressing, "does not follow these objects")
		Expect(r.value("a")).To(Equal("one"))
		r.stop()
		r.config.Path = "w"
		r.start()
		r.awaits("app", troth.ReportHealthy)
	})

	It("restores a report that someone edits or deletes while its index is there", func() {
		r.start()
		r.publish(r.resource("app", configMap("a", "one")), r.tombstone("old"))
		for id, state := range map[string]troth.ReportState{"app": troth.ReportHealthy, "old": troth.ReportRemoved, troth.StoreReportName: troth.ReportHealthy} {
			r.awaits(id, state)
			r.patch(reportNamed(id), `{"report":{"state":"Failed"}}`)
			r.awaits(id, state)
			r.delete(reportNamed(id))
			r.awaits(id, state)
		}
	})
})
