//go:build long

package delivery_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/sandbox/standin"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var deletable = []string{"store", "Secret", "Destination", "request", "Promise", "namespace"}

// deletionOrders are so many that any three objects are deleted in each of their orders, and differ with the seed.
// TROTH_TEST_ORDERS asks for more, up to all 720.
func deletionOrders() (chosen [][]string) {
	all := [][]string{nil}
	for _, next := range deletable {
		var longer [][]string
		for _, order := range all {
			for at := range len(order) + 1 {
				longer = append(longer, slices.Insert(slices.Clone(order), at, next))
			}
		}
		all = longer
	}
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)) //nolint:gosec // Any seed will do.
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	covered := sets.New[[3]string]()
	news := func(order []string) (triples [][3]string) {
		for i, a := range order {
			for j, b := range order[i+1:] {
				for _, c := range order[i+j+2:] {
					if !covered.Has([3]string{a, b, c}) {
						triples = append(triples, [3]string{a, b, c})
					}
				}
			}
		}
		return triples
	}
	wanted, _ := strconv.Atoi(os.Getenv("TROTH_TEST_ORDERS"))
	for n := len(deletable); len(all) > 0 && (covered.Len() < n*(n-1)*(n-2) || len(chosen) < wanted); {
		best := slices.MaxFunc(all, func(a, b []string) int { return len(news(a)) - len(news(b)) })
		covered.Insert(news(best)...)
		chosen, all = append(chosen, best), slices.DeleteFunc(all, func(order []string) bool { return slices.Equal(order, best) })
	}
	return chosen
}

// teardown is one order's objects.
type teardown struct {
	*scene.Scene
	order   []string
	objects map[string]client.Object
}

func (w *world) newTeardown(order []string, cleanup string, sharedNamespace bool) *teardown {
	GinkgoHelper()
	t := &teardown{Scene: scene.New(cluster.Client), order: order}
	branch := storeserver.Git{Spec: w.git.Spec, Secret: w.git.Secret}
	branch.Spec.Branch = t.ID
	store := t.UseGit(&branch)
	destination, promise, request := t.NewDestination("dev"), t.NewPromise(scene.Pipeline("render", "echo a >a")), t.NewRequest("one", "{}")
	destination.Spec.Cleanup = cleanup
	withCanaries(&destination.Spec)
	promise.Spec.Dependencies = []runtime.RawExtension{scene.Raw("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")}
	promise.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("drain", "true"))
	request.SetNamespace(t.ID + "-team")
	t.Namespace(request.GetNamespace())
	if sharedNamespace {
		// The namespace that is deleted then holds the Works, and the request is elsewhere.
		promise.Spec.Workflows.Config.PipelineNamespace = request.GetNamespace()
		request.SetNamespace(t.ID)
	}
	t.Create(destination)
	t.Create(promise)
	t.Create(request)
	t.objects = map[string]client.Object{
		"store": store, "Secret": t.Secret(nil), "Destination": destination, "request": request, "Promise": promise,
		"namespace": &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.ID + "-team"}},
	}
	return t
}

// waiting gives what an object's deletion waits for, or "gone". A namespace waits for its request, or for the Works in it.
func (t *teardown) waiting(name string) string {
	GinkgoHelper()
	text, err := t.Ready(t.objects[name])()
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return "gone"
	}
	Expect(err).NotTo(HaveOccurred())
	if name == "namespace" && t.waiting("request") != "gone" && t.objects["request"].GetNamespace() != t.ID {
		return t.waiting("request")
	}
	if name == "namespace" {
		for _, placement := range placements(client.InNamespace(t.objects[name].GetName())) {
			text += placement.Status.Delivery.Message
		}
	}
	return text
}

// takeWayOut does what a message advises, and nothing else.
func (t *teardown) takeWayOut(message string) {
	for advice, act := range map[string]struct{ object, patch string }{
		api.SkipDeleteWorkflowAnnotation: {"request", `{"metadata": {"annotations": {"troth.dev/skip-delete-workflow": "true"}}}`},
		"set spec.cleanup to none":       {"Destination", `{"spec": {"cleanup": "none"}}`},
	} {
		if strings.Contains(message, advice) {
			// The object may have gone meanwhile. If it stays, so does the message.
			_ = t.Client.Patch(context.Background(), t.objects[act.object], client.RawPatch(types.MergePatchType, []byte(act.patch)))
		}
	}
}

var _ = Describe("a store, its Secret, a Destination, a request, its Promise and its namespace", func() {
	goneOrAdvising := Or(Equal("gone"), ContainSubstring(api.SkipDeleteWorkflowAnnotation), ContainSubstring("cleanup: none"), ContainSubstring("set spec.cleanup to none"))

	for batch, orders := range slices.Collect(slices.Chunk(deletionOrders(), 24)) {
		It(fmt.Sprintf("go in any order, across restarts, or name a way out (batch %d)", batch+1), func(ctx SpecContext) {
			scene.Background(func(ctx context.Context) error { return standin.Run(ctx, cluster.Config) })
			w := newWorld(api.GitStateStoreKind)
			var all []*teardown
			for i, order := range orders {
				all = append(all, w.newTeardown(order, []string{api.CleanupAll, api.CleanupNone}[i%2], i%3 == 2))
			}
			for _, t := range all {
				t.AwaitReady(t.objects["request"])
			}
			for step := range deletable {
				deleteNext := func(parity int) {
					for i, t := range all {
						if (i/2+step)%2 == parity {
							t.Delete(t.objects[t.order[step]])
						}
					}
				}
				// Half are deleted as the manager stops, and half while there is none.
				deleteNext(0)
				w.restart(func() { deleteNext(1) })
				for _, t := range all {
					for _, name := range t.order[:step+1] {
						Eventually(t.waiting).WithArguments(name).Should(goneOrAdvising, "%s, after deleting %v", name, t.order[:step+1])
					}
				}
			}
			Eventually(func() (left []string) {
				for _, t := range all {
					for _, name := range t.order {
						if message := t.waiting(name); message != "gone" {
							left = append(left, fmt.Sprintf("%s in %v: %s", name, t.order, message))
							t.takeWayOut(message)
						}
					}
				}
				return left
			}).Should(BeEmpty())
			for _, t := range all {
				for _, list := range []client.ObjectList{&api.WorkList{}, &api.PromiseRevisionList{}, &api.ResourceBindingList{}, &apiextensionsv1.CustomResourceDefinitionList{}} {
					Expect(t.Client.List(ctx, list, client.MatchingLabels{api.PromiseNameLabel: t.ID})).To(Succeed())
					Expect(list).To(HaveField("Items", BeEmpty()), "%v", t.order)
				}
				Expect(placements(client.MatchingLabels{api.TargetDestinationLabel: t.ID + "-dev"})).To(BeEmpty(), "%v", t.order)
			}
		})
	}
})
