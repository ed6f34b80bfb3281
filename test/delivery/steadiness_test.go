//go:build long

package delivery_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

var _ = It("puts its files back on a branch that is rewound, force-pushed or deleted, and keeps the files of others", func() {
	w := newWorld(api.GitStateStoreKind)
	w.Destination("dev")
	work := w.work("one", "one", texts{"a": "1"})
	w.AwaitReady(work)
	w.rewrite(work, texts{"a": "2"})
	ours := w.Folder("dev", "one", "render") + "a"
	Eventually(w.texts).Should(Equal(texts{ours: "2"}))

	w.git.Run("update-ref", "refs/heads/main", "main~")
	Eventually(w.texts).Should(Equal(texts{ours: "2"}))

	w.SetDown(true)
	w.git.Run("update-ref", "-d", "refs/heads/main")
	w.Edit(map[string][]byte{"README": []byte("theirs")})
	theirs := w.git.Tip()
	w.SetDown(false)
	Eventually(w.texts).Should(Equal(texts{ours: "2", "README": "theirs"}))
	Expect(w.git.Run("rev-parse", "main~")).To(Equal(theirs))

	w.git.Run("update-ref", "-d", "refs/heads/main")
	Eventually(w.texts).Should(Equal(texts{ours: "2"}))
})

var _ = It("moves and flags no request among five equal Destinations, whichever cache a restart fills last", func() {
	w := newWorld(api.GitStateStoreKind)
	var settled []client.Object
	w.Promise(scene.Pipeline("render", "echo a >a"))
	// Each request is placed before the later Destinations exist, so a fresh choice would differ.
	for i, mode := range []string{api.FilepathModeAggregated, api.FilepathModeNested, api.FilepathModeNested, api.FilepathModeNested, api.FilepathModeNested} {
		destination := w.NewDestination(fmt.Sprint("equal-", i))
		destination.Spec.Filepath.Mode = mode
		w.Create(destination)
		settled = append(settled, destination, w.Request(fmt.Sprint("one-", i), "{}"), w.Request(fmt.Sprint("two-", i), "{}"))
		w.AwaitReady(settled...)
	}
	Eventually(w.works).Should(ContainElement(HaveField("Annotations", HaveKey(api.CheckpointAnnotation))))
	Consistently(func() []api.WorkPlacement { return placements(client.InNamespace(w.ID)) }).Should(HaveEach(HaveField("Labels", Not(HaveKey(api.MisplacedLabel)))))
	before, tip := placements(client.InNamespace(w.ID)), w.git.Tip()

	w.restart(func() {
		for _, slow := range []string{"/destinations", "/works", "/workplacements"} {
			var filled atomic.Bool
			config := cluster.ManagerConfig()
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(request *http.Request) (*http.Response, error) {
					if strings.HasSuffix(request.URL.Path, slow) && !filled.Load() {
						time.Sleep(time.Second)
						filled.Store(true)
					}
					return next.RoundTrip(request)
				})
			})
			stop := rig.StartManagerWith(config, cluster.ManagerOptions())
			Eventually(filled.Load).Should(BeTrue())
			Consistently(func() []api.WorkPlacement { return placements(client.InNamespace(w.ID)) }, 2*time.Second).Should(Equal(before), slow)
			stop()
		}
	})
	Expect(w.git.Tip()).To(Equal(tip))
})

var _ = It("keeps what others put on a Work, its WorkPlacement, a binding, a revision and a CRD", func(ctx SpecContext) {
	w := newWorld(api.GitStateStoreKind)
	w.Destination("dev")
	promise := w.Promise(scene.Pipeline("render", "field size >a"))
	request := w.Request("one", "{size: small}")
	w.AwaitReady(request)
	var bindings api.ResourceBindingList
	var revisions api.PromiseRevisionList
	Expect(w.Client.List(ctx, &bindings, client.InNamespace(w.ID))).To(Succeed())
	Expect(w.Client.List(ctx, &revisions, client.MatchingLabels{api.PromiseNameLabel: w.ID})).To(Succeed())
	work, crd := &w.works()[0], &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "things." + w.ID + ".example.com"}}
	binding := &bindings.Items[0]
	ours := []client.Object{work, placementOf(work), binding, &revisions.Items[0], crd}
	for _, object := range ours {
		w.Patch(object, `{"metadata": {"labels": {"theirs": "kept"}, "annotations": {"theirs": "kept"}}}`)
	}

	promise.Spec.API.Raw = []byte(strings.Replace(string(promise.Spec.API.Raw), `"plural":"things"`, `"plural":"things","shortNames":["th"]`, 1))
	promise.Spec.Workflows.Resource.Configure = scene.Steps(scene.Pipeline("render", "echo changed >a"))
	w.Respec(promise)
	Eventually(w.texts).Should(ContainElement("changed\n"))
	for _, object := range ours {
		now := kube.Blank(object)
		Expect(w.Client.Get(ctx, client.ObjectKeyFromObject(object), now)).To(Succeed())
		Expect(now.GetAnnotations()).To(HaveKeyWithValue("theirs", "kept"), "%T", object)
		// A binding's labels are its request's.
		if object != client.Object(binding) {
			Expect(now.GetLabels()).To(HaveKeyWithValue("theirs", "kept"), "%T", object)
			Expect(now.GetGeneration()).To(BeNumerically(">", object.GetGeneration()), "%T", object)
		}
	}
})

var _ = It("sweeps the Chunks that a crash left without a Work, once they are old", func(ctx SpecContext) {
	w := newWorld(api.GitStateStoreKind)
	w.Destination("dev")
	w.Promise(scene.Pipeline("render", "head -c 900000 /dev/urandom >blob"))
	w.AwaitReady(w.Request("one", "{}"))
	work := w.works()[0]
	for name, of := range map[string]string{"never-made": "absent", "never-updated": work.Name} {
		w.Create(&troth.Chunk{ObjectMeta: metav1.ObjectMeta{Namespace: w.ID, Name: name, Labels: map[string]string{api.WorkLabel: of}}, Data: []byte("a")})
	}
	sweep := func(before time.Time) (left []string) {
		manager, err := client.New(cluster.ManagerConfig(), client.Options{Scheme: w.Client.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		Expect((&workflow.Engine{Clients: kube.Clients{Client: manager, Live: manager}}).SweepChunks(ctx, before)).To(Succeed())
		var chunks troth.ChunkList
		Expect(w.Client.List(ctx, &chunks, client.InNamespace(w.ID))).To(Succeed())
		for _, chunk := range chunks.Items {
			left = append(left, chunk.Name)
		}
		return left
	}
	Expect(sweep(time.Now().Add(-time.Hour))).To(HaveLen(4))
	Expect(sweep(time.Now())).To(And(HaveLen(2), ConsistOf(workload.ChunksOf(&work))))
})

var _ = DescribeTable("a rival on the platform is answered a bounded number of times, and named", func(kind, label string) {
	w := newWorld(api.GitStateStoreKind)
	w.Destination("dev")
	promise := w.Promise(scene.Pipeline("render", "echo a >a"))
	request := w.Request("one", "{}")
	w.AwaitReady(request)
	var contested, telling client.Object = request.DeepCopy(), request
	switch kind {
	case "WorkPlacement":
		contested = placementOf(&w.works()[0])
	case "CustomResourceDefinition":
		contested, telling = &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "things." + w.ID + ".example.com"}}, promise
	}
	// revert takes the label off, and reports whether it was there.
	revert := func() bool {
		Expect(w.Client.Get(context.Background(), client.ObjectKeyFromObject(contested), contested)).To(Succeed())
		_, back := contested.GetLabels()[label]
		if back {
			w.Patch(contested, fmt.Sprintf(`{"metadata": {"labels": {%q: null}}}`, label))
		}
		return back
	}
	Eventually(func() (string, error) {
		revert()
		return w.Ready(telling)()
	}).Should(MatchRegexp(`something keeps undoing a change to %s \S*%s;`, kind, contested.GetName()))
	revert()
	Consistently(revert).Should(BeFalse())
	Expect(w.Files()).To(HaveLen(1))
},
	Entry("on a placement", "WorkPlacement", api.TargetDestinationLabel),
	Entry("on a request", "Thing", api.PromiseNameLabel),
	Entry("on a CRD", "CustomResourceDefinition", api.PromiseNameLabel),
)
