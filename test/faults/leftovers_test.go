package faults

import (
	"context"
	"fmt"
	"os"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/workload"
)

// agentNamespace holds an agent's own objects on its worker.
const agentNamespace = "troth-agent-system"

func listed(ctx context.Context, cluster client.Reader, list client.ObjectList, options ...client.ListOption) (objects []client.Object) {
	succeed(cluster.List(ctx, list, options...))
	succeed(apimeta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	}))
	return objects
}

// onPlatform lists what belongs to requests and Destinations.
func (f *performance) onPlatform(ctx context.Context) (objects []client.Object) {
	lists := []client.ObjectList{&api.DestinationList{}}
	for _, promise := range promiseNames {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kindOf(promise))
		lists = append(lists, list)
	}
	for _, list := range append(lists, &api.WorkPlacementList{}, &troth.ChunkList{}, &api.ResourceBindingList{}, &troth.ApprovalList{}, &batchv1.JobList{}) {
		objects = append(objects, listed(ctx, f.Client, list)...)
	}
	for _, work := range listed(ctx, f.Client, &api.WorkList{}, client.MatchingLabels{api.WorkTypeLabel: api.WorkTypeStaticDependency}) {
		// A staged dependency keeps its earlier output in these.
		objects = slices.DeleteFunc(objects, func(object client.Object) bool {
			return slices.Contains(workload.ChunksOf(work.(*api.Work)), object.GetName())
		})
	}
	return append(objects, listed(ctx, f.Client, &api.WorkList{}, client.HasLabels{api.ResourceNameLabel})...)
}

// leftovers asks the API servers themselves what remains once everything has been deleted.
func (f *performance) leftovers(ctx context.Context) (left []breach) {
	add := func(cluster string, objects ...client.Object) {
		for _, object := range objects {
			left = append(left, broke(noLeftover, "the %s still has %s", cluster, kube.Clients{Client: f.Client}.Describe(object)))
		}
	}
	add(platformCluster, f.onPlatform(ctx)...)
	for _, namespace := range listed(ctx, f.Client, &corev1.NamespaceList{}, client.HasLabels{api.DestinationLabel}) {
		if namespace.GetDeletionTimestamp() == nil {
			add(platformCluster, namespace)
		}
	}
	for name, worker := range f.workers {
		add(name, listed(ctx, worker.Client, &corev1.ConfigMapList{}, client.InNamespace(workloads))...)
		add(name, listed(ctx, worker.Client, &corev1.SecretList{}, client.InNamespace(workloads))...)
		add(name, listed(ctx, worker.Client, &corev1.ConfigMapList{}, client.InNamespace(agentNamespace), client.HasLabels{"troth.dev/inventory"})...)
	}
	for key, r := range f.judge.byRev {
		f.judge.locked(func() {
			if first := r.specs[0].Rev; r.promise == chain && key == first && f.judge.ranFor(r) && f.judge.runs[run{rev: first, stage: deleteStage}] == "" {
				left = append(left, broke(converges, "%s went without its delete pipeline", r.requestKey))
			}
		})
	}
	return left
}

func (j *judge) ranFor(r *request) bool {
	for what := range j.runs {
		if j.byRev[what.rev] == r {
			return true
		}
	}
	return false
}

// clearUp readies the platform for the next history, by force if this one failed.
func (f *performance) clearUp(ctx context.Context) {
	f.traps.disarm()
	if CurrentSpecReport().Failed() {
		journal := must(os.CreateTemp("", fmt.Sprintf("troth-faults-%d-*.log", f.seed)))
		must(journal.Write(f.journal.take()))
		succeed(journal.Close())
		AddReportEntry("History", fmt.Sprintf("%s\nJournal: %s\nReplay:  make faults SEED=%d HISTORIES=1", f.history, journal.Name(), f.seed))
	}
	Eventually(func() []client.Object {
		left := f.onPlatform(ctx)
		for _, object := range left {
			succeed(client.IgnoreNotFound(f.Client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground))))
			// A placement goes once its Destination has. If it went by force, its Work would make it again.
			if _, placement := object.(*api.WorkPlacement); !placement {
				succeed(client.IgnoreNotFound(f.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))))
			}
		}
		return left
	}).Should(BeEmpty())
	succeed(f.Client.Delete(ctx, f.storeObject))
	succeed(f.Client.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: f.id}}))
	for _, worker := range f.workers {
		empty(ctx, worker.Client, workloads, &corev1.ConfigMap{}, &corev1.Secret{})
		empty(ctx, worker.Client, agentNamespace, &corev1.ConfigMap{}, &corev1.Secret{})
	}
	// A bare API server has no controller that finishes deleting a namespace.
	for _, object := range listed(ctx, f.Client, &corev1.NamespaceList{}, client.HasLabels{api.DestinationLabel}) {
		empty(ctx, f.Client, object.GetName(), &troth.PlacementReport{}, &coordinationv1.Lease{})
		namespace := object.(*corev1.Namespace)
		succeed(f.Client.Delete(ctx, namespace))
		namespace.Spec.Finalizers, namespace.ResourceVersion = nil, ""
		succeed(f.Client.SubResource("finalize").Update(ctx, namespace))
	}
	for _, object := range listed(ctx, f.Client, &api.PromiseRevisionList{}) {
		if spec := object.(*api.PromiseRevision).Spec; spec.Version != fmt.Sprint("v", f.versions[spec.PromiseRef.Name]) {
			succeed(client.IgnoreNotFound(f.Client.Delete(ctx, object)))
		}
	}
}

func empty(ctx context.Context, cluster client.Client, namespace string, kinds ...client.Object) {
	for _, kind := range kinds {
		succeed(cluster.DeleteAllOf(ctx, kind, client.InNamespace(namespace)))
	}
}
