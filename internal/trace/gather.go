package trace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/runlog"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/workload"
)

// maxChunks bounds the output that is fetched only to name its objects.
const maxChunks = 4

// What can be left out of a view.
var (
	RunsPart         = caller.Part{ID: "runs", What: "runs"}
	WorksPart        = caller.Part{ID: "works", What: "Works"}
	PlacementsPart   = caller.Part{ID: "placements", What: "placements"}
	DestinationsPart = caller.Part{ID: "destinations", What: "Destinations"}
	StoresPart       = caller.Part{ID: "stores", What: "state stores"}
	ObjectsPart      = caller.Part{ID: "objects", What: "the names of objects"}
)

// Depth is how much Gather reads.
type Depth int

const (
	// ForVerdict is enough for the cause and the advice.
	ForVerdict Depth = iota
	// Whole also unpacks the output, to name its objects.
	Whole
)

// Seen is what the caller could read.
type Seen struct {
	Subject *request.Subject
	// Parts are the requests among the objects that its deliveries' messages name.
	Parts []request.Address
	Runs  []runlog.Run
	// Works are the subject's, and Placements are theirs.
	Works        []api.Work
	Placements   []api.WorkPlacement
	Destinations []api.Destination
	Stores       map[api.StateStoreReference]SeenStore
	Objects      map[Group][]Object
	LeftOut      caller.Omissions
}

// SeenStore is what a view needs of a state store of either kind.
type SeenStore struct {
	Path string
	// Trouble is empty while it is ready.
	Trouble string
}

// Group names a group of a Work.
type Group struct {
	Work client.ObjectKey
	ID   string
}

// Gather reads what lies below a subject. What it cannot read is left out, so it fails only if ctx ends, and then gives what it has.
func Gather(ctx context.Context, offered *catalog.Source, subject *request.Subject, depth Depth) (*Seen, error) {
	c, seen := offered.Client, &Seen{Subject: subject, Stores: map[api.StateStoreReference]SeenStore{}, Objects: map[Group][]Object{}}
	if subject.Owner().Promise != "" {
		var err error
		seen.Runs, err = runlog.Kept(ctx, c, subject)
		seen.LeftOut.Note(RunsPart, err)
		seen.LeftOut.Note(WorksPart, seen.readWorks(ctx, c))
	}
	for i := range seen.Works {
		if seen.readPlacements(ctx, c, &seen.Works[i]); depth == Whole {
			seen.readObjects(ctx, c, &seen.Works[i])
		}
	}
	var fleet api.DestinationList
	if len(seen.Works)+len(subject.Status.Troth.Destinations) > 0 {
		seen.LeftOut.Note(DestinationsPart, c.List(ctx, &fleet))
		seen.Destinations = fleet.Items
	} else if !subject.Verdict().Holds() {
		// The advice depends on whether the caller is an operator.
		seen.LeftOut.Note(DestinationsPart, c.List(ctx, &fleet, client.Limit(1)))
	}
	seen.readParts(ctx, offered)
	used := sets.New(subject.Summary().Destinations...)
	for _, destination := range seen.Destinations {
		if _, known := seen.Stores[destination.Spec.StateStoreRef]; !known && used.Has(destination.Name) && !seen.LeftOut.Lacks(StoresPart) {
			seen.LeftOut.Note(StoresPart, seen.readStore(ctx, c, destination.Spec.StateStoreRef))
		}
	}
	return seen, ctx.Err()
}

// readWorks looks beside the subject, and where its pipelines run.
func (s *Seen) readWorks(ctx context.Context, c *caller.Client) error {
	owner := s.Subject.Owner()
	selector := api.PromiseNameLabel + "=" + owner.Promise + "," + api.ResourceNameLabel + "=" + owner.Name
	if owner.IsPromise() {
		selector = api.PromiseNameLabel + "=" + owner.Promise + ",!" + api.ResourceNameLabel
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return err
	}
	home := cmp.Or(owner.Namespace, api.SystemNamespace)
	var found []api.Work
	for _, namespace := range sets.List(sets.New(home, cmp.Or(s.Subject.Status.Troth.Workflow.Namespace, home))) {
		var works api.WorkList
		if err := c.List(ctx, &works, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: parsed}, kube.FromServerCache()); err != nil {
			return err
		}
		// Namesakes from other namespaces may share a pipelineNamespace.
		found = append(found, slices.DeleteFunc(works.Items, func(work api.Work) bool {
			return !owner.IsPromise() && cmp.Or(work.Labels[api.ResourceNamespaceLabel], work.Namespace) != owner.Namespace
		})...)
	}
	s.Works = found
	return nil
}

func (s *Seen) readPlacements(ctx context.Context, c *caller.Client, work *api.Work) {
	var placements api.WorkPlacementList
	s.LeftOut.Note(PlacementsPart, c.List(ctx, &placements, client.InNamespace(work.Namespace), client.MatchingLabels{api.WorkLabel: names.Label(work.Name)}, kube.FromServerCache()))
	s.Placements = append(s.Placements, placements.Items...)
}

func (s *Seen) readObjects(ctx context.Context, c *caller.Client, work *api.Work) {
	for i := range work.Spec.WorkloadGroups {
		group := &work.Spec.WorkloadGroups[i]
		objects, err := objectsOf(ctx, c, work, group)
		s.LeftOut.Note(ObjectsPart, err)
		s.Objects[Group{client.ObjectKeyFromObject(work), group.ID}] = objects
	}
}

// unpack leaves sealed the files that the caller has no key for.
func unpack(ctx context.Context, c *caller.Client, work *api.Work, group *api.WorkloadGroup) (files map[string][]byte, err error) {
	if len(group.Chunks) > maxChunks {
		return nil, fmt.Errorf("the output in Work %s/%s has more than %d Chunks", work.Namespace, work.Name, maxChunks)
	}
	if files, err = workload.Unpack(ctx, c, work.Namespace, group); apierrors.IsForbidden(err) {
		// The refusal is reported all the same.
		files, _ = workload.UnpackSealed(ctx, c, work.Namespace, group)
	}
	return files, err
}

func objectsOf(ctx context.Context, c *caller.Client, work *api.Work, group *api.WorkloadGroup) (objects []Object, _ error) {
	files, err := unpack(ctx, c, work, group)
	if err != nil {
		return nil, err
	}
	// The worker's report says which file does not parse.
	parsed, _ := manifest.Parse(files)
	for _, object := range parsed {
		objects = append(objects, Object{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()})
	}
	return objects, nil
}

func (s *Seen) readStore(ctx context.Context, c *caller.Client, ref api.StateStoreReference) error {
	var git api.GitStateStore
	var bucket api.BucketStateStore
	object, core, status := client.Object(&git), &git.Spec.StateStoreCore, &git.Status
	if ref.Kind == api.BucketStateStoreKind {
		object, core, status = &bucket, &bucket.Spec.StateStoreCore, &bucket.Status
	}
	if err := c.Get(ctx, client.ObjectKey{Name: ref.Name}, object); err != nil {
		// A placement's own status says that its store is missing.
		return client.IgnoreNotFound(err)
	}
	store := SeenStore{Path: core.Path}
	if ready := apimeta.FindStatusCondition(status.Conditions, meta.ReadyCondition); ready != nil && ready.Status == metav1.ConditionFalse {
		store.Trouble = ready.Message
	}
	s.Stores[ref] = store
	return nil
}
