package compose

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// question asks for what expressions read of a resource, and is yet to be narrowed to its objects.
func (r *resource) question() api.Observation {
	question := api.Observation{ID: r.id, APIVersion: r.APIVersion, Kind: r.Kind, Own: !r.external, SecretKeys: r.reads.secretKeys}
	question.Fields, question.Whole = r.reads.pointers()
	return question
}

// ask adds a question to the output, and gives the worker's answer if that very question is published and answered.
func (e *evaluation) ask(question api.Observation) (pipelines.Answer, bool) {
	e.next.Observations = append(e.next.Observations, question)
	answer, answered := e.Worker.Answers[question.ID]
	earlier, _ := e.before.question(question.ID)
	return answer, answered && equality.Semantic.DeepEqual(earlier, question)
}

// watch gives a resource its value from the objects that the worker has of it, and judges them.
func (e *evaluation) watch(r *resource, s *standing, objects []object) {
	if e.DryRun || len(objects) == 0 {
		values := make([]any, len(objects))
		for i, o := range objects {
			values[i] = o.content
		}
		e.set(r, s, values)
		return
	}
	question := r.question()
	for _, o := range objects {
		question.Names = append(question.Names, o.Name)
	}
	slices.Sort(question.Names)
	question.Names = slices.Compact(question.Names)
	answer, usable := e.consult(r, s, question)
	if !usable {
		return
	}
	var values []any
	found, published := census(answer), e.before.texts(r.file())
	for _, o := range objects {
		observed := found(o.key)
		if observed == nil {
			s.unready = cmp.Or(s.unready, fmt.Sprintf("%s is not on the worker", o.key))
			continue
		}
		values = append(values, r.value(observed))
		if !observed.Applied || published[o.key] != string(o.text) {
			s.unready = cmp.Or(s.unready, fmt.Sprintf("%s is not up to date on the worker", o.key))
		}
		if s.unready == "" {
			s.unready = e.judge(r, o.key, observed, values[len(values)-1])
		}
	}
	e.set(r, s, values)
}

// lookUp is render and watch for an externalRef.
func (e *evaluation) lookUp(r *resource, s *standing) error {
	rendered, _, err := r.template.Render(e.scope)
	if err != nil {
		return err
	}
	var wanted api.ExternalRefMetadata
	fields, _ := rendered.(map[string]any)
	if err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &wanted); err == nil {
		_, err = metav1.LabelSelectorAsSelector(wanted.Selector)
	}
	switch at := r.at.Child("externalRef", "metadata"); {
	case err != nil:
		return fmt.Errorf("%s: %w", at, err)
	case !r.isList && wanted.Name == "":
		return fmt.Errorf("%s: is empty; leave the resource out with includeWhen", at.Child("name"))
	}
	question := r.question()
	question.Namespace, question.Selector = cmp.Or(wanted.Namespace, e.Object.GetNamespace()), wanted.Selector
	if !r.isList {
		question.Names = []string{wanted.Name}
	}
	s.rendered = true
	e.readExternal(r, s, question)
	return nil
}

func (e *evaluation) readExternal(r *resource, s *standing, question api.Observation) {
	answer, usable := e.consult(r, s, question)
	if !usable {
		return
	}
	values := make([]any, len(answer.Objects))
	for i := range answer.Objects {
		observed := &answer.Objects[i]
		k := key{Kind: r.Kind, Namespace: observed.Object.GetNamespace(), Name: observed.Object.GetName()}
		if values[i] = r.value(observed); s.unready == "" {
			s.unready = e.judge(r, k, observed, values[i])
		}
	}
	if e.set(r, s, values); !s.present {
		absent := key{Kind: r.Kind, Name: question.Names[0]}
		if answer.Namespaced {
			absent.Namespace = question.Namespace
		}
		s.unready = fmt.Sprintf("%s is not on the worker", absent)
	}
}

// hold goes on asking about what is published of a resource that is held back, so that the status still follows it.
func (e *evaluation) hold(r *resource, s *standing) {
	earlier, asked := e.before.question(r.id)
	if !asked || r.reads == nil || earlier.APIVersion != r.APIVersion || earlier.Kind != r.Kind || earlier.Own == r.external {
		s.known = !e.before.has(r.file())
		return
	}
	if !r.external {
		e.watch(r, s, slices.DeleteFunc(slices.Clone(e.before.objects(r.file())), func(o object) bool {
			_, named := slices.BinarySearch(earlier.Names, o.Name)
			return o.Kind != r.Kind || !named
		}))
		return
	}
	if (earlier.Selector != nil) == r.isList {
		question := r.question()
		question.Namespace, question.Names, question.Selector = earlier.Namespace, earlier.Names, earlier.Selector
		e.readExternal(r, s, question)
	}
}

// consult is ask that leaves a resource unready if there is no answer to go by.
func (e *evaluation) consult(r *resource, s *standing, question api.Observation) (answer pipelines.Answer, usable bool) {
	answer, answered := e.ask(question)
	switch {
	case !answered:
		s.unready = "the worker has yet to report on " + r.id
	case answer.Problem != "":
		s.unready = "the worker cannot report on " + r.id
		e.fail(fmt.Errorf("%s: %s", s.unready, answer.Problem))
	case answer.Kind == "" && r.external:
		s.unready = fmt.Sprintf("the worker has no kind %s in %s", r.Kind, r.APIVersion)
	}
	return answer, s.unready == ""
}

// census finds objects in an answer.
func census(answer pipelines.Answer) func(key) *pipelines.Observed {
	byName := make(map[key]*pipelines.Observed, len(answer.Objects))
	for i, observed := range answer.Objects {
		byName[key{Namespace: observed.Object.GetNamespace(), Name: observed.Object.GetName()}] = &answer.Objects[i]
	}
	return func(k key) *pipelines.Observed {
		switch {
		case !answer.Namespaced:
			k.Namespace = ""
		case k.Namespace == "":
			k.Namespace = metav1.NamespaceDefault
		}
		return byName[key{Namespace: k.Namespace, Name: k.Name}]
	}
}

func (r *resource) value(observed *pipelines.Observed) map[string]any {
	value := observed.Object.DeepCopy().Object
	r.reads.pad(value)
	return value
}

func (e *evaluation) set(r *resource, s *standing, values []any) {
	switch s.known, s.present = true, r.isList || len(values) > 0; {
	case r.isList:
		e.scope.Set(r.id, append([]any{}, values...))
	case s.present:
		e.scope.Set(r.id, values[0])
	}
}

// judge says why an object on the worker is not ready, if it is not.
func (e *evaluation) judge(r *resource, k key, observed *pipelines.Observed, value any) string {
	switch {
	// A claim may be bound only once a pod uses it.
	case len(r.readyWhen) == 0 && !observed.Healthy && r.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"):
		return fmt.Sprintf("%s is not healthy", k)
	case len(r.readyWhen) == 0:
		return ""
	}
	self := r.id
	if r.isList {
		self = eachVariable
	}
	scope := e.scope.With(r.readyEnv, map[string]any{self: value})
	for _, x := range r.readyWhen {
		ready, err := x.Bool(scope)
		if err != nil && !isMissingOnWorker(err) {
			e.fail(err)
		}
		if !ready {
			return fmt.Sprintf("%s does not meet ${%s}", k, x.Source)
		}
	}
	return ""
}
