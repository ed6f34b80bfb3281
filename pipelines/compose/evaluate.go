package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/pipelines"
)

// standing is how far a resource has come. Its zero value is one that is held back, of which nothing is known.
type standing struct {
	excluded bool
	// rendered is true if objects are what the resource should be now. Otherwise what is published of it stays.
	rendered bool
	objects  []object
	// known is true if the worker has said what there is, and present if that gives the id a value.
	known, present bool
	// unready says why others may not yet count on it, and is empty once they may.
	unready string
}

// evaluation is one Evaluate's work.
type evaluation struct {
	*composition
	*pipelines.Input
	pipelines.Evaluation
	before    *publication
	next      *pipelines.Output
	scope     *expression.Scope
	standings map[*resource]*standing
	// owners has the resource that each rendered object is of.
	owners map[key]*resource
	bytes  int
}

func (c *composition) Evaluate(_ context.Context, input *pipelines.Input) (*pipelines.Evaluation, error) {
	before, err := readPublication(input.Published)
	if err != nil {
		return nil, err
	}
	e := &evaluation{
		composition: c, Input: input, before: before, next: &pipelines.Output{Files: map[string][]byte{}},
		standings: map[*resource]*standing{}, owners: map[key]*resource{},
	}
	if input.Deleting {
		e.next.MatchLabels, e.next.MatchExpressions = before.MatchLabels, before.MatchExpressions
		if e.assemble(); e.Removing == "" {
			return &pipelines.Evaluation{Finalized: true}, nil
		}
		return &pipelines.Evaluation{Output: e.next, Removing: e.Removing, Failure: e.Failure}, nil
	}
	e.scope = c.env.NewScope(map[string]any{requestVariable: requestOf(input)})
	if e.next.MatchLabels, err = e.matchLabels(); err != nil {
		return nil, err
	}
	if e.next.MatchExpressions, err = e.matchExpressions(); err != nil {
		return nil, err
	}
	for _, r := range c.resources {
		e.standings[r] = &standing{}
		e.advance(r, e.standings[r])
	}
	e.assemble()
	e.Output, e.Status, e.Connection = e.next, e.renderStatus(), e.renderConnection()
	if input.DryRun {
		e.next.Observations, e.Unready = nil, ""
	}
	return &e.Evaluation, nil
}

// requestOf leaves out what this step's own result changes, which would have it evaluated for ever.
func requestOf(input *pipelines.Input) map[string]any {
	request := input.Object.DeepCopy()
	request.SetResourceVersion("")
	request.SetManagedFields(nil)
	for _, key := range append([]string{"conditions"}, input.OwnFields...) {
		unstructured.RemoveNestedField(request.Object, "status", key)
	}
	return request.Object
}

// advance decides whether a resource is excluded, held back or rendered, and then reads what the worker has of it.
func (e *evaluation) advance(r *resource, s *standing) {
	included, err := e.includes(r)
	if s.excluded = !included; s.excluded {
		return
	}
	if err == nil {
		err = e.await(r.needs)
	}
	if err == nil && r.external {
		err = e.lookUp(r, s)
	} else if err == nil {
		err = e.render(r, s)
	}
	if err == nil {
		e.Unready = cmp.Or(e.Unready, s.unready)
		return
	}
	var waiting waitError
	if r.awaitsValue(err) {
		waiting = waitError("a value that is not there yet: " + err.Error())
	}
	if waiting != "" || errors.As(err, &waiting) {
		e.Waiting = cmp.Or(e.Waiting, fmt.Sprintf("%s waits for %s", r.id, waiting))
	} else {
		e.fail(err)
	}
	e.hold(r, s)
}

// waitError is what a resource waits for.
type waitError string

func (w waitError) Error() string { return string(w) }

func (e *evaluation) fail(err error) {
	message := err.Error()
	if variable, _ := missingIn(err); variable == requestVariable {
		message += "; set that field in the request, or have the Promise give it a default or read it with .?"
	}
	e.Failure = cmp.Or(e.Failure, message)
}

// includes is false once anything excludes a resource, even if another condition cannot be evaluated.
func (e *evaluation) includes(r *resource) (included bool, undecided error) {
	if e.excludes(r.needs) {
		return false, nil
	}
	for _, condition := range r.includeWhen {
		holds, err := false, e.await(condition.needs)
		if err == nil {
			holds, err = condition.Bool(e.scope)
		}
		if err == nil && !holds {
			return false, nil
		}
		undecided = cmp.Or(undecided, err)
	}
	return true, undecided
}

func (e *evaluation) excludes(needs []need) bool {
	return slices.ContainsFunc(needs, func(n need) bool { return e.standings[n.resource].excluded })
}

// await fails unless all that are needed are ready.
func (e *evaluation) await(needs []need) error {
	for _, need := range needs {
		switch s := e.standings[need.resource]; {
		case !s.rendered:
			return waitError(need.id)
		case e.DryRun && !foreseen(need, s):
			return waitError(fmt.Sprintf("fields of %s that only a worker can give", need.id))
		case s.unready != "":
			return waitError(fmt.Sprintf("%s, since %s", need.id, s.unready))
		}
	}
	return nil
}

// foreseen reports whether a template itself has all that is read of it, so that a dry run can go on without a worker.
func foreseen(need need, s *standing) bool {
	return !need.external && !slices.ContainsFunc(s.objects, func(o object) bool {
		return slices.ContainsFunc(need.paths, func(path []string) bool {
			_, found, _ := unstructured.NestedFieldNoCopy(o.content, path...)
			return !found
		})
	})
}
