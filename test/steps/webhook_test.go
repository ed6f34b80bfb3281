//go:build long

package steps_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

type syncRequest struct {
	Parent struct {
		Spec   struct{ Size string }
		Status struct {
			Calls      int
			Message    string
			Conditions []map[string]any
		}
	}
	Children, Related struct {
		ConfigMaps map[string]corev1.ConfigMap `json:"ConfigMap.v1"`
	}
	Finalizing bool
}

// hook serves replies in YAML. One that is empty fails the call.
type hook struct {
	url   string
	lock  sync.Mutex
	reply func(syncRequest) string
	heard []syncRequest
}

func serve(reply func(syncRequest) string) *hook {
	h := &hook{reply: reply}
	server := httptest.NewServer(h)
	DeferCleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer GinkgoRecover()
	var request syncRequest
	Expect(json.NewDecoder(r.Body).Decode(&request)).To(Succeed())
	h.lock.Lock()
	defer h.lock.Unlock()
	h.heard = append(h.heard, request)
	text := h.reply(request)
	if text == "" {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	body, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	_, _ = w.Write(body)
}

func (h *hook) calls() []syncRequest {
	h.lock.Lock()
	defer h.lock.Unlock()
	return slices.Clone(h.heard)
}

func (h *hook) step(method api.UpdateMethod, more string) *api.Pipeline {
	return scene.PipelineOf("hook", fmt.Sprintf("webhook: {sync: {url: %q}, childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: %s}}], %s}", h.url, method, more))
}

func child(size string) string {
	return fmt.Sprintf("children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: child}, data: {size: %q}}]", size)
}

func sized(request syncRequest) string { return child(request.Parent.Spec.Size) }

var _ = Describe("a hook", func() {
	var s *stage
	BeforeEach(func() { s = newStage() })

	It("with a constant answer causes no writes, however often it is called", func() {
		h := serve(func(syncRequest) string {
			return "{resyncAfterSeconds: 0.2, status: {message: Pending, gone: null, conditions: [{type: Synced, status: 'True', tries: 2}]}, " + child("small") + "}"
		})
		s.Promise(h.step(api.UpdateInPlace, "generateSelector: true"))
		request := s.Request("one", "{}")
		s.AwaitReady(request)
		s.awaitRest(request)
		writes, object, calls := s.writes(request)(), s.configMap("child")(), len(h.calls())
		Eventually(func() int { return len(h.calls()) }).Should(BeNumerically(">", calls+10))
		Expect(s.writes(request)()).To(Equal(writes))
		Expect(s.configMap("child")()).To(Equal(object))
		Expect(h.calls()[calls].Parent.Status).To(And(HaveField("Message", "Pending"),
			HaveField("Conditions", ConsistOf(map[string]any{"type": "Synced", "status": "True", "tries": 2.0}))))
		Expect(object.Labels).To(HaveKeyWithValue("controller-uid", string(request.GetUID())))
		Expect(h.calls()[calls].Children.ConfigMaps).To(HaveKeyWithValue("child", HaveField("UID", object.UID)))
	})

	It("sees in each call the status that the one before returned, while the request changes", func() {
		const last = 30
		h := serve(func(request syncRequest) string {
			return fmt.Sprintf("{status: {calls: %d}, %s}", min(request.Parent.Status.Calls+1, last), sized(request))
		})
		s.Promise(h.step(api.UpdateInPlace, ""))
		request := s.Request("one", "{size: s0}")
		for i := range 10 {
			Eventually(func() int { return len(h.calls()) }).Should(BeNumerically(">", 2*i))
			s.Patch(request, fmt.Sprintf(`{"spec": {"size": "s%d"}}`, i))
		}
		Eventually(status(request)).Should(HaveKeyWithValue("calls", BeEquivalentTo(last)))
		for i, call := range h.calls() {
			Expect(call.Parent.Status.Calls).To(Equal(min(i, last)))
		}
		s.AwaitReady(request)
		Expect(s.configMap("child")()).To(hasData("size", "s9"))
	})

	It("that fails changes nothing, and says so", func() {
		h := serve(func(request syncRequest) string {
			return map[string]string{"small": "{status: {phase: Up, conditions: [{type: Ready, status: 'True'}]}, " + sized(request) + "}", "odd": "children: [7]", "large": sized(request)}[request.Parent.Spec.Size]
		})
		s.Promise(h.step(api.UpdateInPlace, ""))
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		s.awaitRest(request)
		tip := s.git.Tip()
		for size, cause := range map[string]string{"broken": "answered 500", "odd": "is not used"} {
			s.Patch(request, `{"spec": {"size": "`+size+`"}}`)
			s.AwaitCause(request, api.PipelineFailingReason, h.url, cause)
			Expect(status(request)()).To(HaveKeyWithValue("phase", "Up"))
			Expect(s.git.Tip()).To(Equal(tip))
		}
		s.Patch(request, `{"spec": {"size": "large"}}`)
		s.AwaitReady(request)
		Expect(s.configMap("child")()).To(hasData("size", "large"))
		Expect(status(request)()).NotTo(HaveKey("phase"))
	})

	DescribeTable("has a child updated",
		func(method api.UpdateMethod, size string, kept bool) {
			s.Promise(serve(sized).step(method, ""))
			request := s.Request("one", "{size: small}")
			s.AwaitReady(request)
			first := s.configMap("child")()
			s.Patch(request, `{"spec": {"size": "large"}}`)
			s.AwaitReady(request)
			second := s.configMap("child")()
			Expect([]any{second.Data["size"], second.UID == first.UID}).To(HaveExactElements(size, kept))
			s.Delete(second)
			Eventually(s.configMap("child")).Should(hasData("size", "large"))
		},
		Entry(nil, api.UpdateInPlace, "large", true),
		Entry(nil, api.UpdateRecreate, "large", false),
		Entry(nil, api.UpdateOnDelete, "small", true),
	)

	It("follows related objects, and holds a deletion until it has finalized", func() {
		customize := serve(func(syncRequest) string {
			return "relatedResources: [{apiVersion: v1, resource: configmaps, names: [source]}]"
		})
		h := serve(func(request syncRequest) string {
			source, held := request.Related.ConfigMaps["source"]
			if request.Finalizing && !held {
				return fmt.Sprintf("finalized: %t", len(request.Children.ConfigMaps) == 0)
			}
			return child(source.Data["size"])
		})
		s.Promise(h.step(api.UpdateInPlace, fmt.Sprintf("customize: {url: %q}, finalize: {url: %q}", customize.url, h.url)))
		request := s.Request("one", "{}")
		s.AwaitReady(request)
		source := &corev1.ConfigMap{ObjectMeta: s.named("source"), Data: map[string]string{"size": "small"}}
		s.Create(source)
		Eventually(s.configMap("child")).Should(hasData("size", "small"))

		s.Delete(request)
		Eventually(s.Ready(request)).Should(ContainSubstring("finalize hook has yet to return finalized"))
		s.Patch(source, `{"data": {"size": "large"}}`)
		Eventually(s.configMap("child")).Should(hasData("size", "large"))
		s.Delete(source)
		s.AwaitGone(request)
		Expect(h.calls()[len(h.calls())-1]).To(And(HaveField("Finalizing", true), HaveField("Children.ConfigMaps", BeEmpty())))
	})

	It("holds up the next pipeline by its own Ready, and may replace a child meanwhile", func() {
		h := serve(func(request syncRequest) string {
			size := request.Parent.Spec.Size
			_, done := request.Children.ConfigMaps[size]
			ready := map[bool]string{true: "True", false: "False"}[done && size != "cold" && len(request.Children.ConfigMaps) == 1]
			return fmt.Sprintf("{status: {conditions: [{type: Ready, status: %q, reason: Warming}]}, children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}]}", ready, size)
		})
		s.Promise(h.step(api.UpdateInPlace, ""), scene.Pipeline("notify", `echo "told: $(field size)" > /kratix/metadata/status.yaml`))
		request := s.Request("one", "{size: cold}")
		s.AwaitCause(request, api.StepNotReadyReason, "Warming")
		s.awaitRest(request)
		Expect(status(request)()).NotTo(HaveKey("told"))
		for _, size := range []string{"warm", "hot"} {
			s.Patch(request, `{"spec": {"size": "`+size+`"}}`)
			s.AwaitReady(request)
			Expect(status(request)()).To(HaveKeyWithValue("told", size))
		}
	})

	It("is finalized though its Work went first, as with its namespace", func(ctx SpecContext) {
		var released atomic.Bool
		h := serve(func(request syncRequest) string {
			return fmt.Sprintf("{finalized: %t, %s}", released.Load(), sized(request))
		})
		s.Promise(h.step(api.UpdateInPlace, fmt.Sprintf("finalize: {url: %q}", h.url)))
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		s.Delete(request)
		Expect(cluster.Client.DeleteAllOf(ctx, &api.Work{}, client.InNamespace(s.ID))).To(Succeed())
		Eventually(h.calls).Should(ContainElement(And(HaveField("Finalizing", true), HaveField("Children.ConfigMaps", BeEmpty()))))
		Eventually(s.configMap("child")).Should(isAbsent())
		Consistently(current(request), time.Second).Should(HaveField("GetDeletionTimestamp()", Not(BeNil())))
		Expect(s.Ready(request)()).To(ContainSubstring("finalize hook"))
		released.Store(true)
		s.AwaitGone(request)
	})

	It("with no children needs no worker", func() {
		s.stopAgent()
		s.Promise(scene.PipelineOf("hook", fmt.Sprintf("webhook: {sync: {url: %q}}", serve(func(syncRequest) string { return "status: {phase: Up}" }).url)))
		request := s.Request("one", "{}")
		s.AwaitReady(request)
		Expect(status(request)()).To(HaveKeyWithValue("phase", "Up"))
	})
})
