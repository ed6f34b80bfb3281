// Package schedule decides which Destinations receive the groups of a Work. It
// does no I/O, and the same fleet always gives the same decision.
package schedule

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Wanted merges a group's selectors into the labels that a Destination must have.
func Wanted(group *api.WorkloadGroup) labels.Set {
	wanted, ranks := labels.Set{}, map[string]int{}
	for _, selector := range group.DestinationSelectors {
		rank := precedence(selector.Source)
		for key, value := range selector.MatchLabels {
			if rank > ranks[key] {
				wanted[key], ranks[key] = value, rank
			}
		}
	}
	return wanted
}

func precedence(source string) int {
	switch source {
	case api.SourcePromise:
		return 3
	case api.SourcePromiseWorkflow:
		return 2
	default:
		return 1
	}
}

// Expressions gives the matchExpressions of all a group's selectors, which must all hold.
func Expressions(group *api.WorkloadGroup) (all []metav1.LabelSelectorRequirement) {
	for _, selector := range group.DestinationSelectors {
		all = append(all, selector.MatchExpressions...)
	}
	return all
}

// CheckExpressions judges those of one selector.
func CheckExpressions(expressions []metav1.LabelSelectorRequirement, at *field.Path) (errs field.ErrorList) {
	if len(expressions) > maxExpressions {
		return field.ErrorList{field.TooMany(at, len(expressions), maxExpressions)}
	}
	for i, expression := range expressions {
		errs = append(errs, metavalidation.ValidateLabelSelectorRequirement(expression, metavalidation.LabelSelectorValidationOptions{}, at.Index(i))...)
	}
	return errs
}

// maxExpressions is the CRDs' limit too.
const maxExpressions = 64

// Holds reports whether labels meet an expression. None meet one that is malformed.
func Holds(expression metav1.LabelSelectorRequirement, has labels.Set) bool {
	value, set := has[expression.Key]
	switch expression.Operator {
	case metav1.LabelSelectorOpIn:
		return set && slices.Contains(expression.Values, value)
	case metav1.LabelSelectorOpNotIn:
		return !set || !slices.Contains(expression.Values, value)
	case metav1.LabelSelectorOpExists:
		return set
	}
	return expression.Operator == metav1.LabelSelectorOpDoesNotExist && !set
}

// Describe writes labels and expressions as kubectl's --selector takes them. It is empty if there are none.
func Describe(wanted labels.Set, expressions ...metav1.LabelSelectorRequirement) string {
	if len(expressions) == 0 {
		return wanted.String()
	}
	return strings.TrimPrefix(wanted.String()+","+metav1.FormatLabelSelector(&metav1.LabelSelector{MatchExpressions: expressions}), ",")
}
