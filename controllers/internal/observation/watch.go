package observation

import (
	"context"
	"errors"
	"strings"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/pipelines"
)

// Watch wakes a Work's owner whenever Read may give something else for it. reader is the cache's.
func Watch(ctx context.Context, informers cache.Informers, reader client.Reader, wake func(pipelines.Owner)) error {
	w := waker{reader, wake}
	return errors.Join(
		onChange(ctx, informers, &api.Work{}, func(work *api.Work) any { return unplaceable(work) }, w.work),
		onChange(ctx, informers, &api.WorkPlacement{}, func(placement *api.WorkPlacement) any { return placement.ResourceVersion },
			func(placement *api.WorkPlacement) { w.placement(ctx, placement) }),
		onChange(ctx, informers, &troth.PlacementReport{}, func(report *troth.PlacementReport) any {
			return [...]string{report.Report.Digest, report.Report.Answers}
		}, func(report *troth.PlacementReport) { w.report(ctx, report) }),
		onChange(ctx, informers, &api.Destination{}, func(destination *api.Destination) any {
			return [...]bool{destination.Spec.Agent == nil, leaving(destination), abandoned(destination), delivery.Contact(destination).Holds()}
		}, func(destination *api.Destination) { w.destination(ctx, destination) }),
	)
}

// onChange calls changed for an object that comes, goes, or has another gist, which must be comparable.
func onChange[T client.Object](ctx context.Context, informers cache.Informers, kind T, gist func(T) any, changed func(T)) error {
	informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	notify := func(item any) {
		if unknown, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = unknown.Obj
		}
		if object, ok := item.(T); ok {
			changed(object)
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(before, after any) {
		if gist(before.(T)) != gist(after.(T)) {
			notify(after)
		}
	}})
	return err
}

// waker follows a change back to an owner. A link that the cache lacks brings an event of its own when it comes.
type waker struct {
	reader client.Reader
	wake   func(pipelines.Owner)
}

func (w waker) work(work *api.Work) {
	if owner, owned := index.OwnerOf(work); owned {
		w.wake(owner)
	}
}

func (w waker) placement(ctx context.Context, placement *api.WorkPlacement) {
	var work api.Work
	if w.reader.Get(ctx, index.WorkOf(placement), &work, client.UnsafeDisableDeepCopy) == nil {
		w.work(&work)
	}
}

func (w waker) report(ctx context.Context, report *troth.PlacementReport) {
	namespace, name, _ := strings.Cut(report.Report.Placement, "/")
	var placement api.WorkPlacement
	if w.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &placement, client.UnsafeDisableDeepCopy) == nil {
		w.placement(ctx, &placement)
	}
}

func (w waker) destination(ctx context.Context, destination *api.Destination) {
	var placements api.WorkPlacementList
	if err := w.reader.List(ctx, &placements, index.PlacementsOn(destination.Name), client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Listing the placements on a Destination whose agent has changed", "destination", destination.Name)
	}
	for i := range placements.Items {
		w.placement(ctx, &placements.Items[i])
	}
}
