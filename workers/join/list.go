package join

import (
	"cmp"
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/version"
)

const pageSize = 500

// Worker is a Destination, with what its agent last said.
type Worker struct {
	Name string `json:"name"`
	// Mode is empty if there is no agent.
	Mode   string `json:"mode,omitempty"`
	GitOps string `json:"gitops,omitempty"`
	// Status is Removing, NotReady, NoAgent, or the reason of the condition AgentConnected.
	Status  string            `json:"status"`
	Message string            `json:"message,omitempty"`
	Labels  map[string]string `json:"labels"`
	Load    Load              `json:"load"`
	Lag     Lag               `json:"lag"`
	// Capacity is the most requests that it takes.
	Capacity *int32 `json:"capacity,omitempty"`
	Cordoned bool   `json:"cordoned,omitempty"`
	Draining bool   `json:"draining,omitempty"`
	// LastContact is by the worker's clock.
	LastContact time.Time `json:"lastContact,omitzero"`
	// Revision is the one that the agent last pulled.
	Revision string `json:"revision,omitempty"`
	// Version is the agent's.
	Version string `json:"version,omitempty"`
}

// Load is what is placed on a worker.
type Load struct {
	Requests      int `json:"requests"`
	ReadyRequests int `json:"readyRequests"`
	// Placements counts those of dependencies too.
	Placements int `json:"placements"`
}

// Lag counts the placements that are not ready on a worker.
type Lag struct {
	// Behind are on their way, or not yet confirmed.
	Behind int `json:"behind"`
	Failed int `json:"failed"`
}

// List gives every Destination, by name.
func List(ctx context.Context, clusters Clusters) ([]Worker, error) {
	s, err := clusters.open()
	if err != nil {
		return nil, err
	}
	var destinations api.DestinationList
	if err := s.platform.List(ctx, &destinations); err != nil {
		return nil, explainPlatform(err)
	}
	placements, err := s.placements(ctx, nil)
	if err != nil {
		return nil, err
	}
	return describe(ctx, s.platform, destinations.Items, placements)
}

// ListOf is List for a few Destinations. It reads the API server's cache, which picks their placements out of a large fleet's quickly.
func ListOf(ctx context.Context, platform client.Reader, destinations []api.Destination) ([]Worker, error) {
	if len(destinations) == 0 {
		return nil, nil
	}
	var labelled []string
	for _, destination := range destinations {
		labelled = append(labelled, names.Label(destination.Name))
	}
	among, err := labels.NewRequirement(api.TargetDestinationLabel, selection.In, labelled)
	if err != nil {
		return nil, err
	}
	var placements api.WorkPlacementList
	if err := platform.List(ctx, &placements, client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*among)}, kube.FromServerCache()); err != nil {
		return nil, explainPlatform(err)
	}
	return describe(ctx, platform, destinations, placements.Items)
}

func describe(ctx context.Context, platform client.Reader, destinations []api.Destination, placements []api.WorkPlacement) ([]Worker, error) {
	var leases coordinationv1.LeaseList
	if err := platform.List(ctx, &leases, client.MatchingFields{"metadata.name": troth.HeartbeatName}); err != nil {
		return nil, explainPlatform(err)
	}
	leaseIn, placedOn := map[string]coordinationv1.Lease{}, map[string][]api.WorkPlacement{}
	for _, lease := range leases.Items {
		leaseIn[lease.Namespace] = lease
	}
	for _, placement := range placements {
		placedOn[placement.Spec.TargetDestinationName] = append(placedOn[placement.Spec.TargetDestinationName], placement)
	}
	workers := make([]Worker, len(destinations))
	for i, destination := range destinations {
		workers[i] = workerOf(&destination, new(leaseIn[names.AgentNamespace(destination.Name)]))
		workers[i].Load, workers[i].Lag = loadOf(placedOn[destination.Name]), lagOf(placedOn[destination.Name])
	}
	return workers, nil
}

func (s *session) placements(ctx context.Context, selected client.MatchingLabels) ([]api.WorkPlacement, error) {
	var all []api.WorkPlacement
	for next := ""; ; {
		var page api.WorkPlacementList
		if err := s.platform.List(ctx, &page, selected, client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, explainPlatform(err)
		}
		if all, next = append(all, page.Items...), page.Continue; next == "" {
			return all, nil
		}
	}
}

func workerOf(destination *api.Destination, lease *coordinationv1.Lease) Worker {
	worker := Worker{Name: destination.Name, Status: "NoAgent", Labels: labels.Merge(destination.Labels, nil)}
	if worker.Cordoned, worker.Draining = schedule.Cordoned(destination), destination.Spec.Drain != nil; destination.Spec.Capacity != nil {
		worker.Capacity = &destination.Spec.Capacity.Requests
	}
	if destination.Spec.Agent != nil {
		// One unreadable record must not hide the fleet.
		joined, _ := recordOf(destination)
		told := troth.HeartbeatOf(lease)
		worker.Mode, worker.GitOps, worker.Revision = cmp.Or(told.Mode, string(joined.Mode)), joined.GitOps, told.Revision
		if version.Valid(told.Version) {
			worker.Version = told.Version
		}
		if lease.Spec.RenewTime != nil {
			worker.LastContact = lease.Spec.RenewTime.UTC().Truncate(time.Second)
		}
		worker.Status = api.NeverConnectedReason
		if connected := apimeta.FindStatusCondition(destination.Status.Conditions, api.AgentConnectedCondition); connected != nil {
			worker.Status, worker.Message = connected.Reason, connected.Message
		}
	}
	if cause := notReady(destination); cause != "" {
		worker.Status, worker.Message = "NotReady", "The Destination is not ready"+cause
	}
	if destination.DeletionTimestamp != nil {
		worker.Status = "Removing"
	}
	return worker
}

func loadOf(placements []api.WorkPlacement) Load {
	unready := map[[4]string]bool{}
	for _, placement := range placements {
		if spec := placement.Spec; spec.ResourceName != "" {
			request := [4]string{placement.Namespace, spec.PromiseName, spec.ResourceName, placement.Annotations[api.FolderAnnotation]}
			unready[request] = unready[request] || !placement.Status.Delivery.Ready
		}
	}
	load := Load{Requests: len(unready), Placements: len(placements)}
	for _, isUnready := range unready {
		if !isUnready {
			load.ReadyRequests++
		}
	}
	return load
}

func lagOf(placements []api.WorkPlacement) (lag Lag) {
	for _, placement := range placements {
		switch status := placement.Status; {
		case status.ObservedGeneration == placement.Generation && status.Delivery.Ready:
		case status.ObservedGeneration == placement.Generation && slices.Contains([]api.DeliveryState{api.DeliveryUnhealthy, api.DeliveryWriteFailed}, status.Delivery.State):
			lag.Failed++
		default:
			lag.Behind++
		}
	}
	return lag
}
