package cases

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/troth-platform/troth/controllers/workflow"
)

func (e expectation) outcome() (workflow.Outcome, string) {
	switch {
	case e.Failure != "":
		return workflow.Failed, e.Failure
	case e.Waiting != "":
		return workflow.Waiting, e.Waiting
	}
	return workflow.Succeeded, ""
}

// allows reports whether a workflow ended as it should.
func (e expectation) allows(result *workflow.Rehearsed) bool {
	outcome, text := e.outcome()
	return result.Outcome == outcome && strings.Contains(result.Message, text)
}

func (e expectation) check(result *workflow.Rehearsed) (problems []Problem) {
	if !e.allows(result) {
		return []Problem{{Message: e.surprise(result)}}
	}
	var messages []string
	if e.Files != nil {
		wanted, given := sets.New(e.Files...), sets.KeySet(filesOf(result))
		for _, name := range sets.List(wanted.Difference(given)) {
			messages = append(messages, "expect.files has "+name+", which is not rendered")
		}
		for _, name := range sets.List(given.Difference(wanted)) {
			messages = append(messages, name+" is rendered, and is not in expect.files")
		}
	}
	for _, message := range append(messages, mismatches("status", e.Status, result.Status)...) {
		problems = append(problems, Problem{Message: message})
	}
	return problems
}

func (e expectation) surprise(result *workflow.Rehearsed) string {
	outcome, text := e.outcome()
	wanted := map[workflow.Outcome]string{workflow.Failed: "fail", workflow.Waiting: "wait"}[outcome]
	switch {
	case outcome == workflow.Succeeded && result.Outcome == workflow.Waiting:
		return result.Message + "\nGive it what it waits for in " + observedFile + " or " + platformFile + ", or set expect.waiting"
	case outcome == workflow.Succeeded:
		return result.Message
	case result.Outcome == workflow.Succeeded:
		return fmt.Sprintf("It should %s with %q, and it succeeded", wanted, text)
	}
	return fmt.Sprintf("It should %s with %q, and its outcome is %s:\n%s", wanted, text, result.Outcome, result.Message)
}

// mismatches lets a map have further keys, and wants none where the value is null. A list must have as many items, which match in order.
func mismatches(at string, wanted, given any) (found []string) {
	switch wanted := wanted.(type) {
	case map[string]any:
		if given, isMap := given.(map[string]any); isMap {
			for _, key := range slices.Sorted(maps.Keys(wanted)) {
				found = append(found, mismatches(at+"."+key, wanted[key], given[key])...)
			}
			return found
		}
		if wanted == nil {
			return nil
		}
	case []any:
		if given, isList := given.([]any); isList && len(given) == len(wanted) {
			for i := range wanted {
				found = append(found, mismatches(fmt.Sprintf("%s[%d]", at, i), wanted[i], given[i])...)
			}
			return found
		}
	}
	if words(wanted) == words(given) {
		return nil
	}
	return []string{fmt.Sprintf("%s is %s, and should be %s", at, words(given), words(wanted))}
}

func words(value any) string {
	if value == nil {
		return "absent"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) //nolint:errchkjson // It was decoded from JSON.
	return strings.TrimSuffix(text.String(), "\n")
}
