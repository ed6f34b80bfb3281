package offline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
)

// Promise is one that a cluster would accept.
type Promise struct {
	*api.Promise
	// Object is the same, as API.Create gives objects.
	Object *unstructured.Unstructured
	// API is nil if it has none.
	API *API
}

// AdmitPromise judges a new Promise by its CRD, by admission's rules, and by the API server's rules for the CRD that it would serve.
// The Promise is nil if there is an error.
func AdmitPromise(ctx context.Context, d *Document) (*Promise, Problems) {
	promise, problems := reviewPromise(ctx, d)
	if len(problems.Errors()) > 0 {
		return nil, problems
	}
	return &promise, problems
}

// reviewPromise gives the API also when another part has an error, so that requests can still be checked.
func reviewPromise(ctx context.Context, d *Document) (promise Promise, _ Problems) {
	f := &findings{document: d}
	if promise.Object = promiseAPI().admit(ctx, f, nil); promise.Object == nil {
		return promise, f.problems.sorted()
	}
	sound := promise.Object.DeepCopy().Object
	// What the CRD has refused is taken out with no second word.
	conform[api.Promise](&findings{document: d}, sound, "", Error)
	apiField := f.conformEmbedded(sound)
	typed, err := decode[api.Promise](sound)
	if err == nil {
		promise.Promise, err = decode[api.Promise](promise.Object.Object)
	}
	if err != nil && !f.refused() {
		f.refuse("", "%v", err)
	}
	if typed == nil {
		return promise, f.problems.sorted()
	}

	later := &findings{document: d}
	review := admission.ReviewPromise(typed)
	later.addReview(review.Refusals, review.Warnings)
	if review.CRD != nil {
		promise.API = later.checkCRD(ctx, review.CRD, "spec.api.")
	}
	for _, job := range review.Jobs {
		later.refuseAll(podFaults(job))
	}
	f.addNew(later.problems, apiField)
	return promise, f.problems.sorted()
}

// conformEmbedded judges what a Promise's CRD leaves open. It gives the field that holds the API.
func (f *findings) conformEmbedded(promise map[string]any) (apiField string) {
	apiField = "spec.api"
	for _, key := range []string{"xaasCrd", "api"} {
		if written, _ := nested(promise, "spec", key).(map[string]any); len(written) > 0 {
			apiField = "spec." + key
			conform[apiextensionsv1.CustomResourceDefinition](f, written, apiField, Warning)
		}
	}
	for _, owner := range []string{api.WorkTypePromise, api.WorkTypeResource} {
		for _, action := range []api.WorkflowAction{api.ActionConfigure, api.ActionDelete} {
			pipelines, _ := nested(promise, "spec", "workflows", owner, string(action)).([]any)
			for i, pipeline := range pipelines {
				if written, is := pipeline.(map[string]any); is {
					conform[api.Pipeline](f, written, fmt.Sprintf("spec.workflows.%s.%s[%d]", owner, action, i), Error)
				}
			}
		}
	}
	return apiField
}

func nested(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

// addNew leaves out what is said of a field that has an error already, and was taken out for it.
func (f *findings) addNew(later Problems, apiField string) {
	earlier := f.problems.Errors()
	for _, p := range later {
		if rest, isOfAPI := cutField(p.Field, "spec.api"); isOfAPI && apiField != "spec.api" {
			p.Field = apiField + rest
			p.Line = f.document.Line(p.Field)
		}
		if !slices.ContainsFunc(earlier, func(known Problem) bool {
			_, below := cutField(p.Field, known.Field)
			return below && known.Field != ""
		}) {
			f.problems = append(f.problems, p)
		}
	}
}

// cutField is true if path is above, or lies below it.
func cutField(path, above string) (rest string, below bool) {
	rest, below = strings.CutPrefix(path, above)
	return rest, below && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
