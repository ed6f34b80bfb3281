// Package observation tells a step what is known of the worker that has its output.
// It never passes on an answer about other files than the Work's, or from an agent that is silent.
package observation

import (
	"cmp"
	"context"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/pipelines"
)

// site is a placement with its Destination and its report, either of which may be nil.
type site struct {
	placement   *api.WorkPlacement
	destination *api.Destination
	report      *troth.Report
}

// Read gives what the manager's cache holds on a Work with at most one group. work may be nil.
// Of several Destinations, the first by name counts.
func Read(ctx context.Context, clients kube.Clients, work *api.Work) (pipelines.Worker, error) {
	if work == nil {
		work = &api.Work{}
	}
	at, err := siteOf(ctx, clients, work)
	if err != nil {
		return pipelines.Worker{}, err
	}
	worker, acted := judge(work, at)
	if !acted {
		return worker, nil
	}
	if worker.Answers = map[string]pipelines.Answer{}; len(observationsOf(work)) == 0 {
		return worker, nil
	}
	sheet := answer.Decode(at.report.Answers)
	var keys seal.Keys
	if holdsSecrets(sheet) {
		if keys, err = seal.Load(ctx, clients.Live); err != nil {
			return pipelines.Worker{}, err
		}
	}
	for _, asked := range observationsOf(work) {
		worker.Answers[asked.ID] = answerTo(asked, sheet, keys, layout.PlacementID(client.ObjectKeyFromObject(at.placement)))
	}
	return worker, nil
}

func observationsOf(work *api.Work) []api.Observation {
	if len(work.Spec.WorkloadGroups) == 0 {
		return nil
	}
	return work.Spec.WorkloadGroups[0].Observations
}

// siteOf finds the placement of a Work's group. For a Work with no group it finds one that has yet to go.
func siteOf(ctx context.Context, clients kube.Clients, work *api.Work) (site, error) {
	if work.Name == "" {
		return site{}, nil
	}
	var list api.WorkPlacementList
	if err := clients.List(ctx, &list, index.PlacementsOf(client.ObjectKeyFromObject(work))); err != nil {
		return site{}, err
	}
	groups := work.Spec.WorkloadGroups
	placements := slices.DeleteFunc(list.Items, func(p api.WorkPlacement) bool { return len(groups) > 0 && p.Spec.ID != groups[0].ID })
	if len(placements) == 0 {
		return site{}, nil
	}
	first := slices.MinFunc(placements, func(a, b api.WorkPlacement) int {
		return cmp.Or(cmp.Compare(aside(work, &a), aside(work, &b)), cmp.Compare(a.Spec.TargetDestinationName, b.Spec.TargetDestinationName), cmp.Compare(a.Name, b.Name))
	})
	at, destination := site{placement: &first}, &api.Destination{}
	if err := clients.Find(ctx, client.ObjectKey{Name: first.Spec.TargetDestinationName}, destination); err != nil {
		return at, client.IgnoreNotFound(err)
	}
	at.destination = destination
	var report troth.PlacementReport
	key := client.ObjectKey{Namespace: names.AgentNamespace(destination.Name), Name: layout.PlacementID(client.ObjectKeyFromObject(&first))}
	if err := clients.Get(ctx, key, &report); err != nil {
		return at, client.IgnoreNotFound(err)
	}
	at.report = &report.Report
	return at, nil
}

// aside ranks last a placement that is going, has earlier output, or is a copy that has yet to take over.
func aside(work *api.Work, placement *api.WorkPlacement) int {
	move, name := schedule.MovesOf(work)[placement.Spec.ID], placement.Spec.TargetDestinationName
	if placement.DeletionTimestamp != nil || placement.Spec.Definition != work.Spec.Definition || move.Done && name == move.From || !move.Done && name == move.To {
		return 1
	}
	return 0
}

// judge gives all but the answers, and tells whether the worker is known to have acted on the Work as it stands.
func judge(work *api.Work, at site) (worker pipelines.Worker, acted bool) {
	if at.placement == nil {
		empty := len(work.Spec.WorkloadGroups) == 0
		return pipelines.Worker{Hopeless: empty || unplaceable(work)}, empty
	}
	worker.Destination = at.placement.Spec.TargetDestinationName
	if at.destination == nil || leaving(at.destination) {
		worker.Hopeless = true
		return worker, false
	}
	worker.NoAgent = at.destination.Spec.Agent == nil
	worker.Hopeless = worker.NoAgent || abandoned(at.destination)
	return worker, !worker.NoAgent && delivery.Contact(at.destination).Holds() && written(work, at.placement) &&
		at.report != nil && at.report.Digest == at.placement.Status.Digest && (at.report.Answers != "" || len(observationsOf(work)) == 0)
}

// unplaceable is false of a Work that has merely yet to be scheduled.
func unplaceable(work *api.Work) bool {
	return work.Status.ObservedGeneration == work.Generation &&
		slices.ContainsFunc(work.Status.Destinations, func(d api.Delivery) bool { return d.State == api.DeliveryNoDestination })
}

// leaving is true of a Destination that is being deleted, and to which nothing more is written.
func leaving(destination *api.Destination) bool {
	return destination.DeletionTimestamp != nil && destination.Spec.Cleanup != api.CleanupAll
}

func abandoned(destination *api.Destination) bool {
	return destination.Annotations[api.AbandonAnnotation] == "true"
}

// written tells whether a placement's digest is that of this generation of work.
func written(work *api.Work, placement *api.WorkPlacement) bool {
	return len(work.Spec.WorkloadGroups) > 0 && placement.DeletionTimestamp == nil &&
		placement.Spec.Definition == work.Spec.Definition && placement.Spec.Generation == work.Generation && placement.Status.ObservedGeneration == placement.Generation &&
		placement.Status.Delivery.State != api.DeliveryNoDestination &&
		apimeta.IsStatusConditionTrue(placement.Status.Conditions, api.WriteSucceededCondition)
}
