package agent_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/test/storeserver"
)

// isRead leaves out watches, the list that may start the Destination's, and the heartbeat's call to the worker.
func isRead(request *http.Request) bool {
	return !request.URL.Query().Has("watch") && request.URL.Path != "/api" && !strings.HasSuffix(request.URL.Path, "/destinations")
}

// numbered is a placement of one ConfigMap, with a serial as the platform gives one.
func (r *rig) numbered(id string, version int) map[string][]byte {
	files := map[string][]byte{id + "/0.yaml": []byte(r.expand(configMap(id, fmt.Sprint(version))))}
	index := layout.NewIndex(id, "ns/"+id, layout.OrderResource, files)
	index.Serial = int64(2 * version)
	r.digests[id], files[layout.IndexPath(id)] = index.Digest, index.Encode()
	return files
}

// awaitsWatch returns once the agent follows its reports, which it shows by undoing an edit.
func (r *rig) awaitsWatch() {
	GinkgoHelper()
	r.awaits(troth.StoreReportName, troth.ReportHealthy)
	r.patch(reportNamed(troth.StoreReportName), `{"report":{"state":"Failed"}}`)
	r.awaits(troth.StoreReportName, troth.ReportHealthy)
}

var _ = It("asks the platform for nothing but its heartbeat while idle, and the store for the tip", func() {
	server := storeserver.StartGit()
	r := newRig(server)
	r.config.PollInterval.Duration = 100 * time.Millisecond
	r.publish(r.numbered("app", 1))
	r.start()
	r.awaits("app", troth.ReportHealthy)
	r.awaitsWatch()
	r.platform.reset()
	reads := len(r.platform.read(isRead))

	var polls, fetches atomic.Int32
	server.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if polls.Add(1); request.Method != http.MethodGet {
			fetches.Add(1)
		}
		next.ServeHTTP(w, request)
	})
	Eventually(polls.Load).Should(BeNumerically(">", 5))
	Expect(fetches.Load()).To(BeZero())
	Expect(r.platform.writes()).To(BeEmpty())
	Expect(r.platform.read(isRead)).To(HaveLen(reads))
})

var _ = It("makes requests for the one placement that is new or has changed, and for no other", func() {
	server := storeserver.StartGit()
	r := newRig(server)
	var all []map[string][]byte
	for i := range 20 {
		all = append(all, r.numbered(fmt.Sprint("app", i), 1))
	}
	r.publish(all...)
	r.start()
	for id := range r.digests {
		r.awaits(id, troth.ReportHealthy)
	}
	r.awaitsWatch()

	for id, method := range map[string]string{"app7": "PUT", "fresh": "POST"} {
		workerReads, platformReads := len(r.worker.read(isRead)), len(r.platform.read(isRead))
		r.worker.reset()
		r.platform.reset()
		r.publish(r.numbered(id, 2))
		r.awaits(id, troth.ReportHealthy)

		Consistently(r.worker.writes, "200ms").Should(HaveExactElements(
			ContainSubstring("/secrets/troth-agent-serials-"), ContainSubstring("/configmaps/inventory-"+id+"-"), ContainSubstring("/configmaps/"+id+"?")))
		Expect(r.platform.writes()).To(HaveExactElements(HavePrefix(method)))
		Expect(r.platform.read(isRead)[platformReads:]).To(BeEmpty())
		// The object is read once more if its watch is behind.
		Expect(r.worker.read(isRead)[workerReads:]).To(HaveEach(Satisfy(func(address string) bool {
			return strings.Contains(address, "/secrets/troth-agent-keys") || strings.Contains(address, "/configmaps/"+id)
		})))
	}
})
