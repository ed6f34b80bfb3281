// Package webhook evaluates a step by asking hooks that speak the protocol of Metacontroller's CompositeController.
package webhook

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// Caller calls the hooks of all Promises. It must not be copied once used.
type Caller struct {
	// Secrets reads the hooks' credentials, and should not cache.
	Secrets client.Reader
}

// Step evaluates a pipeline that has a webhook.
func (c *Caller) Step(*api.Pipeline) pipelines.Evaluator { return step{} }

// Forget drops all that is remembered of an owner.
func (c *Caller) Forget(pipelines.Owner) {}

type step struct{}

func (step) Evaluate(context.Context, *pipelines.Input) (*pipelines.Evaluation, error) {
	return nil, errors.New("this build cannot call hooks")
}
