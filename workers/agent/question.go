package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// question is an observation that has been checked.
type question struct {
	api.Observation
	version                     schema.GroupVersion
	selector, namespaceSelector labels.Selector
	paths                       [][]string
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func parseQuestion(asked api.Observation) (question, error) {
	q := question{Observation: asked}
	var err error
	switch q.version, err = schema.ParseGroupVersion(asked.APIVersion); {
	case err != nil || q.version.Version == "":
		return q, fmt.Errorf("apiVersion %q is not valid; write it as in a manifest, such as apps/v1", asked.APIVersion)
	case (asked.Kind == "") == (asked.Resource == ""):
		return q, errors.New("set exactly one of kind and resource")
	case asked.Namespace != "" && len(validation.IsDNS1123Label(asked.Namespace)) > 0:
		return q, fmt.Errorf("namespace %q is not a namespace's name; correct it", asked.Namespace)
	case slices.Contains(asked.Names, ""):
		return q, errors.New("one of the names is empty; correct it")
	}
	if q.selector, err = selectorOf(asked.Selector); err != nil {
		return q, fmt.Errorf("selector: %w", err)
	}
	if q.namespaceSelector, err = selectorOf(asked.NamespaceSelector); err != nil {
		return q, fmt.Errorf("namespaceSelector: %w", err)
	}
	for _, pointer := range asked.Fields {
		steps := strings.Split(pointer, "/")
		if steps[0] != "" {
			return q, fmt.Errorf("the field %q is not a JSON pointer; start it with /", pointer)
		}
		for i, step := range steps {
			steps[i] = unescapePointer.Replace(step)
		}
		q.paths = append(q.paths, steps[1:])
	}
	return q, nil
}

func selectorOf(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}
