package rules

import (
	"encoding/json"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	// Annotation holds a Promise's conversions on its CRD. So rules and schemas change in one write,
	// and requests stay readable whatever becomes of the Promise.
	Annotation = "troth.dev/conversions"

	maxBytes = 128 << 10
)

var conversionsField = field.NewPath("spec", "conversions")

// Attach checks a Promise's conversions, and puts them on its CRD, which is nil if it has no API.
func Attach(conversions []api.Conversion, crd *apiextensionsv1.CustomResourceDefinition) error {
	if crd != nil {
		delete(crd.Annotations, Annotation)
	}
	if len(conversions) == 0 {
		return nil
	}
	encoded, err := json.Marshal(conversions)
	switch {
	case err != nil:
		return err
	case crd == nil:
		return errors.New("spec.conversions needs spec.api")
	case crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter:
		return errors.New("spec.conversions cannot be set beside spec.api.spec.conversion; remove one of them")
	case len(encoded) > maxBytes:
		return fmt.Errorf("spec.conversions has %d bytes, and the limit is %d; drop a version, or serve a conversion webhook of your own", len(encoded), maxBytes)
	}
	if _, faults := Compile(conversions, crd, conversionsField); len(faults) > 0 {
		return faults.ToAggregate()
	}
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, Annotation, string(encoded))
	return nil
}

// Attached reports whether a CRD's conversion is the manager's to serve.
func Attached(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return crd.Annotations[Annotation] != ""
}

// Of compiles the conversions that are attached to a CRD.
func Of(crd *apiextensionsv1.CustomResourceDefinition) (*Converter, error) {
	var conversions []api.Conversion
	if err := json.Unmarshal([]byte(crd.Annotations[Annotation]), &conversions); err != nil {
		return nil, fmt.Errorf("the CRD %s has no valid annotation %s; change its Promise to have it written again: %w", crd.Name, Annotation, err)
	}
	converter, faults := Compile(conversions, crd, conversionsField)
	if len(faults) > 0 {
		return nil, fmt.Errorf("the conversions of %s do not fit its versions; change the CRD only through its Promise: %w", crd.Name, faults.ToAggregate())
	}
	return converter, nil
}
