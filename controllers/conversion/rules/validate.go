package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/json"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// fault is a way in which a request's content is invalid.
type fault struct {
	message string
	// at is the field, or the list that it is in. It is empty for a fault that is not any one field's.
	at     path
	inList bool
	// incomplete is true if something is missing, as it may be from the parts of requests that server-side apply converts.
	incomplete bool
}

// validator checks all of a schema but its x-kubernetes-validations.
func validator(schema *props) func(map[string]any) []fault {
	parsed := sync.OnceValues(func() (*spec.Schema, error) {
		encoded, err := json.Marshal(schema)
		if err != nil {
			return nil, err
		}
		openAPI := &spec.Schema{}
		return openAPI, json.Unmarshal(encoded, openAPI)
	})
	return func(content map[string]any) (faults []fault) {
		openAPI, err := parsed()
		if err != nil {
			return []fault{{message: err.Error()}}
		}
		for _, err := range validate.NewSchemaValidator(openAPI, nil, "", strfmt.Default).Validate(content).Errors {
			found := fault{message: err.Error()}
			if named := (*openapierrors.Validation)(nil); errors.As(err, &named) {
				found.at, found.inList = locate(named.Name, content)
				found.incomplete = slices.Contains([]int32{openapierrors.RequiredFailCode, openapierrors.MinItemsFailCode, openapierrors.TooFewPropertiesCode}, named.Code())
			}
			faults = append(faults, found)
		}
		slices.SortFunc(faults, func(a, b fault) int { return strings.Compare(a.message, b.message) })
		return faults
	}
}

// locate follows a name such as spec.ports[0].number as far as objects lead. Their keys may have dots of their own.
func locate(name string, object map[string]any) (at path, inList bool) {
	name = strings.TrimPrefix(name, ".")
	for end := len(name); end > 0; end = strings.LastIndexAny(name[:end], ".[") {
		if value, found := object[name[:end]]; found {
			inner, isObject := value.(map[string]any)
			if !isObject {
				_, inList = value.([]any)
				return path{name[:end]}, inList
			}
			at, inList = locate(name[end:], inner)
			return append(path{name[:end]}, at...), inList
		}
	}
	return nil, false
}

// invalidFields are the faults that can be laid at one field outside the status, and that a part of a valid request cannot have.
func (v *version) invalidFields(content map[string]any) []fault {
	return slices.DeleteFunc(v.faults(v.withDefaults(content)), func(one fault) bool {
		return len(one.at) == 0 || one.at.inStatus() || one.incomplete && !one.inList || !one.at.get(content).present
	})
}

// dropInvalid takes out of next the values that its version would refuse. Since the API server tolerates an invalid value
// while it does not change, it leaves those that were invalid in source too, or that entries say next's version had before.
func (s *step) dropInvalid(next, source map[string]any, entries []kept) (failures []Failure) {
	faults := s.to.invalidFields(next)
	if len(faults) == 0 {
		return nil
	}
	tolerated := s.from.invalidFields(source)
	for _, one := range faults {
		inputs := append(s.readsFor(one.at), one.at)
		switch {
		case len(failures) == maxFailures || !one.at.get(next).present:
		case one.incomplete && slices.ContainsFunc(inputs, s.from.mayBePartial):
		case slices.ContainsFunc(tolerated, func(old fault) bool { return slices.ContainsFunc(inputs, old.at.overlaps) }):
		case slices.ContainsFunc(entries, func(entry kept) bool { return entry.had(one.at, next) }):
		default:
			one.at.put(next, maybe{})
			failures = append(failures, s.failure(one.at, fmt.Sprintf("what %s gives it is not valid: %s", s.at, one.message)))
		}
	}
	return failures
}

// mayBePartial is true of a list whose items may have different managers.
func (v *version) mayBePartial(list path) bool {
	schema, _ := schemaAt(v.schema, list)
	return schema != nil && schema.XListType != nil && *schema.XListType != "atomic"
}
