package admission

import (
	"errors"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
)

// Offline judges a new Promise by the rules that need no cluster. It also gives the CRD that would be installed, if that can be read.
func Offline(promise *api.Promise) (*apiextensionsv1.CustomResourceDefinition, error) {
	read := definition.Read(promise)
	if refusals := nameRefusals(&api.Promise{}, promise); read.Invalid == nil && len(refusals) > 0 {
		return read.CRD, errors.New(strings.Join(refusals, "; "))
	}
	return read.CRD, read.Invalid
}
