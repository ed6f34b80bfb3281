package webhook

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// survey is what the worker has, as a hook is shown it. It is whole only if neither waiting nor failure is set.
type survey struct {
	questions         []api.Observation
	children, related objectMap
	// kinds are keyed by typeID.
	kinds map[string]string
	// secrets are the published children of that kind that the worker has.
	secrets          map[childKey]*unstructured.Unstructured
	waiting, failure string
}

func typeID(apiVersion, resource string) string { return apiVersion + "/" + resource }

func (e *evaluation) survey(related []api.Observation) *survey {
	seen := &survey{children: objectMap{}, related: objectMap{}, kinds: map[string]string{}, secrets: map[childKey]*unstructured.Unstructured{}}
	for _, child := range e.ChildResources {
		seen.questions = append(seen.questions, api.Observation{
			ID: typeID(child.APIVersion, child.Resource), APIVersion: child.APIVersion, Resource: child.Resource, Own: true, Whole: true,
		})
	}
	seen.questions = append(seen.questions, related...)
	for _, question := range seen.questions {
		id := typeID(question.APIVersion, question.Resource)
		switch answer, answered := e.answerTo(question); {
		case !answered:
			seen.waiting = cmp.Or(seen.waiting, awaitingWorker)
		case answer.Problem != "":
			seen.failure = cmp.Or(seen.failure, fmt.Sprintf("the worker cannot report on %s: %s", id, answer.Problem))
		case answer.Kind != "":
			seen.kinds[id] = answer.Kind
			e.show(seen, question, answer)
		case e.DryRun:
			seen.waiting = cmp.Or(seen.waiting, fmt.Sprintf("its hook is not called, since only a worker knows the kind of %s", id))
		case !e.Deleting:
			seen.waiting = cmp.Or(seen.waiting, fmt.Sprintf("its hook is called once the worker serves %s; install that API there", id))
		}
	}
	if e.DryRun {
		seen.questions = nil
	}
	return seen
}

// answerTo gives the worker's answer to this very question. Where none can come, there are no objects.
func (e *evaluation) answerTo(question api.Observation) (answer pipelines.Answer, answered bool) {
	id := typeID(question.APIVersion, question.Resource)
	if e.DryRun {
		return pipelines.Answer{Kind: builtInKinds()[id]}, true
	}
	answer, answered = e.Worker.Answers[question.ID]
	answered = answered && slices.ContainsFunc(e.before.Observations, func(asked api.Observation) bool { return equality.Semantic.DeepEqual(asked, question) })
	known := answered && answer.Problem == ""
	unserved, lost := known && answer.Kind == "", !known && e.Worker.Hopeless && !e.neverAnswered()
	if e.Deleting && (unserved || lost) {
		return pipelines.Answer{Kind: cmp.Or(e.state.Kinds[id], builtInKinds()[id])}, true
	}
	return answer, answered
}

var builtInKinds = sync.OnceValue(func() map[string]string {
	kinds := map[string]string{}
	for kind := range scheme.Scheme.AllKnownTypes() {
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		kinds[typeID(kind.GroupVersion().String(), plural.Resource)] = kind.Kind
	}
	return kinds
})

func (e *evaluation) show(seen *survey, question api.Observation, answer pipelines.Answer) {
	into, typeKey := seen.related, answer.Kind+"."+question.APIVersion
	if question.Own {
		into = seen.children
	}
	published := sync.OnceValue(func() map[childKey]*unstructured.Unstructured { return e.publishedChildren(question) })
	if into[typeKey] == nil {
		into[typeKey] = map[string]*unstructured.Unstructured{}
	}
	for _, observed := range answer.Objects {
		object := observed.Object.DeepCopy()
		removeOwnMarks(object)
		if question.Own && lacksValues(object.Object) && published()[keyOf(object)] != nil {
			restoreValues(object.Object, published()[keyOf(object)].Object)
			if typeKey == "Secret.v1" {
				seen.secrets[keyOf(object)] = published()[keyOf(object)]
				foldStringData(object)
			}
		}
		into[typeKey][e.nameKey(object)] = object
	}
}

// nameKey has a namespace wherever the name alone could be ambiguous, and always for a v2 hook.
func (e *evaluation) nameKey(object *unstructured.Unstructured) string {
	version := e.Sync.Version
	if e.Deleting {
		version = e.Finalize.Version
	}
	if namespace := object.GetNamespace(); namespace != "" && (version == version2 || namespace != e.Object.GetNamespace()) {
		return namespace + "/" + object.GetName()
	}
	return object.GetName()
}
