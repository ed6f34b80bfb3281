//go:build long

package observation_test

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/observation"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/workers/agent"
)

var (
	cluster *rig.Rig
	// clients read from a cache like the manager's.
	clients kube.Clients
	// woken holds the scenes whose Works have had a wake since they were last read.
	woken sync.Map
)

var _ = BeforeSuite(func(ctx SpecContext) {
	SetDefaultEventuallyTimeout(scene.Patience)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	cluster = rig.Start(ctx)
	cluster.StartManager()
	informers, err := cache.New(cluster.Config, cache.Options{Scheme: cluster.Client.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	cached, err := client.New(cluster.Config, client.Options{Scheme: cluster.Client.Scheme(), Cache: &client.CacheOptions{Reader: informers}})
	Expect(err).NotTo(HaveOccurred())
	clients = kube.Clients{Client: cached, Live: cluster.Client}
	Expect(index.Register(ctx, informers)).To(Succeed())
	Expect(observation.Watch(context.Background(), informers, cached, func(owner pipelines.Owner) { woken.Store(owner.Promise, true) })).To(Succeed())
	scene.Background(informers.Start)
	Expect(informers.WaitForCacheSync(ctx)).To(BeTrue())
})

// step stands for an evaluated step: it has a Work, and reads its worker only when it is woken.
type step struct {
	*scene.Scene
	git         *storeserver.Git
	destination *api.Destination
	work        *api.Work
	known       pipelines.Worker
}

func newStep(edit func(*api.DestinationSpec)) *step {
	GinkgoHelper()
	s := &step{}
	s.Scene, s.git = cluster.NewScene()
	s.destination = s.NewDestination("dev")
	s.destination.Spec.Agent = &api.AgentSpec{}
	if edit != nil {
		edit(&s.destination.Spec)
	}
	s.Create(s.destination)
	return s
}

func (s *step) serve(edits ...func(*agent.Options)) (stop func()) {
	GinkgoHelper()
	return s.Agent(s.destination, cluster.Config, cluster.Config, edits...)
}

func (s *step) abandon() {
	s.Patch(s.destination, `{"metadata": {"annotations": {"`+api.AbandonAnnotation+`": "true"}}}`)
}

// publish gives the Work a ConfigMap with this size, or no file if that is empty.
func (s *step) publish(size string, asked ...api.Observation) {
	GinkgoHelper()
	ctx, files := context.Background(), map[string][]byte{}
	if size != "" {
		files["size.yaml"] = []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: size, namespace: " + s.ID + "}, data: {size: " + size + "}}")
	}
	group := api.WorkloadGroup{ID: names.MD5("."), Directory: ".", Observations: asked,
		DestinationSelectors: []api.SourcedSelector{{Selector: api.Selector{MatchLabels: map[string]string{scene.Key: s.ID}}}}}
	Expect((&workload.Packer{}).PackSealed(ctx, cluster.Client, &group, files)).To(Succeed())
	spec := api.WorkSpec{PromiseName: s.ID, ResourceName: "one", WorkloadGroups: []api.WorkloadGroup{group}}
	if s.known = (pipelines.Worker{}); s.work == nil {
		labels := map[string]string{api.PromiseNameLabel: s.ID, api.ResourceNameLabel: "one", api.PipelineNameLabel: "step"}
		s.work = &api.Work{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "one", Labels: labels}, Spec: spec}
		s.Create(s.work)
		return
	}
	before := s.work.DeepCopy()
	s.work.Spec = spec
	Expect(cluster.Client.Patch(ctx, s.work, client.MergeFrom(before))).To(Succeed())
}

func (s *step) worker() (_ pipelines.Worker, err error) {
	if _, awake := woken.LoadAndDelete(s.ID); awake {
		s.known, err = observation.Read(context.Background(), clients, s.work)
	}
	return s.known, err
}

func (s *step) asking(kind string, secretKeys ...string) api.Observation {
	return api.Observation{ID: "a", APIVersion: "v1", Kind: kind, Namespace: s.ID, Names: []string{"size"}, Fields: []string{"/data"}, SecretKeys: secretKeys}
}

func answers(matcher OmegaMatcher) OmegaMatcher {
	return HaveField("Answers", HaveKeyWithValue("a", matcher))
}

func hasSize(size string) OmegaMatcher {
	return answers(HaveField("Objects", HaveExactElements(And(HaveField("Applied", true), HaveField("Healthy", true),
		HaveField("Object.Object", HaveKeyWithValue("data", map[string]any{"size": size}))))))
}

var _ = Describe("a step", func() {
	DescribeTable("is answered, with files or without, in the layout",
		func(mode string) {
			s := newStep(func(spec *api.DestinationSpec) { spec.Filepath.Mode = mode })
			s.serve()
			s.publish("", s.asking("ConfigMap"))
			Eventually(s.worker).Should(And(HaveField("Destination", s.destination.Name), answers(Equal(pipelines.Answer{Kind: "ConfigMap", Namespaced: true}))))
			s.publish("small", s.asking("ConfigMap"))
			Eventually(s.worker).Should(hasSize("small"))
			s.publish("small")
			Eventually(s.worker).Should(HaveField("Answers", And(Not(BeNil()), BeEmpty())))
		},
		Entry(nil, api.FilepathModeNested), Entry(nil, api.FilepathModeNone), Entry(nil, api.FilepathModeAggregated),
	)

	It("has no answers while its files are on their way, or its agent is silent", func() {
		s := newStep(nil)
		hurried := func(options *agent.Options) { options.HeartbeatInterval.Duration = time.Second }
		stop := s.serve(hurried)
		s.publish("small", s.asking("ConfigMap"))
		DeferCleanup(s.abandon)
		Eventually(s.worker).Should(hasSize("small"))
		stop()
		Eventually(s.worker).Should(Equal(pipelines.Worker{Destination: s.destination.Name}))
		s.serve(hurried)
		Eventually(s.worker).Should(hasSize("small"))

		s.publish("large", s.asking("ConfigMap"))
		Eventually(s.worker).Should(HaveField("Answers", Not(BeNil())))
		Expect(s.known).To(hasSize("large"))
	})

	It("follows a Secret's declared value, which no report or file shows", func(ctx SpecContext) {
		s, encode := newStep(nil), func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "size"}, StringData: map[string]string{"size": "first-value", "other": "private"}}
		s.Create(secret)
		s.serve()
		s.publish("", s.asking("Secret", "size"))
		Eventually(s.worker).Should(hasSize(encode("first-value")))
		s.Patch(secret, `{"stringData": {"size": "second-value"}}`)
		Eventually(s.worker).Should(hasSize(encode("second-value")))

		var reports troth.PlacementReportList
		Expect(cluster.Client.List(ctx, &reports, client.InNamespace(names.AgentNamespace(s.destination.Name)))).To(Succeed())
		var shown strings.Builder
		for _, report := range reports.Items {
			shown.WriteString(report.Report.Answers)
		}
		for _, content := range s.git.Files() {
			shown.Write(content)
		}
		Expect(shown.String()).To(And(ContainSubstring(`"sealed"`), Not(ContainSubstring("second-value")), Not(ContainSubstring(encode("second-value")))))
	})

	It("is told that a machine has no objects", func() {
		s := newStep(nil)
		s.serve(func(options *agent.Options) {
			options.Worker, options.Mode, options.StateDir, options.Directory.Path = nil, agent.ModeDirectory, GinkgoT().TempDir(), GinkgoT().TempDir()
		})
		s.publish("", s.asking("ConfigMap"))
		Eventually(s.worker).Should(answers(HaveField("Problem", ContainSubstring("is a machine"))))
	})

	It("is told that a Destination has no agent", func() {
		s := newStep(func(spec *api.DestinationSpec) { spec.Agent = nil })
		s.publish("", s.asking("ConfigMap"))
		Eventually(s.worker).Should(Equal(pipelines.Worker{Destination: s.destination.Name, NoAgent: true, Hopeless: true}))
	})
})
