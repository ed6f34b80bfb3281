package crossplane

import (
	"cmp"
	"fmt"

	"github.com/troth-platform/troth/internal/importer/source"
)

// existence is the readyWhen of an object that is ready once it is there.
const existence = "${true}"

// readyWhen is empty for a built-in kind with no checks, which has no condition Ready: the agent judges its health.
func (c *resource) readyWhen() (conditions []string) {
	for _, m := range c.mentions {
		for i, check := range m.ReadinessChecks {
			conditions = append(conditions, check.condition(c, m.at.Child("readinessChecks").Index(i)))
		}
	}
	if len(conditions) == 0 && !c.isBuiltIn() {
		return []string{(&readinessCheck{Type: "MatchCondition"}).condition(c, c.at)}
	}
	return conditions
}

// condition needs no guard for a missing field, which makes an object unready.
func (k *readinessCheck) condition(c *resource, at source.Place) string {
	var wanted any
	switch k.Type {
	case "None":
		return existence
	case "MatchCondition":
		return fmt.Sprintf("${%s.status.conditions.exists(condition, condition.type == %s && condition.status == %s)}",
			c.id, quote(cmp.Or(k.MatchCondition.Type, "Ready")), quote(cmp.Or(k.MatchCondition.Status, "True")))
	case "MatchString":
		wanted = k.MatchString
	case "MatchInteger":
		wanted = k.MatchInteger
	case "MatchTrue", "MatchFalse":
		wanted = k.Type == "MatchTrue"
	case "NonEmpty":
	default:
		at.Child("type").Refuse("must be MatchString, MatchInteger, MatchTrue, MatchFalse, NonEmpty, MatchCondition or None")
		return existence
	}
	switch field := c.party().readField(k.FieldPath, false, at.Child("fieldPath")); {
	case field == nil:
		return existence
	case wanted == nil:
		return "${" + field.maybe() + ".hasValue()}"
	default:
		return "${" + field.sure + " == " + constant(wanted).sure + "}"
	}
}
