//go:build long

package agent_test

import (
	"bytes"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = It("changes and deletes nothing while an index is of a later format, also after a restart", func() {
	r := newRig(storeserver.StartGit())
	r.publish(r.resource("aa", configMap("moving", "old")), r.resource("bb", configMap("staying", "old")))
	r.start()
	r.awaits("aa", troth.ReportHealthy)
	r.awaits("bb", troth.ReportHealthy)
	uid := r.live(configMap("moving", "")).GetUID()

	By("moving an object to a placement whose index it cannot read")
	heir, at := r.resource("cc", configMap("moving", "new")), layout.IndexPath("cc")
	known := heir[at]
	heir[at] = bytes.Replace(known, []byte(`"version": 1`), []byte(`"version": 99`), 1)
	r.publish(r.tombstone("aa"), r.resource("bb", configMap("staying", "new")), heir)
	r.awaits(troth.StoreReportName, troth.ReportFailed, at, "index format 99", "upgrade the agent")
	r.stop()
	r.worker.reset()
	r.start()
	Consistently(r.worker.writes, "2s").Should(BeEmpty())
	Expect([]string{r.value("moving"), r.value("staying")}).To(HaveEach("old"))

	By("going on once it can")
	r.publish(map[string][]byte{at: known})
	r.awaits("aa", troth.ReportRemoved)
	r.awaits("bb", troth.ReportHealthy)
	r.awaits("cc", troth.ReportHealthy)
	Expect(r.live(configMap("moving", "")).GetUID()).To(Equal(uid))
})
