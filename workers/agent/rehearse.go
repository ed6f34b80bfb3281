package agent

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// IsHealthy is the verdict that an agent gives on an object.
func IsHealthy(live *unstructured.Unstructured) bool { return healthOf(live).ok() }

// Question is an observation as an agent reads it, for putting to objects that are on no worker.
type Question struct{ read question }

// ReadQuestion refuses what an agent does.
func ReadQuestion(asked api.Observation) (Question, error) {
	read, err := parseQuestion(asked)
	return Question{read}, err
}

// Selects reports whether an object of the right type is asked for, given the labels of its namespace.
func (q Question) Selects(live *unstructured.Unstructured, namespace labels.Set) bool {
	placed := live.GetNamespace() == "" || (q.read.Namespace == "" || q.read.Namespace == live.GetNamespace()) && q.read.namespaceSelector.Matches(namespace)
	return placed && (len(q.read.Names) == 0 || slices.Contains(q.read.Names, live.GetName())) && q.read.selector.Matches(labels.Set(live.GetLabels()))
}

// Excerpt copies the fields that an agent reports, which hold no value of a Secret.
func (q Question) Excerpt(live *unstructured.Unstructured) map[string]any {
	return q.read.excerpt(live)
}
