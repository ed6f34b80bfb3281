package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/lib/names"
)

// AnnotatedInterval reads the value of the interval annotation, and tells whether it counts.
func AnnotatedInterval(value string) (interval time.Duration, valid bool) {
	interval, err := time.ParseDuration(value)
	return interval, err == nil && interval >= time.Minute
}

// Terms are what a subject takes from its Promise.
type Terms struct {
	// Definition is that of the Version in use.
	Definition *definition.Definition
	Version    string
	// Binding is the version that a request's binding names, which may be latest.
	Binding string

	// live is the hash of the Promise as it is now. A change runs pinned requests too, unless there is a rollout policy.
	live  string
	round string
	// behind is true while a rollout keeps a request at an earlier version, whose pipelines do not know the API's new fields.
	behind bool
	// recalled are the versions whose runs are stopped when a rollout reaches them.
	recalled []string
	// interval is the one that the revision's annotation sets, if any.
	interval time.Duration
}

// Revisions lists a Promise's revisions. They are the cache's own, and must not be changed.
func (e *Engine) Revisions(ctx context.Context, promise string) ([]api.PromiseRevision, error) {
	var revisions api.PromiseRevisionList
	err := e.List(ctx, &revisions, index.RevisionsOf(promise), client.UnsafeDisableDeepCopy)
	return revisions.Items, err
}

// RevisionAt gives the revision of a version, or nil.
func RevisionAt(revisions []api.PromiseRevision, version string) *api.PromiseRevision {
	if at := slices.IndexFunc(revisions, func(revision api.PromiseRevision) bool { return revision.Spec.Version == version }); at >= 0 {
		return &revisions[at]
	}
	return nil
}

// TermsAt gives the terms of one version of a Promise. If there is no such
// version it reports so, and gives the current pipelines, which must not be run.
func (e *Engine) TermsAt(promise *api.Promise, revisions []api.PromiseRevision, version string) (_ Terms, found bool) {
	current := e.Definitions.Of(promise)
	terms := Terms{Definition: current, Version: version, live: current.Hash, round: promise.Status.Troth.RequestsRound}
	if rollout := promise.Status.Troth.Rollout; rollout != nil {
		terms.recalled = rollout.Recalled
	}
	revision, isCurrent := RevisionAt(revisions, version), version == promise.CurrentVersion()
	if revision == nil {
		return terms, isCurrent
	}
	if interval, valid := AnnotatedInterval(revision.Annotations[api.IntervalAnnotation]); valid {
		terms.interval = interval
	}
	// The current revision follows the Promise, so its copy may be behind.
	if !isCurrent {
		terms.Definition = e.Definitions.OfRevision(revision)
	}
	if promise.Spec.Rollout != nil {
		terms.live, terms.behind = terms.Definition.Hash, !isCurrent
	}
	return terms, true
}

// inputs hashes everything whose change runs the workflow again. Generations
// would not do: deletion raises one, and a restore resets it.
func (s *Subject) inputs() string {
	if s.Owner.IsPromise() {
		return s.Definition.Hash
	}
	known := s.Object
	if s.behind {
		// The API server fills in a new field's default when it reads the request, and that is no reason to run.
		known = s.Definition.WithoutUnknown(known)
	}
	encoded := declared(known)
	switch {
	case s.IsDryRun():
		return names.ID(encoded)
	case s.action() == api.ActionDelete:
		return names.ID(encoded, s.Version, s.Definition.Hash)
	}
	return names.ID(encoded, s.Version, s.Definition.Hash, s.live)
}

// declared is all of a request that its generation counts.
func declared(request *unstructured.Unstructured) string {
	fields := maps.Clone(request.Object)
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(fields, key)
	}
	encoded, _ := json.Marshal(fields) //nolint:errchkjson // It was decoded from JSON.
	return string(encoded)
}

// Digests gives one of a request's spec, which outlasts a restore, and one of its generation, which outlasts a new default in the schema.
// Where requests are converted, an annotation can change the spec with no new generation.
func Digests(request *unstructured.Unstructured, converted bool) (spec, generation string) {
	spec, counted := names.ID(declared(request), fmt.Sprint(rules.KeptOf(request))), request.GetGeneration()
	if request.GetDeletionTimestamp() != nil {
		// A deletion raises it, and changes nothing that was approved.
		counted--
	}
	parts := []string{string(request.GetUID()), strconv.FormatInt(counted, 10)}
	if converted {
		parts = append(parts, spec)
	}
	return spec, names.ID(parts...)
}

// situation gathers what plan needs of a subject.
func (e *Engine) situation(s *Subject, gate Gate) situation {
	gate.Held = gate.Held || s.Definition.Invalid != nil
	seen := situation{
		Gate: gate, origin: origin{action: s.action(), inputs: s.inputs()}, namespace: s.namespace(), runID: s.runID,
		manual: Labelled(s.Object, api.ManualReconciliationLabel), suspended: Labelled(s.Object, api.WorkflowSuspendedLabel),
		keepFailed: !e.Settings.Workflows.ReconcileAfterFailure,
	}
	if !s.IsDryRun() {
		seen.interval = cmp.Or(s.interval, s.Definition.Interval, e.Settings.Interval.Duration)
	}
	if !s.IsDryRun() && !s.Owner.IsPromise() && seen.action == api.ActionConfigure {
		seen.version, seen.binding, seen.round = s.Version, s.Binding, s.round
		seen.recalled = slices.Contains(s.recalled, s.Status.Troth.Workflow.Version)
	}
	for _, pipeline := range s.Definition.For(s.Owner, seen.action) {
		seen.pipelines = append(seen.pipelines, pipeline.Metadata.Name)
	}
	return seen
}
