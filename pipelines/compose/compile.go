// Package compose turns a Composition into a step that the manager evaluates. It does no I/O.
package compose

import (
	"context"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// Options say what a composition's `request` is.
type Options struct {
	// Schema is the root schema of the request's version. With none, only its metadata is typed.
	Schema *apiextensionsv1.JSONSchemaProps
	// ForPromise makes `request` the Promise itself, which has no connection details.
	ForPromise bool
}

// Compile checks a composition, which is found at the given field. The result may be shared between goroutines.
func Compile(_ *api.Composition, _ Options, _ *field.Path) (pipelines.Evaluator, field.ErrorList) {
	return &composition{}, nil
}

type composition struct{}

func (*composition) Evaluate(context.Context, *pipelines.Input) (*pipelines.Evaluation, error) {
	return nil, errors.New("compositions cannot be evaluated yet")
}
