package commands_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/trace"
)

const (
	platformPath  = "/apis/platform.kratix.io/v1alpha1"
	databasesPath = "/apis/example.com/v1/namespaces/shop/databases"
)

// frozenAPI is an API server whose objects stay as they are, as if the manager had stopped, and whose paths fail at will.
type frozenAPI struct {
	sync.Mutex
	// answers are by path: JSON, or an error's code. Any other path is forbidden.
	answers map[string]any
	calls   []string
}

func (f *frozenAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Lock()
	defer f.Unlock()
	f.calls = append(f.calls, r.Method+" "+r.URL.Path)
	switch answer := f.answers[r.URL.Path].(type) {
	case string:
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_, _ = io.WriteString(w, answer)
	case int:
		w.WriteHeader(answer)
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

var _ = Describe("the commands for requests, on objects that stand still", func() {
	var cluster *frozenAPI
	var address string
	encoded := func(value any) string {
		data, err := json.Marshal(value)
		Expect(err).NotTo(HaveOccurred())
		return string(data)
	}
	answer := func(path string, with any) {
		cluster.Lock()
		defer cluster.Unlock()
		cluster.answers[path] = with
	}
	calls := func() []string {
		cluster.Lock()
		defer cluster.Unlock()
		return cluster.calls
	}
	serve := func(subject *request.Subject) {
		answer(databasesPath+"/"+subject.Object.GetName(), encoded(subject.Object))
		answer(databasesPath, `{"apiVersion": "example.com/v1", "kind": "DatabaseList", "items": [`+encoded(subject.Object)+`]}`)
	}
	servePromise := func(labels map[string]string) {
		promise := promiseWith("db", "example.com", databaseSpec)
		promise.SetGroupVersionKind(api.GroupVersion.WithKind(api.PromiseKind))
		promise.Labels = labels
		answer(platformPath+"/promises/db", encoded(promise))
		answer(platformPath+"/promises", encoded(api.PromiseList{Items: []api.Promise{*promise, *promiseWith("other", "other.com", "{}")}}))
	}
	troth := func(args ...string) outcome {
		return run(append(append([]string{"troth"}, args...), "--kubeconfig", kubeconfigOf(""), "--server", address, "-n", "shop")...)
	}
	advice := func() []trace.Advice {
		var view trace.View
		result := troth("explain", "db/orders", "-o", "json")
		Expect(json.Unmarshal([]byte(result.Out), &view)).To(Succeed(), result.Err)
		return view.Next
	}

	BeforeEach(func() {
		cluster = &frozenAPI{answers: map[string]any{"/api": "{}"}}
		var groups []string
		for groupVersion, kinds := range map[string][]string{
			api.GroupVersion.String(): {"Promise", "Destination", "Work", "WorkPlacement"}, "example.com/v1": {"Database"}, "other.com/v1": {"Database"}, "platform.troth.dev/v1alpha1": {"Chunk"},
		} {
			group, version, _ := strings.Cut(groupVersion, "/")
			groups = append(groups, fmt.Sprintf(`{"name": %q, "versions": [{"groupVersion": %q, "version": %q}]}`, group, groupVersion, version))
			for i, kind := range kinds {
				kinds[i] = fmt.Sprintf(`{"name": "%ss", "kind": %q, "namespaced": %t}`, strings.ToLower(kind), kind, kind != "Promise" && kind != "Destination")
			}
			answer("/apis/"+groupVersion, fmt.Sprintf(`{"groupVersion": %q, "resources": [%s]}`, groupVersion, strings.Join(kinds, ",")))
		}
		answer("/apis", `{"groups": [`+strings.Join(groups, ",")+`]}`)
		servePromise(nil)
		serve(ordersWith("", onlyReady("True", "Healthy", "")))
		server := httptest.NewServer(cluster)
		DeferCleanup(server.Close)
		address = server.URL
	})

	It("reads only the Promise that is named", func() {
		for _, args := range [][]string{{"get", "db"}, {"explain", "db/orders"}, {"catalog", "db"}, {"pause", "promise/db"}, {"request", "db", "orders"}} {
			Expect(troth(args...)).To(HaveField("Code", 0))
		}
		Expect(calls()).NotTo(ContainElement("GET " + platformPath + "/promises"))
	})

	It("lists what it can, and fails if a kind is missing for any cause but rights", func() {
		Expect(troth("get", "--not-ready")).To(And(HaveField("Code", 0), HaveField("Err", HavePrefix("Every request found in namespace shop is ready (1)."))))
		answer("/apis/other.com/v1/namespaces/shop/databases", http.StatusInternalServerError)
		Expect(troth("get")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("db/orders")), HaveField("Err", ContainSubstring("the requests of other"))))

		result := troth("get", "-o", "json")
		var list struct{ Items, LeftOut []map[string]any }
		Expect(json.Unmarshal([]byte(result.Out), &list)).To(Succeed())
		Expect(result.Code).To(Equal(1))
		Expect(list.Items).To(ConsistOf(And(HaveKeyWithValue("ready", true), HaveKeyWithValue("readiness", "True"))))
		Expect(list.LeftOut).To(ConsistOf(And(HaveKeyWithValue("id", "requests"), HaveKeyWithValue("of", "database.other.com"), HaveKeyWithValue("forbidden", false))))
	})

	It("writes no request that would lose a part, unless the edit accepts that", func() {
		serve(ordersWith(`resourceVersion: "1", annotations: {troth.dev/not-converted: '{"from": "v2", "lossy": true}'}`, ""))
		for _, args := range [][]string{{"pause", "db/orders"}, {"rerun", "db/orders"}, {"request", "db", "orders", "--set", "size=large"}} {
			Expect(troth(args...)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("make it smaller at v2"))))
		}
		Expect(calls()).NotTo(ContainElement(HavePrefix("PATCH")))
		Expect(troth("request", "db", "orders", "--unset", `metadata.annotations.troth\.dev/not-converted`)).To(HaveField("Code", 0))
		Expect(calls()).To(ContainElement(HavePrefix("PATCH")))
	})

	It("believes a Promise about its pause, and not a request's status", func() {
		servePromise(map[string]string{api.PausedLabel: "true"})
		Expect(troth("rerun", "db/orders")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("troth resume promise/db"))))
		serve(ordersWith("", onlyReady("Unknown", "Paused", workflow.PromisePausedMessage)))
		Expect(troth("get", "db/orders").Out).To(ContainSubstring("Paused"))
		servePromise(nil)
		Expect(troth("request", "db", "orders", "--wait", "--timeout", "50ms").Err).To(ContainSubstring("the platform carries on; see troth explain db/orders -n shop"))
	})

	It("marks an operator's advice although the platform has never seen the request", func() {
		unseen := ordersWith("", "")
		unseen.Object.SetLabels(nil)
		serve(unseen)
		Expect(advice()).To(ConsistOf(HaveField("Text", HavePrefix("For your platform team"))))
		answer(platformPath+"/destinations", "{}")
		Expect(advice()).To(ConsistOf(HaveField("Command", "troth doctor")))
	})

	It("takes an object for a part only if an agent has put it on the platform", func() {
		serve(ordersWith("", deliveredAs("False", "edge", api.DeliveryUnhealthy, "Database shop/inner: broken")))
		inner := ordersWith("", "")
		inner.Object.SetName("inner")
		serve(inner)
		Expect(advice()).To(ContainElement(HaveField("Text", HavePrefix("If the object is wrong"))))
		inner.Object.SetLabels(map[string]string{api.PlacementLabel: "p"})
		serve(inner)
		Expect(advice()).To(ConsistOf(HaveField("Command", "troth explain db/inner -n shop")))
	})

	It("unpacks no output for the cause of a wait", func() {
		serve(ordersWith("", pipelineIn("configure", "Failed", "PipelineFailed", crashedCause)))
		answer(platformPath+"/namespaces/shop/works", `{"items": [{"metadata": {"namespace": "shop", "name": "w"}, "spec": {"workloadGroups": [{"id": "a", "chunks": ["c"]}]}}]}`)
		unpacking := ContainElement(ContainSubstring("/chunks/"))
		Expect(troth("request", "db", "orders", "--wait").Err).To(ContainSubstring("exited with code 3"))
		Expect(calls()).NotTo(unpacking)
		Expect(troth("explain", "db/orders").Out).To(ContainSubstring("the names of objects"))
		Expect(calls()).To(unpacking)
	})
})
