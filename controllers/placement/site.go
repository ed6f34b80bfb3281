package placement

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/store"
)

// site is where a placement's files lie.
type site struct {
	placement   *api.WorkPlacement
	destination *api.Destination
	store       *statestore.Store
	// root is the Destination's folder in the store, and dir the placement's below it:
	// the root itself in the layout none, and the shared file in the layout aggregatedYAML.
	root, dir string
	// keepDropped, serial and questions go into the placement's index.
	keepDropped bool
	serial      int64
	questions   layout.Questions
}

func (s site) key() client.ObjectKey { return client.ObjectKeyFromObject(s.placement) }

func (s site) indexPath() string {
	return path.Join(s.root, layout.IndexPath(layout.PlacementID(s.key())))
}

func (s site) mode() string { return layout.Mode(s.destination) }

// stamp gives an index what its digest leaves out.
func (s site) stamp(listing *layout.Index) {
	listing.KeepDropped, listing.Serial, listing.Owner = s.keepDropped, s.serial, names.ID(holderOf(s.placement).request)
}

// named puts the store's name before an outcome's error.
func (s site) named(outcome store.Outcome) store.Outcome {
	if outcome.Err != nil {
		outcome.Err = fmt.Errorf("%s: %w", s.destination.Spec.StateStoreRef, outcome.Err)
	}
	return outcome
}

// version identifies content at this site.
func (s site) version(content string) string {
	if s.keepDropped {
		content += " keeping"
	}
	if s.serial != 0 {
		content += fmt.Sprint(" serial ", s.serial)
	}
	return names.ID(s.store.Location, s.root, s.dir, fmt.Sprint(s.destination.Spec.Agent != nil), content+s.questions.Fingerprint())
}

// claim gives the folder of a placement, or why it has none.
func (r *reconciler) claim(ctx context.Context, placement *api.WorkPlacement, destination *api.Destination) (dir string, refusal, err error) {
	switch refusal = layout.Check(destination); {
	case refusal != nil:
		return "", refusal, nil
	case layout.Mode(destination) == api.FilepathModeNone:
		return ".", nil, nil
	case layout.Mode(destination) == api.FilepathModeAggregated:
		return layout.AggregatedFile(destination), nil, nil
	}
	if dir, refusal = layout.PlacementDir(placement); refusal != nil {
		return "", refusal, nil
	}
	var rivals api.WorkPlacementList
	if err := r.List(ctx, &rivals, index.PlacementsBeside(placement), client.UnsafeDisableDeepCopy); err != nil {
		return "", nil, err
	}
	if first := slices.MinFunc(append(rivals.Items, *placement), seniority); first.UID != placement.UID {
		return "", fmt.Errorf("the folder %s belongs to WorkPlacement %s/%s; give one of their Works another promiseName, resourceName or pipeline label",
			dir, first.Namespace, first.Name), nil
	}
	return dir, nil, nil
}

// seniority puts first the placement that has written, and otherwise the oldest.
func seniority(a, b api.WorkPlacement) int {
	return cmp.Or(
		cmp.Compare(min(len(b.Status.Written), 1), min(len(a.Status.Written), 1)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.UID, b.UID),
	)
}

func (r *reconciler) open(ctx context.Context, placement *api.WorkPlacement, destination *api.Destination, dir string) (site, error) {
	open, err := r.stores.Lookup(ctx, destination.Spec.StateStoreRef)
	if err != nil {
		return site{}, err
	}
	return site{placement: placement, destination: destination, store: open, root: layout.Root(open.Path, destination.Spec.Path), dir: dir}, nil
}

// change is what is remembered of a placement's latest change, whose files are not kept.
type change struct {
	// digest is that of the change's index.
	digest string
	// announced is the last revision that the agent was told of.
	announced string
	// paths are the change's files, in the layout none.
	paths []string
	// loaded identifies the content that was last read, and secrets is how that has them.
	loaded  string
	secrets api.SecretsState
}

func (r *reconciler) changeOf(placement client.ObjectKey) *change {
	remembered, _ := r.changes.LoadOrStore(placement, &change{})
	return remembered.(*change)
}

// put asks for a change, whose load also gives the digest of its index. Once it
// is written, an agent that may not have read it is told to pull.
func (r *reconciler) put(at site, version string, reported *worker, load func() (store.Change, string, error)) (outcome store.Outcome, digest string) {
	latest := r.changeOf(at.key())
	outcome = at.store.Put(statestore.Owner{Kind: ownerKind, ObjectKey: at.key()}, version, func() (store.Change, error) {
		wanted, digest, err := load()
		if err == nil {
			latest.digest = digest
		}
		return wanted, err
	})
	if outcome.Written && reported != nil && (outcome.Changed || reported.on(latest.digest) == nil) && outcome.Revision != latest.announced {
		latest.announced = outcome.Revision
		r.announce(at.destination, outcome.Revision)
	}
	return at.named(outcome), latest.digest
}

// worker is what a Destination's agent has reported. Either report may be nil.
type worker struct {
	placement, store *troth.Report
	// contact is the Destination's AgentConnected condition.
	contact loop.Verdict
}

// workerOf gives nil for a Destination with no agent.
func (r *reconciler) workerOf(ctx context.Context, placement *api.WorkPlacement, destination *api.Destination) (*worker, error) {
	if destination.Spec.Agent == nil {
		return nil, nil
	}
	reported := &worker{contact: delivery.Contact(destination)}
	for name, into := range map[string]**troth.Report{layout.PlacementID(client.ObjectKeyFromObject(placement)): &reported.placement, troth.StoreReportName: &reported.store} {
		var report troth.PlacementReport
		switch err := r.Get(ctx, client.ObjectKey{Namespace: names.AgentNamespace(destination.Name), Name: name}, &report); {
		case err == nil:
			*into = &report.Report
		case !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	return reported, nil
}

// on gives the agent's report if it is about the index with this digest.
func (w *worker) on(digest string) *troth.Report {
	if w.placement == nil || w.placement.Digest != digest {
		return nil
	}
	return w.placement
}

// storeFailure is why the agent cannot read its store, if it cannot.
func (w *worker) storeFailure() string {
	if w.store == nil || w.store.State != troth.ReportFailed {
		return ""
	}
	return "The agent cannot read the state store: " + w.store.Message
}
