package agent

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
)

const (
	concurrentReports = 4
	maxReportRetry    = 10 * time.Second
)

// reporter keeps the PlacementReports on the platform equal to what the agent has found. Nothing waits for it.
type reporter struct {
	client    client.Client
	namespace string
	pullSoon  func()
	queue     workqueue.TypedRateLimitingInterface[string]
	watch     following

	mu     sync.Mutex
	wanted map[string]troth.Report
	seen   map[string]troth.Report
	// metas has the metadata of each report that was seen.
	metas map[string]metav1.ObjectMeta
	// unechoed has the writes that the watch has yet to show.
	unechoed map[string]troth.Report
	// deleted holds when a report was seen to go. The platform deletes a report after
	// its index, so only a pull that started later can tell whether it is to come back.
	deleted map[string]time.Time
	// unsent has the reports that the platform lacks.
	unsent  sets.Set[string]
	lastErr string
	// serials are the ratchet's, which every report quotes.
	serials map[string]int64
}

func newReporter(c client.Client, namespace string, pullSoon func()) *reporter {
	return &reporter{
		client: c, namespace: namespace, pullSoon: pullSoon, unsent: sets.New[string](),
		wanted: map[string]troth.Report{}, seen: map[string]troth.Report{}, deleted: map[string]time.Time{},
		metas: map[string]metav1.ObjectMeta{}, unechoed: map[string]troth.Report{},
	}
}

// start writes reports in tasks until ctx ends.
func (r *reporter) start(ctx context.Context, tasks *sync.WaitGroup, platform dynamic.Interface) {
	r.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](minRetry, maxReportRetry))
	context.AfterFunc(ctx, r.queue.ShutDown)
	r.watch = follow(ctx, platform, selection{resource: troth.GroupVersion.WithResource("placementreports"), namespace: r.namespace}, r.reportChanged)
	for range concurrentReports {
		tasks.Go(func() {
			for r.writeNext(ctx) {
			}
		})
	}
}

// set tells whether the report differs from the last that was set, other than in its answers.
func (r *reporter) set(ctx context.Context, id string, report troth.Report) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.wanted[id]
	report.Serial = r.serials[id]
	if last == report {
		return false
	}
	if last.Answers = report.Answers; last != report {
		log.FromContext(ctx).Info("State changed", "id", id, "placement", report.Placement, "state", report.State, "cause", report.Message)
	}
	r.wanted[id] = report
	r.unsent.Insert(id)
	r.queue.Add(id)
	return last != report
}

// forget leaves a report as it is on the platform, which deletes it.
func (r *reporter) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.wanted, id)
	delete(r.unechoed, id)
	r.unsent.Delete(id)
}

// expect counts a report as unsent before it is set.
func (r *reporter) expect(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, set := r.wanted[id]; !set {
		r.unsent.Insert(id)
	}
}

func (r *reporter) behind() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.unsent) > 0
}

// pulled lets the reports come back that were deleted before a pull which did not make the agent forget them.
func (r *reporter) pulled(started time.Time, readable bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, when := range r.deleted {
		if !when.After(started) && (readable || r.wanted[id].State != troth.ReportRemoved) {
			delete(r.deleted, id)
			r.queue.Add(id)
		}
	}
}

func (r *reporter) reportChanged(object *unstructured.Unstructured, gone bool) {
	id := object.GetName()
	var report troth.PlacementReport
	// What does not convert is seen as different, and is overwritten.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &report)

	r.mu.Lock()
	defer r.mu.Unlock()
	if !gone {
		r.seen[id], r.metas[id] = report.Report, report.ObjectMeta
		if r.unechoed[id] == report.Report {
			delete(r.unechoed, id)
		}
		r.queue.Add(id)
		return
	}
	r.noteDeletion(id)
}

func (r *reporter) noteDeletion(id string) {
	delete(r.seen, id)
	delete(r.metas, id)
	delete(r.unechoed, id)
	// With no index either, nothing speaks of the placement any more.
	if r.wanted[id].Message == unfollowedMessage {
		delete(r.wanted, id)
		r.unsent.Delete(id)
	}
	r.deleted[id] = time.Now()
	r.pullSoon()
}

func (r *reporter) writeNext(ctx context.Context) bool {
	id, stopped := r.queue.Get()
	if stopped || ctx.Err() != nil {
		return false
	}
	defer r.queue.Done(id)
	err := r.write(ctx, id)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		if _, wanted := r.wanted[id]; wanted {
			r.unsent.Delete(id)
		}
		r.queue.Forget(id)
		return true
	}
	r.queue.AddRateLimited(id)
	if cause := stable(innermost(err).Error()); cause != r.lastErr && ctx.Err() == nil {
		r.lastErr = cause
		log.FromContext(ctx).Error(err, "Cannot report to the platform; applying goes on", "id", id)
	}
	return true
}

func (r *reporter) write(ctx context.Context, id string) error {
	synced := r.watch.synced()
	r.mu.Lock()
	want, wanted := r.wanted[id]
	_, deleted := r.deleted[id]
	if !wanted || deleted || r.seen[id] == want {
		r.mu.Unlock()
		return nil
	}
	meta, exists := r.metas[id]
	_, behind := r.unechoed[id]
	r.unechoed[id] = want
	r.mu.Unlock()
	if !synced || behind {
		return r.readAndWrite(ctx, id, want)
	}

	report := &troth.PlacementReport{ObjectMeta: *meta.DeepCopy(), Report: want}
	report.Namespace, report.Name = r.namespace, id
	var err error
	if exists {
		err = r.client.Update(ctx, report)
	} else {
		err = r.client.Create(ctx, report)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return r.readAndWrite(ctx, id, want)
	}
	return err
}

// readAndWrite is for when the watch may not have caught up with the last write, or with a restart.
func (r *reporter) readAndWrite(ctx context.Context, id string, want troth.Report) error {
	report := &troth.PlacementReport{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: id}}
	err := r.client.Get(ctx, client.ObjectKeyFromObject(report), report)
	switch {
	case apierrors.IsNotFound(err):
		if r.deletedSinceSeen(id) {
			return nil
		}
		report.Report = want
		return r.client.Create(ctx, report)
	case err != nil || report.Report == want:
		return err
	}
	report.Report = want
	return r.client.Update(ctx, report)
}

// deletedSinceSeen handles a deletion that a read has found before the watch did.
func (r *reporter) deletedSinceSeen(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, wanted := r.wanted[id]
	if _, seen := r.seen[id]; seen {
		r.noteDeletion(id)
	}
	_, deleted := r.deleted[id]
	return deleted || !wanted
}
