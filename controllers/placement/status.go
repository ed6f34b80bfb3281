package placement

import (
	"cmp"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/store"
)

// observed is how a placement's write stands. The zero value says nothing new.
type observed struct {
	// orphaned is true when the Destination has gone.
	orphaned bool
	// version identifies what should be written, and digest its index.
	version, digest string
	outcome         store.Outcome
	// intact is true when this version was written earlier, so that a store that is down takes nothing away.
	intact bool
	worker *worker
	// files are the paths that a write has left the placement, in the layout none.
	files   []string
	secrets api.SecretsState
	// keyed is true when the index names a platform key.
	keyed bool
}

func isWritten(placement *api.WorkPlacement) bool {
	return apimeta.IsStatusConditionTrue(placement.Status.Conditions, api.WriteSucceededCondition)
}

func summarize(placement *api.WorkPlacement, seen observed) {
	status, name := &placement.Status, placement.Spec.TargetDestinationName
	set := func(conditionType string, verdict loop.Verdict) {
		verdict.Set(&status.Conditions, conditionType, placement.Generation)
	}
	ready := loop.True("WorkloadsWrittenToTargetDestination", "Ready")
	switch {
	case seen.orphaned:
		status.Delivery = delivery.New(name, api.DeliveryNoDestination,
			"The Destination no longer exists; recreate it, or delete WorkPlacement %s/%s to place the output afresh", placement.Namespace, placement.Name)
	case seen.outcome.Written || seen.intact:
		if seen.outcome.Written {
			if seen.outcome.Changed || status.VersionID == "" {
				status.VersionID = seen.outcome.Revision
			}
			status.Written, status.Digest, status.Files = seen.version, seen.digest, seen.files
			status.Secrets = seen.secrets
		}
		set(api.WriteSucceededCondition, loop.True("WorkloadsWrittenToStateStore", "Workloads written to State Store"))
		status.Delivery = onWorker(name, seen.worker, status.Digest)
		status.Delivery.Revision, status.Delivery.Objects = status.VersionID, objectsOn(seen.worker, status.Digest)
	case seen.outcome.Err != nil:
		// Part of a failed write may have landed, so what was there before is no longer known.
		status.Written = ""
		ready = loop.False("WorkloadsFailedWrite", "Failing")
		set(api.WriteSucceededCondition, loop.False(ready.Reason, seen.outcome.Err.Error()))
		status.Delivery = delivery.New(name, api.DeliveryWriteFailed, "The files cannot be written: %v", seen.outcome.Err)
	default:
		// A write is under way. Until it ends, the old observedGeneration says so at no cost.
		return
	}

	scheduled := loop.True("ScheduledToDestination", "Scheduled to correct Destination")
	if seen.orphaned || placement.Labels[api.MisplacedLabel] == "true" {
		scheduled = loop.False(api.DestinationSelectorMismatchReason, "The Destination no longer matches the selectors")
		if ready.Holds() {
			ready = loop.False(api.MisplacedReason, "Misplaced")
		}
		status.Delivery.Message = cmp.Or(status.Delivery.Message, scheduled.Message+"; delete WorkPlacement "+placement.Name+" to move the output")
	}
	set(api.ScheduleSucceededCondition, scheduled)
	set(meta.ReadyCondition, ready)
	status.ObservedGeneration = placement.Generation
}

// onWorker is the delivery of files that are written, under an index with this digest.
func onWorker(destination string, reported *worker, digest string) api.Delivery {
	if reported == nil {
		return delivery.New(destination, api.DeliveryDelivered, "")
	}
	switch report := reported.on(digest); {
	case reported.silence() != "":
		return delivery.New(destination, api.DeliveryWorkerSilent, "%s", reported.silence())
	case report == nil && reported.contact.Reason == api.NeverConnectedReason:
		return delivery.New(destination, api.DeliveryProgressing, "Waiting for the agent to apply the files. %s", reported.contact.Message)
	case report == nil && reported.storeFailure() != "":
		return delivery.New(destination, api.DeliveryUnhealthy, "%s", reported.storeFailure())
	case report == nil:
		return delivery.New(destination, api.DeliveryProgressing, "Waiting for the agent to apply the files")
	case report.State == troth.ReportHealthy:
		return delivery.New(destination, api.DeliveryHealthy, "%s", report.Message)
	case report.State == troth.ReportFailed:
		return delivery.New(destination, api.DeliveryUnhealthy, "%s", report.Message)
	default:
		return delivery.New(destination, api.DeliveryProgressing, "%s", report.Message)
	}
}

// objectsOn counts the objects of the index with this digest. None of a silent worker's is known to be ready.
func objectsOn(reported *worker, digest string) api.ObjectCount {
	if reported == nil || reported.on(digest) == nil {
		return api.ObjectCount{}
	}
	if reported.silence() != "" {
		return api.ObjectCount{Total: reported.placement.Objects}
	}
	return api.ObjectCount{Ready: reported.placement.ReadyObjects, Total: reported.placement.Objects}
}
