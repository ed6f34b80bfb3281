package admission

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/pipelines/container/job"
)

// Review is what admission can say of a new object with no cluster. The webhook stops at a spec's first fault, and a review goes on.
type Review struct {
	// Refusals are each a *field.Error, or a sentence that names its field.
	Refusals []error
	Warnings []string
}

// PromiseReview also holds what the webhook would go on to ask the API server about.
type PromiseReview struct {
	Review
	// CRD is nil if the Promise has no API that can be read.
	CRD  *apiextensionsv1.CustomResourceDefinition
	Jobs []PipelineJob
}

// PipelineJob is the Job that the pipeline at a field would run as.
type PipelineJob struct {
	At       *field.Path
	Pipeline *api.Pipeline
	Job      *batchv1.Job
}

// ReviewPromise judges a new Promise.
func ReviewPromise(promise *api.Promise) PromiseReview {
	var review PromiseReview
	review.refuse(intervalRefusals(nil, promise.Annotations)...)
	review.Warnings = specWarnings(&promise.Spec)
	read := definition.Read(promise)
	if review.CRD = read.CRD; read.Invalid != nil {
		review.CRD = apiOf(withoutConversions(promise))
		known := len(review.Refusals)
		if review.findFaults(promise); len(review.Refusals) == known {
			review.add(read.Invalid)
		}
	} else if review.CRD != nil {
		review.Warnings = append(review.Warnings, conversionWarnings(review.CRD)...)
	}
	review.refuse(nameRefusals(&api.Promise{}, promise)...)
	for _, one := range changedPipelines(&api.Promise{}, promise) {
		if sketch, err := job.Sketch(one.run(promise, api.SystemNamespace)); err == nil {
			review.Jobs = append(review.Jobs, PipelineJob{one.at, one.pipeline, sketch})
		}
	}
	return review
}

// ReviewDestination judges a new Destination.
func ReviewDestination(destination *api.Destination) (review Review) {
	review.refuse(destinationRefusals(nil, destination)...)
	return review
}

// ServedCRD is the CRD that a Promise serves, whatever is wrong with its other parts. It is nil for a Promise with no API.
func ServedCRD(promise *api.Promise) (*apiextensionsv1.CustomResourceDefinition, error) {
	read := definition.Read(only(copyAPI, promise))
	return read.CRD, read.Invalid
}

// PipelineResource is the version of a Promise's CRD at which its pipelines read requests.
func PipelineResource(served *apiextensionsv1.CustomResourceDefinition) schema.GroupVersionResource {
	return definition.Resource(served)
}

func withoutConversions(promise *api.Promise) *api.Promise {
	alone := only(copyAPI, promise)
	alone.Spec.Conversions = nil
	return alone
}

// findFaults reads each pipeline and dependency by itself, and then each part without the faulty ones.
func (r *PromiseReview) findFaults(promise *api.Promise) {
	left := promise.DeepCopy()
	base := withoutConversions(promise)
	// With no API to check them against, expressions would all look wrong.
	blind := definition.Read(base).Invalid != nil
	for _, list := range pipelineLists {
		written := *list.in(&left.Spec)
		var before []runtime.RawExtension
		for i := range written {
			alone := only(copyAPI, base)
			if blind {
				alone.Spec = api.PromiseSpec{}
			}
			*list.in(&alone.Spec) = append(slices.Clone(before), written[i])
			if parsed := parse(written[i]); blind && parsed != nil && parsed.Spec.Compose != nil || r.add(definition.Read(alone).Invalid) {
				written[i] = placeholder(i)
			}
			before = append(before, placeholder(i))
		}
	}
	r.findFaultyDependencies(&left.Spec)
	for _, part := range parts {
		alone := only(part, left)
		if !blind && alone.Spec.API == nil && alone.Spec.XaasCRD == nil && alone.Spec.Conversions == nil {
			copyAPI(&alone.Spec, &base.Spec)
		}
		r.add(definition.Read(alone).Invalid)
	}
}

// findFaultyDependencies leaves only the sound ones in spec.
func (r *PromiseReview) findFaultyDependencies(spec *api.PromiseSpec) {
	var sound []runtime.RawExtension
	for i, dependency := range spec.Dependencies {
		alone := &api.Promise{Spec: api.PromiseSpec{Dependencies: []runtime.RawExtension{dependency}}}
		if fault := definition.Read(alone).Invalid; fault != nil {
			r.refuse(strings.Replace(fault.Error(), "[0]", fmt.Sprintf("[%d]", i), 1))
		} else {
			sound = append(sound, dependency)
		}
	}
	spec.Dependencies = sound
}

// add is true if there is a fault.
func (r *Review) add(fault error) bool {
	if several, is := errors.AsType[utilerrors.Aggregate](fault); is {
		r.Refusals = append(r.Refusals, several.Errors()...)
	} else if fault != nil {
		r.Refusals = append(r.Refusals, fault)
	}
	return fault != nil
}

func (r *Review) refuse(refusals ...string) {
	for _, refusal := range refusals {
		r.Refusals = append(r.Refusals, errors.New(refusal))
	}
}
