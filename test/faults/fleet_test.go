package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
)

// The steps of a history with fleet policies.
const (
	drain    verb = "drain"
	uncordon verb = "uncordon"
	approve  verb = "approve"
	// depend makes a request depend on another, and awaitHold waits until the deletion of that one says so.
	depend    verb = "depend"
	awaitHold verb = "await the hold on"
)

// policiesOf are a Promise's in such a history. A rollout goes on past failures, since some requests have nowhere to go.
func policiesOf(promise string) string {
	const staged = "rollout: {batchSize: 1, maxFailures: 1000}\n  "
	return map[string]string{
		chain: staged + "placement: {movable: true}",
		pool:  "approval: {when: 'request.spec.rev % 2 == 0'}\n  placement: {movable: true, prefer: [Healthy, LeastLoaded]}",
		mix:   staged + "placement: {prefer: [LeastLoaded]}",
	}[promise]
}

func (m *model) movable(r *request) bool { return m.policies && r.promise != mix }

func (m *model) unapproved(promise string, rev int) bool {
	return m.policies && promise == pool && rev%2 == 0 && !m.approved.Has(rev)
}

// askOfFleet takes in one of those steps.
func (m *model) askOfFleet(s step) {
	switch s.verb {
	case drain, uncordon:
		m.destination(s.destination.name).draining, m.drained, m.fleetChanged = s.verb == drain, true, true
	case approve:
		m.approved.Insert(m.requests[s.request].spec().Rev)
	case depend:
		m.requests[s.other].dependant = m.requests[s.request]
	}
}

// operate adds what operators do. It has dice of its own, so a history's other steps are the same with and without.
func (a *author) operate() {
	if !a.policies {
		return
	}
	for _, r := range a.liveRequests() {
		if a.unapproved(r.promise, r.spec().Rev) && a.operator.IntN(4) > 0 {
			a.add(step{verb: approve, request: r.requestKey})
		}
	}
	fleet := a.liveDestinations()
	switch d := fleet[a.operator.IntN(len(fleet))]; {
	case d.draining && a.operator.IntN(2) == 0:
		a.add(step{verb: uncordon, destination: destination{name: d.name}})
	case !d.draining && len(fleet) > 1 && a.operator.IntN(2) == 0:
		a.add(step{verb: drain, destination: destination{name: d.name}})
	}
}

// deleteInTheWrongOrder deletes a request while another depends on it.
func (a *author) deleteInTheWrongOrder() {
	live := a.liveRequests()
	for i := 1; a.policies && i < len(live); i++ {
		if live[i].namespace == live[0].namespace {
			a.add(step{verb: depend, request: live[i].requestKey, other: live[0].requestKey})
			a.add(step{verb: remove, request: live[0].requestKey})
			a.add(step{verb: awaitHold, request: live[0].requestKey})
			return
		}
	}
}

func (f *performance) takeOfFleet(ctx context.Context, s step) {
	patch := func(object client.Object, format string, args ...any) {
		succeed(f.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
	}
	awaitRequest := func(what string, holds func(*unstructured.Unstructured, api.TrothStatus) bool) {
		f.await(func() []breach {
			object := s.request.object()
			if f.Client.Get(ctx, client.ObjectKeyFromObject(object), object) != nil || !holds(object, must(workflow.StatusOf(object)).Troth) {
				return []breach{broke(converges, "%s does not %s", s.request, what)}
			}
			return nil
		})
	}
	switch s.verb {
	case drain:
		patch(f.destinationObject(s.destination.name), `{"spec": {"drain": {}}}`)
	case uncordon:
		patch(f.destinationObject(s.destination.name), `{"spec": {"drain": null}}`)
	case approve:
		var self authenticationv1.SelfSubjectReview
		succeed(f.Client.Create(ctx, &self))
		awaitRequest("ask for approval", func(object *unstructured.Unstructured, status api.TrothStatus) bool {
			if status.Approval == nil || status.Approval.Generation != object.GetGeneration() {
				return false
			}
			succeed(f.Client.Create(ctx, &troth.Approval{ObjectMeta: metav1.ObjectMeta{Namespace: s.request.namespace, GenerateName: "approval-"}, Spec: troth.ApprovalSpec{
				Promise: s.request.promise, Request: s.request.name, UID: object.GetUID(),
				Generation: object.GetGeneration(), Digest: status.Approval.Digest, Approver: self.Status.UserInfo.Username,
			}}))
			return true
		})
	case depend:
		patch(s.request.object(), `{"metadata": {"annotations": {%q: "%s/%s"}}}`, api.DependsOnAnnotation, s.other.promise, s.other.name)
		awaitRequest("pass on what it depends on", func(*unstructured.Unstructured, api.TrothStatus) bool {
			return slices.ContainsFunc(listed(ctx, f.Client, &api.ResourceBindingList{}), func(binding client.Object) bool { return binding.GetAnnotations()[api.DependsOnAnnotation] != "" })
		})
	case awaitHold:
		awaitRequest("wait for its dependant", func(_ *unstructured.Unstructured, status api.TrothStatus) bool {
			return status.Ready != nil && strings.Contains(status.Ready.Message, "which depends on it")
		})
	}
}

// movedOn tells whether a drain has made a copy of an object's pipeline elsewhere, which its worker has applied.
func (j *judge) movedOn(s stamp, from *destination) bool {
	r := j.byRev[s.rev]
	return j.drained && r != nil && j.movable(r) && slices.ContainsFunc(j.destinations, func(other *destination) bool {
		return other != from && slices.ContainsFunc(j.everStored[other.name].UnsortedList(), func(there stamp) bool {
			return j.byRev[there.rev] == r && (there.stage == s.stage || r.moved) && (other.cluster == "" || j.everApplied[other.name].Has(there))
		})
	})
}

// rolled takes in a request's status. Of those that were Ready before an upgrade, only one at a time may be on its way to the new version.
func (j *judge) rolled(r *request, claim readiness) {
	if claim.ready && claim.version == j.versions[r.promise] {
		r.readyAt = claim.version + 1
	}
	if claim.ready || claim.failing {
		r.settledAt = claim.version + 1
	}
	r.version = claim.version
	moving := func(one *request) bool {
		return one.promise == r.promise && !one.deleted && one.version == claim.version && one.readyAt > 0 && one.settledAt <= one.version
	}
	for _, other := range j.requests {
		if j.policies && r.promise != pool && other != r && moving(r) && moving(other) {
			j.record(broke(noHastyRollout, "%s and %s are both on their way to version %d", r.requestKey, other.requestKey, claim.version))
		}
	}
}
