package trace

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/schedule"
)

// maxObjects bounds those that are listed for one placement.
const maxObjects = 200

// fleet finds a Destination by its name.
type fleet map[string]*api.Destination

func outputsOf(seen *Seen) (outputs []Output) {
	destinations := fleet{}
	for i := range seen.Destinations {
		destinations[seen.Destinations[i].Name] = &seen.Destinations[i]
	}
	if seen.LeftOut.Lacks(WorksPart) || seen.LeftOut.Lacks(PlacementsPart) {
		return summedUp(seen, destinations)
	}
	for i := range seen.Works {
		work := &seen.Works[i]
		for j := range work.Spec.WorkloadGroups {
			outputs = append(outputs, outputOf(seen, destinations, work, &work.Spec.WorkloadGroups[j]))
		}
	}
	return outputs
}

// summedUp has only the subject's own status to go by.
func summedUp(seen *Seen, destinations fleet) []Output {
	if len(seen.Subject.Status.Troth.Destinations) == 0 {
		return nil
	}
	output := Output{Placements: []Placement{}}
	for _, delivery := range seen.Subject.Status.Troth.Destinations {
		if delivery.Name != "" {
			output.Placements = append(output.Placements, placementOf(seen, destinations[delivery.Name], delivery))
		}
	}
	slices.SortStableFunc(output.Placements, byNeed)
	return []Output{output}
}

func outputOf(seen *Seen, destinations fleet, work *api.Work, group *api.WorkloadGroup) Output {
	key := client.ObjectKeyFromObject(work)
	output := Output{Work: key.String(), Pipeline: work.Labels[api.PipelineNameLabel], Directory: group.Directory, Wants: wantsOf(group), Placements: []Placement{}}
	output.Expressions, output.Keep = schedule.Describe(nil, schedule.Expressions(group)...), group.Keep
	placed := map[string]bool{}
	for i := range seen.Placements {
		stored := &seen.Placements[i]
		if stored.Namespace != work.Namespace || stored.Labels[api.WorkLabel] != names.Label(work.Name) || stored.Spec.ID != group.ID {
			continue
		}
		destination, delivery := destinations[stored.Spec.TargetDestinationName], deliveryOf(work, stored)
		for _, summed := range work.Status.Destinations {
			if summed.Name == delivery.Name {
				delivery.Move = summed.Move
			}
		}
		delivery.Chosen = schedule.ReasonsOf(work)[delivery.Name]
		placement := placementOf(seen, destination, delivery)
		placement.Name, placed[delivery.Name] = stored.Name, true
		if destination != nil {
			placement.Fit, placement.Store.Folder = new(Judge(work, group, destination)), folderOf(seen, destination, stored)
		}
		placement.Worker.list(seen.Objects[Group{key, group.ID}], delivery)
		output.Placements = append(output.Placements, placement)
	}
	for name, destination := range destinations {
		if !placed[name] {
			output.Candidates = append(output.Candidates, Judge(work, group, destination))
		}
	}
	slices.SortFunc(output.Placements, byNeed)
	slices.SortFunc(output.Candidates, byDistance)
	return output
}

// State is that of the part which most needs attention.
func (p Placement) State() State {
	switch p.Delivery {
	case api.DeliveryNoDestination:
		return Failed
	case api.DeliveryDelivered:
		return Done
	}
	return worstFirst[min(rank(p.Store.State), rank(p.Worker.State))]
}

func byNeed(a, b Placement) int {
	return cmp.Or(cmp.Compare(rank(a.State()), rank(b.State())), cmp.Compare(a.Destination, b.Destination))
}

// deliveryOf believes a placement's status only if it is about what the placement now is.
func deliveryOf(work *api.Work, placement *api.WorkPlacement) api.Delivery {
	going, current := placement.DeletionTimestamp != nil, placement.Status.ObservedGeneration == placement.Generation
	switch name := placement.Spec.TargetDestinationName; {
	case current && (going || placement.Spec.Generation == work.Generation):
		return placement.Status.Delivery
	case going || work.DeletionTimestamp != nil:
		return api.Delivery{Name: name, State: api.DeliveryRemoving}
	default:
		return api.Delivery{Name: name, State: api.DeliveryWriting}
	}
}

// placementOf takes a nil destination for one that has gone, or cannot be read.
func placementOf(seen *Seen, destination *api.Destination, delivery api.Delivery) Placement {
	store, worker := hops(delivery)
	placement := Placement{
		Destination: delivery.Name, Delivery: delivery.State, Chosen: delivery.Chosen, Move: delivery.Move,
		Store: Store{Standing: store, Revision: delivery.Revision}, Worker: Worker{Standing: worker, Count: delivery.Objects},
	}
	if destination != nil {
		if placement.Store.Name = destination.Spec.StateStoreRef.String(); store.State != Failed {
			placement.Store.Trouble = seen.Stores[destination.Spec.StateStoreRef].Trouble
		}
	}
	return placement
}

func folderOf(seen *Seen, destination *api.Destination, placement *api.WorkPlacement) string {
	store, known := seen.Stores[destination.Spec.StateStoreRef]
	dir, err := layout.PlacementDir(placement)
	if !known || err != nil || cmp.Or(destination.Spec.Filepath.Mode, api.FilepathModeNested) != api.FilepathModeNested {
		return ""
	}
	return path.Join(layout.Root(store.Path, destination.Spec.Path), dir)
}

// list gives each object the state that follows from a report, which counts them all and names only the first in trouble.
func (w *Worker) list(objects []Object, delivery api.Delivery) {
	objects = slices.Clone(objects)
	named := slices.IndexFunc(objects, func(object Object) bool { return object.leads(delivery.Message) })
	others := Unknown
	if count := delivery.Objects; w.State == Done || named >= 0 && count.Total-count.Ready == 1 {
		others = Done
	} else if w.State == Pending {
		others = Pending
	}
	for i := range objects {
		if objects[i].State = others; i == named {
			objects[i].State = w.State
		}
	}
	slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(rank(a.State), rank(b.State)) })
	w.Objects, w.MoreObjects = objects[:min(len(objects), maxObjects)], max(len(objects)-maxObjects, 0)
}

// String is as an agent names it.
func (o Object) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// leads reports whether an agent's message is about the object, to which the agent may have given the default namespace.
func (o Object) leads(message string) bool {
	defaulted := o
	defaulted.Namespace = cmp.Or(o.Namespace, "default")
	return strings.HasPrefix(message, o.String()+":") || strings.HasPrefix(message, defaulted.String()+":")
}
