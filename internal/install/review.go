package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/settings"
)

// review reports what an installation would do, and fails if it must not go ahead. It changes nothing.
func (i installer) review(ctx context.Context, found *kratix, plan *upgrade, ours []*unstructured.Unstructured, options Options) error {
	r, out := &report{}, cmp.Or(options.Report, io.Discard)
	_, unreadable := settings.Load(ctx, i)
	if found.present() {
		if err := i.survey(ctx, found, r); err != nil {
			return fmt.Errorf("this cluster has Kratix, which could not be inspected: %w; nothing was changed", err)
		}
		r.found.print(out, "Found Kratix")
		if !options.TakeOver && !options.DryRun {
			return errors.New("this cluster has Kratix; nothing was changed; see what replacing it would do with --take-over --dry-run, and replace it with --take-over")
		}
		if unreadable != nil {
			r.blockers.add("Troth's manager would not start: %v", unreadable)
		}
		if err := i.advise(ctx, found, r); err != nil {
			return fmt.Errorf("inspecting Kratix: %w; nothing was changed", err)
		}
		i.rehearseTakeover(ctx, found, r)
	} else if unreadable != nil {
		r.attention.add("The manager will not start: %v", unreadable)
	}
	if err := i.rehearseApply(ctx, found, ours, r); err != nil {
		return err
	}
	for _, object := range plan.obsolete {
		r.changes.add("Delete %s", i.describe(object))
	}
	plan.notes.print(out, "Found Troth")

	heading := "Changes"
	if found.present() && !options.TakeOver {
		heading = "Changes, with --take-over"
	}
	if len(r.changes) == 0 {
		r.changes.add("None")
	}
	r.changes.print(out, heading)
	r.attention.print(out, "Needs attention")
	r.blockers.print(out, "Must be put right first")
	if len(r.blockers) > 0 {
		return fmt.Errorf("nothing was changed, because something must be put right first: %s", r.blockers[0])
	}
	return nil
}

// rehearseTakeover has the API server check every write, so that a missing right or a policy shows while Kratix still runs.
func (i installer) rehearseTakeover(ctx context.Context, found *kratix, r *report) {
	for _, step := range i.steps(found) {
		if r.changes.add("%s", step.says); step.write == nil {
			continue
		}
		if err := step.write(ctx, client.NewDryRunClient(i.Client)); err != nil {
			r.blockers.add("The cluster refuses the step %q: %v", step.says, err)
		}
	}
}

func (i installer) rehearseApply(ctx context.Context, found *kratix, ours []*unstructured.Unstructured, r *report) error {
	for _, object := range ours {
		before, err := i.live(ctx, object)
		if err != nil {
			return err
		}
		after := object.DeepCopy()
		switch {
		case before != nil && object.GetKind() == crdKind && !isTroths(before):
			continue
		case isDeployment(object) && object.GetName() == api.ManagerName && found.manager != nil:
			// Its name is still taken.
			before = nil
			after.SetName(object.GetName() + "-trial")
		}
		// An object cannot be tried before its namespace or its role exists.
		if err = i.apply(ctx, after, client.DryRunAll); err != nil && !absent(err) {
			r.blockers.add("The cluster refuses %s: %v", i.describe(object), err)
		}
		if before == nil {
			r.changes.add("Create %s", i.describe(object))
		} else if !sameContent(before, after) {
			r.changes.add("Update %s", i.describe(object))
		}
	}
	return ctx.Err()
}

// sameContent strips from both objects what changes without an edit.
func sameContent(a, b *unstructured.Unstructured) bool {
	for _, object := range []*unstructured.Unstructured{a, b} {
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		delete(object.Object, "status")
	}
	return equality.Semantic.DeepEqual(a.Object, b.Object)
}
