package observation

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/pipelines"
)

func holdsSecrets(sheet answer.Sheet) bool {
	for _, told := range sheet.Answers {
		if slices.ContainsFunc(told.Objects, func(object answer.Object) bool { return len(object.Sealed) > 0 }) {
			return true
		}
	}
	return false
}

// answerTo finds the answer to one observation in a placement's sheet, and opens its Secrets.
func answerTo(asked api.Observation, sheet answer.Sheet, keys seal.Keys, placement string) pipelines.Answer {
	told, found := sheet.Answers[asked.ID]
	if !found {
		return pipelines.Answer{Problem: cmp.Or(sheet.Problem, "the agent's report has no answer; upgrade the agent")}
	}
	result := pipelines.Answer{Kind: told.Kind, Namespaced: told.Namespaced, Problem: told.Problem}
	for _, seen := range told.Objects {
		object, data := &unstructured.Unstructured{Object: seen.Fields}, map[string]any{}
		if object.GetName() == "" {
			result.Objects, result.Problem = nil, "the agent has reported an object with no name; upgrade the agent"
			return result
		}
		for key, sealed := range seen.Sealed {
			value, opened := answer.Open(keys, answer.Place{Placement: placement, Namespace: object.GetNamespace(), Name: object.GetName(), Key: key}, sealed)
			if !opened {
				result.Objects = nil
				result.Problem = fmt.Sprintf("the values of Secret %s/%s open with none of the platform's keys; the agent sends them again once it has the newest",
					object.GetNamespace(), object.GetName())
				return result
			}
			data[key] = base64.StdEncoding.EncodeToString(value)
		}
		if len(data) > 0 {
			object.Object["data"] = data
		}
		result.Objects = append(result.Objects, pipelines.Observed{Object: object, Healthy: seen.Healthy, Applied: seen.Applied})
	}
	return result
}
