package webhook

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	customizationLife = 20 * time.Minute
	maxRelatedRules   = 100
)

type customizeRequest struct {
	Controller *controller                `json:"controller"`
	Parent     *unstructured.Unstructured `json:"parent"`
}

type customizeReply struct {
	RelatedResources []relatedRule `json:"relatedResources"`
}

type relatedRule struct {
	APIVersion        string                `json:"apiVersion"`
	Resource          string                `json:"resource"`
	LabelSelector     *metav1.LabelSelector `json:"labelSelector"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	Namespace         string                `json:"namespace"`
	Names             []string              `json:"names"`
}

// customization is a customize hook's last reply.
type customization struct {
	occasion  occasion
	expires   time.Time
	questions []api.Observation
}

// relatedQuestions asks the customize hook, if there is one, which other objects the step is to be shown.
func (e *evaluation) relatedQuestions(ctx context.Context) ([]api.Observation, error) {
	m := e.memory
	if e.Customize == nil {
		return nil, nil
	}
	if m.related.occasion == e.occasion && e.clock.Now().Before(m.related.expires) {
		return m.related.questions, nil
	}
	hook := endpoint{customizeRole, e.Customize}
	var reply customizeReply
	var questions []api.Observation
	err := e.transport.call(ctx, hook, m.tagged, customizeRequest{e.controller(), e.parent()}, &reply)
	if err == nil {
		confinedTo := e.Object.GetNamespace()
		if e.Customize.Version == version2 {
			confinedTo = ""
		}
		if questions, err = reply.questions(confinedTo); err != nil {
			err = hook.malformed(err)
		}
	}
	if err != nil {
		return nil, m.failed(err, e.occasion, e.clock.Now())
	}
	m.related = customization{e.occasion, e.clock.Now().Add(customizationLife), questions}
	return questions, nil
}

func (r *customizeReply) questions(confinedTo string) ([]api.Observation, error) {
	at := field.NewPath("relatedResources")
	if len(r.RelatedResources) > maxRelatedRules {
		return nil, field.TooMany(at, len(r.RelatedResources), maxRelatedRules)
	}
	questions := make([]api.Observation, len(r.RelatedResources))
	for i, rule := range r.RelatedResources {
		if errs := rule.validate(confinedTo, at.Index(i)); len(errs) > 0 {
			return nil, errs[0]
		}
		questions[i] = api.Observation{
			ID: fmt.Sprint("related/", i), APIVersion: rule.APIVersion, Resource: rule.Resource, Whole: true,
			Namespace: rule.Namespace, NamespaceSelector: rule.NamespaceSelector, Names: rule.Names, Selector: rule.LabelSelector,
		}
		if confinedTo != "" {
			questions[i].Namespace = confinedTo
		}
	}
	return questions, nil
}

func (r *relatedRule) validate(confinedTo string, at *field.Path) field.ErrorList {
	errs := validateType(r.APIVersion, r.Resource, at)
	errs = append(errs, metavalidation.ValidateLabelSelector(r.LabelSelector, metavalidation.LabelSelectorValidationOptions{}, at.Child("labelSelector"))...)
	errs = append(errs, metavalidation.ValidateLabelSelector(r.NamespaceSelector, metavalidation.LabelSelectorValidationOptions{}, at.Child("namespaceSelector"))...)
	if r.Namespace != "" {
		errs = append(errs, invalid(at.Child("namespace"), r.Namespace, validation.IsDNS1123Label(r.Namespace))...)
	}
	switch {
	case len(r.Names) > 0 && (r.LabelSelector != nil || r.NamespaceSelector != nil):
		errs = append(errs, field.Forbidden(at.Child("names"), "cannot go with a selector; use a rule for each"))
	case r.Namespace != "" && r.NamespaceSelector != nil:
		errs = append(errs, field.Forbidden(at.Child("namespace"), "cannot go with namespaceSelector; use a rule for each"))
	case confinedTo != "" && (r.NamespaceSelector != nil || r.Namespace != "" && r.Namespace != confinedTo):
		errs = append(errs, field.Forbidden(at, "looks outside the request's namespace, which takes version: v2 on the customize hook"))
	}
	return errs
}
