package commands_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/runlog"
	"github.com/troth-platform/troth/internal/sandbox"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/pipelines"
)

// kubelets stands in for what a bare API server cannot give: pods that have logs.
type kubelets struct {
	sync.Mutex
	pods []corev1.Pod
	// logs are by pod/container.
	logs      map[string]string
	forbidden bool
	// served counts the lines of logs that were sent.
	served int
}

func (k *kubelets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	k.Lock()
	defer k.Unlock()
	pod, isLog := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/shop/pods/"), "/log")
	selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
	switch {
	case k.forbidden:
		http.Error(w, "pods is forbidden", http.StatusForbidden)
	case isLog:
		for line := range strings.Lines(k.logs[pod+"/"+r.URL.Query().Get("container")]) {
			// Only a warm pod's lines start with a time, and such times sort as text.
			if line >= r.URL.Query().Get("sinceTime") {
				k.served++
				_, _ = io.WriteString(w, line)
			}
		}
	default:
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_ = json.NewEncoder(w).Encode(corev1.PodList{Items: slices.DeleteFunc(slices.Clone(k.pods), func(pod corev1.Pod) bool { //nolint:errchkjson // A fault fails the reader.
			return !selector.Matches(labels.Set(pod.Labels))
		})})
	}
}

// laterStates gives the request's next state each time that it is read again.
type laterStates struct {
	client.WithWatch
	next []func() *request.Subject
}

func (l *laterStates) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.(runtime.Unstructured).SetUnstructuredContent(l.next[0]().Object.Object)
	l.next = l.next[1:]
	return nil
}

var _ = Describe("reading logs", func() {
	var nodes *kubelets
	var later *laterStates
	var reach *caller.Client
	id := func(run int64) string { return pipelines.RunID("1", run) }
	after := func(runs int, reason, cause string, phases ...string) *request.Subject {
		return ordersWith("", pipelinesIn(phases...)+fmt.Sprintf(", troth: {workflow: {action: configure, namespace: shop, runs: %d, run: %q, cause: %q}, %s}",
			runs, id(int64(runs)), cause, verdictOf("Unknown", reason, "")))
	}
	jobPod := func(name string, run int64, pipeline, statuses string) corev1.Pod {
		return decoded[corev1.Pod](fmt.Sprintf(`{metadata: {namespace: shop, name: %s, labels: {troth.dev/run: %q, kratix.io/pipeline-name: %s}},
  status: {initContainerStatuses: [%s]}}`, name, id(run), pipeline, statuses))
	}
	warmPod := func(pipeline string) corev1.Pod {
		return decoded[corev1.Pod](`{metadata: {name: ` + pipeline + `, labels: {troth.dev/run: warm, troth.dev/pool: p, kratix.io/promise-name: db, kratix.io/pipeline-name: ` + pipeline + `}},
  spec: {containers: [{name: main}]}, status: {containerStatuses: [{name: main, containerID: c}]}}`)
	}
	midnight := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(minute int) string { return midnight.Add(time.Duration(minute) * time.Minute).Format(time.RFC3339) }
	marked := func(minute int, run int64, line string) string {
		return at(minute) + " [shop/orders " + id(run) + "] " + line + "\n"
	}
	// others is a line of another request's for each minute.
	others := func(from, to int) string {
		var lines strings.Builder
		for minute := from; minute < to; minute++ {
			lines.WriteString(at(minute) + " [bank/orders x] secret\n")
		}
		return lines.String()
	}
	read := func(subject *request.Subject, options runlog.Options) (result outcome) {
		var lines, notes strings.Builder
		sink := &draw.Logs{Lines: &lines, Notes: terminal.Screen{Writer: &notes}}
		if err := runlog.Read(context.Background(), reach, subject, options, sink); err != nil {
			result.Code = 1
			notes.WriteString(err.Error())
		}
		sink.Close()
		result.Out, result.Err = lines.String(), notes.String()
		return result
	}
	const ended = "{name: main, containerID: c1, state: {terminated: {}}}"

	BeforeEach(func() {
		nodes, later = &kubelets{}, &laterStates{}
		server := httptest.NewServer(nodes)
		DeferCleanup(server.Close)
		reach = &caller.Client{WithWatch: later, Pods: corev1client.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})}
	})

	It("gives the latest Job of each pipeline, and only containers that have started", func() {
		nodes.pods = []corev1.Pod{jobPod("old", 1, "a", ended), jobPod("a", 2, "a", ended), jobPod("suspended", 3, "b", ended),
			jobPod("b", 4, "b", ended+", {name: next, state: {waiting: {}}}")}
		nodes.logs = map[string]string{"old/main": "old\n", "a/main": "from a, with no line end", "suspended/main": "old\n", "b/main": "\x1b[2Jfrom b\n", "b/next": "never\n"}
		subject := after(4, "PipelineRunning", "", "a Succeeded", "b Running", "c Pending")
		Expect(read(subject, runlog.Options{})).To(Equal(outcome{
			Out: "from a, with no line end\n\\x1b[2Jfrom b\n", Err: "==> pipeline a, container main\n==> pipeline b, container main\n",
		}))
		Expect(read(subject, runlog.Options{Pipeline: "d"}).Err).To(HaveSuffix(`has no pipeline "d"; it has a, b, c`))
		nodes.logs["a/main"] = ""
		Expect(read(subject, runlog.Options{Pipeline: "a"})).To(Equal(outcome{Err: "Its containers have logged nothing\n"}))
		Expect(read(subject, runlog.Options{Container: "typo"})).To(And(HaveField("Code", 1), HaveField("Out", "")))
	})

	It("follows a container through its restarts, and repeats no try", func() {
		nodes.pods, nodes.logs = []corev1.Pod{jobPod("a", 1, "a", "{name: main, containerID: c1, state: {running: {}}}")}, map[string]string{"a/main": "first\n"}
		step := func(status, log, reason, phase string) func() *request.Subject {
			return func() *request.Subject {
				nodes.Lock()
				defer nodes.Unlock()
				nodes.pods[0], nodes.logs["a/main"] = jobPod("a", 1, "a", status), log
				return after(1, reason, "", "a "+phase)
			}
		}
		later.next = append(later.next,
			step("{name: main, state: {waiting: {}}, lastState: {terminated: {containerID: c1}}}", "first\nfailed\n", "PipelineFailing", "Running"),
			step("{name: main, containerID: c2, state: {terminated: {}}}", "second\n", "Healthy", "Succeeded"))
		Expect(read(after(1, "PipelineRunning", "", "a Running"), runlog.Options{Follow: true})).To(And(HaveField("Code", 0), HaveField("Out", "first\nfailed\nsecond\n")))
	})

	It("picks a warm run's lines from among other requests', and follows them", func() {
		nodes.pods = []corev1.Pod{warmPod("a"), warmPod("b")}
		nodes.logs = map[string]string{"a/main": marked(0, 1, "from a") + others(0, 1), "b/main": others(0, 1000) + marked(1000, 2, "suspended") + marked(1000, 3, "from b")}
		later.next = append(later.next, func() *request.Subject {
			nodes.Lock()
			defer nodes.Unlock()
			nodes.logs["b/main"] += marked(1000, 3, "more") + others(1001, 1002)
			return after(3, "Healthy", "", "a Succeeded", "b Succeeded")
		})
		Expect(read(after(3, "PipelineRunning", "", "a Succeeded", "b Running"), runlog.Options{Follow: true}).Out).To(Equal("from a\nfrom b\nmore\n"))
		Expect(nodes.served).To(BeNumerically("<", 1020), "the second look starts where the first ended")
	})

	DescribeTable("finds the start of a warm run that has ended", func(began, mostServed int) {
		nodes.pods = []corev1.Pod{warmPod("a")}
		nodes.logs = map[string]string{"a/main": others(0, began) + marked(began, 1, "first") + marked(1000, 1, "last") + others(1000, 1005)}
		Expect(read(after(1, "Healthy", "", `a Succeeded, lastTransitionTime: "`+at(1000)+`"`), runlog.Options{}).Out).To(Equal("first\nlast\n"))
		Expect(nodes.served).To(BeNumerically("<=", mostServed))
	},
		Entry("among a few lines, if it was short", 999, 30),
		Entry("however long it took", 900, 1000),
	)

	It("tells a follower why a pod cannot start, each time that the cause changes", func() {
		nodes.pods = []corev1.Pod{jobPod("a", 1, "a", "{name: main, state: {waiting: {}}}")}
		stuck := func(cause string) *request.Subject {
			subject := after(1, "PipelineFailing", cause, "a Running")
			Expect(unstructured.SetNestedField(subject.Object.Object, cause, "status", "troth", "ready", "message")).To(Succeed())
			return request.SubjectOf(subject.Address, subject.Object)
		}
		later.next = append(later.next, func() *request.Subject { return stuck("no image") }, func() *request.Subject { return stuck("no Secret") },
			func() *request.Subject { return after(1, "PipelineFailed", "", "a Failed") })
		Expect(read(stuck("no image"), runlog.Options{Follow: true}).Err).To(And(HavePrefix("no image\nno Secret\nNo log"), HaveSuffix("troth explain db/orders -n shop")))
	})

	It("shows a follower nothing from before a pause that has just ended", func() {
		nodes.pods, nodes.logs = []corev1.Pod{jobPod("old", 1, "a", ended), jobPod("new", 2, "a", ended)}, map[string]string{"old/main": "old\n", "new/main": "new\n"}
		resumed := after(1, "Paused", "", "a Succeeded")
		resumed.Status.Troth.Ready.Message = workflow.PausedMessage
		later.next = append(later.next, func() *request.Subject { return after(2, "Healthy", "", "a Succeeded") })
		Expect(read(resumed, runlog.Options{Follow: true}).Out).To(Equal("new\n"))
	})

	It("makes do with the status if the pod has gone, or may not be read", func() {
		failed := after(2, "PipelineFailed", crashedCause, "a Succeeded", "b Failed")
		Expect(read(failed, runlog.Options{})).To(And(HaveField("Code", 0), HaveField("Out", "first\nlast\n"), HaveField("Err", ContainSubstring("No log of pipeline b is kept"))))
		nodes.forbidden = true
		Expect(read(failed, runlog.Options{})).To(And(HaveField("Code", 0), HaveField("Out", "first\nlast\n"), HaveField("Err", ContainSubstring("forbidden"))))
		Expect(read(after(1, "Healthy", "", "a Succeeded"), runlog.Options{})).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("forbidden"))))
	})

	It("says that a composition has none, and does not wait for one", func() {
		composed := ordersWith("", pipelinesIn("a Running")+", troth: {steps: [{name: a}], workflow: {runs: 1}, "+verdictOf("Unknown", "StepWaiting", "")+"}")
		Expect(read(composed, runlog.Options{Follow: true})).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("runs in no container"))))
	})

	It("finds a sandbox's runs, and follows a log that is rotated", func() {
		dir := GinkgoT().TempDir()
		logs := filepath.Join(dir, "runs", "run-db-orders-1", "logs")
		write := func(path, content string) { Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed()) }
		Expect(os.MkdirAll(logs, 0o700)).To(Succeed())
		write(filepath.Join(dir, "sandbox.json"), `{"format": "troth.dev/sandbox/v1", "ports": {"platform": 20001}}`)
		write(filepath.Join(logs, "..", "run.json"), `{"ref": {"id": "`+id(1)+`", "owner": {"promise": "db", "namespace": "shop", "name": "orders"}}, "pipeline": "db-resource-configure-a"}`)
		write(filepath.Join(logs, "main.log"), "one\n")
		Expect(sandbox.RunsDir("https://127.0.0.1:20002", dir)).To(BeEmpty())
		reach.LocalDir = sandbox.RunsDir("https://127.0.0.1:20001", logs, dir)
		later.next = append(later.next, func() *request.Subject {
			write(filepath.Join(logs, "main.log"), "one\ntwo\n")
			Expect(os.Rename(filepath.Join(logs, "main.log"), filepath.Join(logs, "main.log.1"))).To(Succeed())
			write(filepath.Join(logs, "main.log"), "three, which is longer\n")
			return after(1, "Healthy", "", "a Succeeded")
		})
		Expect(read(after(1, "PipelineRunning", "", "a Running"), runlog.Options{Follow: true}).Out).To(Equal("one\ntwo\nthree, which is longer\n"))
	})
})
