//go:build e2e

package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

const loadPatience = 15 * time.Minute

// crowd is many requests of a scene's Promise, which go when that does.
type crowd struct{ *scene.Scene }

func (c crowd) create(ctx SpecContext, count int) {
	GinkgoHelper()
	c.AwaitReady(c.Request("r0", "{}"))
	for i := 1; i < count; i++ {
		Expect(cluster.Create(ctx, c.NewRequest(fmt.Sprint("r", i), "{}"))).To(Succeed())
	}
	DeferCleanup(func(ctx SpecContext) {
		// One call for all would outlast the API server's minute.
		for i := range count {
			c.Delete(c.NewRequest(fmt.Sprint("r", i), "{}"))
		}
		Eventually(c.list, loadPatience, "2s").WithArguments(ctx).Should(BeEmpty())
	})
}

func (c crowd) list(ctx SpecContext) ([]unstructured.Unstructured, error) {
	var all unstructured.UnstructuredList
	all.SetGroupVersionKind(c.NewRequest("", "{}").GroupVersionKind())
	err := cluster.List(ctx, &all, client.InNamespace(c.ID))
	return all.Items, err
}

func (c crowd) ready(ctx SpecContext) (count int, _ error) {
	all, err := c.list(ctx)
	for _, request := range all {
		if status, _, _ := unstructured.NestedString(request.Object, "status", "troth", "ready", "status"); status == "True" {
			count++
		}
	}
	return count, err
}

func leaseHolder(ctx SpecContext) (string, error) {
	var lease coordinationv1.Lease
	err := cluster.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerLease}, &lease)
	return ptr.Deref(lease.Spec.HolderIdentity, ""), err
}

// killLeader gives the leader no chance to hand over, which deleting its pod would, and waits for the next.
func killLeader(ctx SpecContext) {
	GinkgoHelper()
	holder, err := leaseHolder(ctx)
	Expect(err).NotTo(HaveOccurred())
	name, _, _ := strings.Cut(holder, "_")
	var pod corev1.Pod
	Eventually(func() ([]corev1.ContainerStatus, error) {
		err := cluster.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: name}, &pod)
		return pod.Status.ContainerStatuses, err
	}).Should(ConsistOf(HaveField("State.Running", Not(BeNil()))))
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	kill := strings.Fields(cmp.Or(os.Getenv("TROTH_E2E_KILL"), "ctr -n k8s.io tasks kill --signal SIGKILL"))
	output, err := exec.CommandContext(ctx, kill[0], append(kill[1:], id)...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "set TROTH_E2E_KILL to a command that kills the container whose id follows it\n%s", output)
	killed := time.Now()
	Eventually(leaseHolder).WithArguments(ctx).Should(Not(BeElementOf(holder, "")))
	AddReportEntry("a new leader after", time.Since(killed).Round(time.Second))
}

var writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="([^"]*)",scope="[^"]*",subresource="([^"]*)",verb="(?:POST|PUT|PATCH|APPLY|DELETE)[A-Z]*".*\} (\S+)$`)

// apiWrites counts every client's writes so far, by resource.
func apiWrites(ctx SpecContext) map[string]float64 {
	GinkgoHelper()
	text, err := discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	Expect(err).NotTo(HaveOccurred())
	writes := map[string]float64{}
	for _, row := range writeCounter.FindAllStringSubmatch(string(text), -1) {
		count, err := strconv.ParseFloat(row[3], 64)
		Expect(err).NotTo(HaveOccurred())
		writes[strings.TrimSuffix(row[1]+"/"+row[2], "/")] += count
	}
	return writes
}

var _ = Describe("a platform under load", Label("load"), func() {
	var s *scene.Scene
	var git *storeserver.Git
	BeforeEach(func() {
		s, git = scene.New(cluster), storeserver.StartGit(reachable)
		s.UseGit(git)
	})

	It("delivers 100 requests, each from one Job, while its leader is killed three times", func(ctx SpecContext) {
		s.Destination("dev")
		s.Promise(scene.Pipeline("render", `echo $KRATIX_OBJECT_NAME >name`))
		burst := crowd{s}
		burst.create(ctx, 101)
		for _, after := range []int{5, 25, 50} {
			Eventually(burst.ready, loadPatience).WithArguments(ctx).Should(BeNumerically(">", after))
			done, err := burst.ready(ctx)
			Expect(done, err).To(BeNumerically("<", 101), "the burst is over before the kill")
			AddReportEntry("requests that were ready at a kill", done-1)
			killLeader(ctx)
		}
		Eventually(burst.ready, loadPatience, "1s").WithArguments(ctx).Should(Equal(101))

		files := git.Files()
		var jobs batchv1.JobList
		Expect(cluster.List(ctx, &jobs, client.InNamespace(s.ID))).To(Succeed())
		Expect(jobs.Items).To(And(HaveLen(101), HaveEach(HaveField("Status.Failed", BeZero()))))
		for i := range 101 {
			name := fmt.Sprint("r", i)
			Expect(string(files[s.Folder("dev", name, "render")+"name"])).To(Equal(name + "\n"))
			Expect(s.Runs(s.NewRequest(name, "{}"))()).To(BeEquivalentTo(1))
		}
	})

	It("writes nothing but Leases for five minutes, with 1,000 requests on a worker", func(ctx SpecContext) {
		joinOwnWorker(ctx, s)
		composition := &api.Pipeline{}
		Expect(yaml.UnmarshalStrict([]byte(`
apiVersion: platform.kratix.io/v1alpha1
kind: Pipeline
metadata: {name: compose}
spec:
  compose:
    resources: [{id: config, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${request.metadata.name}"}}}]
    status: {uid: "${config.metadata.uid}"}`), composition)).To(Succeed())
		s.Promise(composition)
		contained := scene.New(cluster)
		promise := contained.NewPromise(scene.Pipeline("render", `echo "{apiVersion: v1, kind: Secret, metadata: {name: $KRATIX_OBJECT_NAME, namespace: $KRATIX_OBJECT_NAMESPACE}, stringData: {a: b}}" >secret.yaml`))
		promise.Spec.DestinationSelectors = s.NewPromise().Spec.DestinationSelectors
		contained.Create(promise)
		for one, count := range map[crowd]int{{s}: 900, {contained}: 100} {
			one.create(ctx, count)
			Eventually(one.ready, loadPatience, "5s").WithArguments(ctx).Should(Equal(count))
		}

		// The scheduler and the kubelet go on updating their events about pods and nodes for minutes, so events are compared apart.
		events := func() sets.Set[string] {
			var all corev1.EventList
			others := fields.ParseSelectorOrDie("involvedObject.kind!=Pod,involvedObject.kind!=Node")
			Expect(cluster.List(ctx, &all, client.MatchingFieldsSelector{Selector: others})).To(Succeed())
			versions := sets.New[string]()
			for _, event := range all.Items {
				versions.Insert(event.Name + " " + event.Reason + " " + event.ResourceVersion)
			}
			return versions
		}
		// since leaves out those, and what a node writes about itself.
		since := func(before map[string]float64) map[string]float64 {
			written := map[string]float64{}
			for resource, count := range apiWrites(ctx) {
				if count > before[resource] && resource != "leases" && resource != "nodes/status" && resource != "events" {
					written[resource] = count - before[resource]
				}
			}
			return written
		}
		Expect(since(nil)).To(HaveKeyWithValue("works", BeNumerically(">=", 1000)))
		// Kubernetes is still finishing the last Jobs.
		Eventually(func() map[string]float64 {
			before := apiWrites(ctx)
			time.Sleep(10 * time.Second)
			return since(before)
		}).Should(BeEmpty())
		before, told, tip := apiWrites(ctx), events(), git.Tip()
		Expect(told).NotTo(BeEmpty())
		time.Sleep(5 * time.Minute)
		Expect(since(before)).To(BeEmpty())
		Expect(events().Difference(told)).To(BeEmpty())
		Expect(git.Tip()).To(Equal(tip))
	})
})
