// Package request reconciles the requests of Promises. Each Promise's kind has
// a controller of its own, which starts and stops while the manager runs.
package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
)

type reconciler struct {
	*workflow.Engine
	promise string
	kind    *Kind
}

func (r *reconciler) reconcile(ctx context.Context, object *unstructured.Unstructured) (ctrl.Result, error) {
	r.kind.inherit(object)
	// Its Promise says so.
	if rules.WouldLoseData(object) {
		return ctrl.Result{}, nil
	}
	var promise api.Promise
	if err := r.Get(ctx, client.ObjectKey{Name: r.promise}, &promise, client.UnsafeDisableDeepCopy); err != nil {
		// This controller is about to be stopped.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s, err := r.NewSubject(object, r.kind.Resource, &promise)
	if err != nil {
		return ctrl.Result{}, err
	}
	if waiting, err := r.takeUp(ctx, s); waiting || err != nil {
		return ctrl.Result{RequeueAfter: workflow.RestoreRecheck}, err
	}
	if err := r.noteHealth(ctx, s); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.CarryWishes(ctx, s); err != nil {
		return ctrl.Result{}, err
	}
	paused := workflow.Labelled(object, api.PausedLabel) || workflow.Labelled(&promise, api.PausedLabel)
	if object.GetDeletionTimestamp() != nil {
		return r.finalize(ctx, s, &promise, paused)
	}
	return r.configure(ctx, s, &promise, paused)
}

// takeUp takes charge of a request. One that was restored first waits for what was backed up with it.
func (r *reconciler) takeUp(ctx context.Context, s *workflow.Subject) (waiting bool, _ error) {
	var lacking string
	if s.Restored() {
		if bindings, err := r.bindings(ctx, s.Owner); err != nil {
			return false, err
		} else if len(bindings) == 0 {
			lacking = "its ResourceBinding"
		}
	}
	verdict, err := r.Recover(ctx, s, lacking, func(object client.Object) { workflow.SetLabel(object, api.PromiseNameLabel, r.promise) })
	if err != nil || verdict == (loop.Verdict{}) {
		return false, err
	}
	s.SetReady(verdict)
	return true, s.Save(ctx)
}

func (r *reconciler) configure(ctx context.Context, s *workflow.Subject, promise *api.Promise, paused bool) (ctrl.Result, error) {
	var binding *api.ResourceBinding
	var unbound, unconverted loop.Verdict
	var err error
	if s.IsDryRun() {
		unbound, err = r.standIn(ctx, s, promise)
	} else {
		binding, unbound, err = r.bind(ctx, s, promise)
	}
	if err == nil && unbound == (loop.Verdict{}) {
		unconverted, err = r.present(ctx, s)
	}
	if loop.Passing(err) {
		return ctrl.Result{}, err
	} else if err != nil {
		s.SetReady(loop.False(api.VersionUnavailableReason, "Its version is not known, after an error in "+err.Error()))
		return ctrl.Result{}, errors.Join(err, s.Save(ctx))
	}

	unapproved, err := r.checkApproval(ctx, s, promise)
	if err == nil && isWriting(s) {
		// They were put off, and have to be there before the request is ready.
		var works []api.Work
		if works, err = r.Works(ctx, s.Owner); err == nil {
			err = r.keepRecords(ctx, s, binding, works)
		}
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	barred, read := cmp.Or(s.Misannotated(), unapproved), s.Object.GetResourceVersion()
	offer, bound := offerOf(promise), unbound == loop.Verdict{}
	if offer.open && unconverted != (loop.Verdict{}) {
		offer.open, offer.undecided, offer.why = false, true, unconverted
	}
	gate := workflow.Gate{Paused: paused, Held: !offer.open || !bound || barred != loop.Verdict{}, Closing: promise.DeletionTimestamp != nil}
	var works []api.Work
	result, err := r.Reconcile(ctx, s, gate, func(standing workflow.Standing) {
		works = standing.Works
		switch {
		case !bound:
			standing.Done, standing.Held = false, true
			if loop.VerdictOf(s.Status.Troth.Ready) != unbound && !paused {
				s.Announce(loop.False("FailedPromiseRevisionLookup", unbound.Message))
			}
		case barred != loop.Verdict{}:
			standing.Done, standing.Held = false, true
		case standing.Done:
			noteVersion(s)
		}
		notePromise(s, standing, offer)
		s.SetReady(s.Assess(standing, paused, cmp.Or(unbound, barred, offer.why)))
	})
	if err == nil && isWriting(s) && s.Object.GetResourceVersion() != read {
		// That write brings another reconcile. In a burst, it comes after other requests' output has started on its way.
		return result, nil
	}
	if err != nil {
		binding = nil
	}
	return result, errors.Join(err, r.keepRecords(ctx, s, binding, works))
}

func isWriting(s *workflow.Subject) bool {
	return loop.VerdictOf(s.Status.Troth.Ready).Reason == string(api.DeliveryWriting)
}

// keepRecords copies a saved status to its checkpoint, and to the binding, if there is one.
func (r *reconciler) keepRecords(ctx context.Context, s *workflow.Subject, binding *api.ResourceBinding, works []api.Work) error {
	err := r.Checkpoint(ctx, s, works)
	if binding == nil || err != nil {
		return err
	}
	read := binding.ResourceVersion
	err = r.EditStatus(ctx, binding, func() { noteUpgrade(binding, &s.Status, s.Field(versionField)) })
	loop.WroteIfChanged(ctx, r.Client, binding, read)
	return client.IgnoreNotFound(err)
}

// offer is whether a Promise serves requests.
type offer struct {
	open bool
	// undecided is true until the Promise's controller has seen its latest spec.
	undecided bool
	why       loop.Verdict
}

func offerOf(promise *api.Promise) offer {
	ready := promise.Status.Troth.Ready
	switch {
	case promise.DeletionTimestamp != nil:
		return offer{why: loop.False(api.PromiseUnavailableReason, fmt.Sprintf("Promise %s is being deleted", promise.Name))}
	case ready == nil || ready.ObservedGeneration != promise.Generation || promise.Status.Version != promise.Labels[api.PromiseVersionLabel]:
		return offer{undecided: true, why: loop.Unknown(api.PromiseUnavailableReason, fmt.Sprintf("Promise %s is being updated", promise.Name))}
	case promise.Status.Status != api.PromiseAvailable:
		// Whoever made the request may not be able to read the Promise.
		why := loop.VerdictOf(ready)
		if why.Reason == api.PipelineFailingReason || why.Reason == api.PipelineFailedReason {
			why.Message = "Its own pipeline is failing. The log is on the Promise, since it may hold the platform's secrets"
		}
		why.Reason, why.Message = api.PromiseUnavailableReason, fmt.Sprintf("Promise %s is unavailable: %s", promise.Name, why.Message)
		return offer{why: why}
	}
	return offer{open: true}
}

// notePromise keeps Kratix's PromiseAvailable, which a request has only once it has had to wait.
func notePromise(s *workflow.Subject, standing workflow.Standing, promise offer) {
	switch {
	case standing.Held && !promise.open && !promise.undecided:
		s.Set(api.PromiseAvailableCondition, loop.False("PromiseRequirementsNotInstalled", "Promise Requirements are not installed"))
		// A request that is up to date may not run again, and would lose its pipeline's message.
		if s.Status.ObservedGeneration != s.Object.GetGeneration() {
			s.Status.Message = "Pending"
		}
	case promise.open && apimeta.FindStatusCondition(s.Status.Conditions, api.PromiseAvailableCondition) != nil:
		s.Set(api.PromiseAvailableCondition, loop.True("PromiseAvailable", "Promise Requirements are met"))
	}
}
