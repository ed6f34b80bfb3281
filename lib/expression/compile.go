package expression

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Expression is compiled CEL.
type Expression struct {
	// Source is the text, without `${` and `}`.
	Source string
	// Path is the field that holds it.
	Path *field.Path
	// References are what it reads of its variables.
	References []Reference

	program cel.Program
	output  *cel.Type
	result  *Type
	// origins has the variable that each selection starts from, by the id of its node.
	origins map[int64]string
}

// Compile checks bare CEL, with no `${...}` around it, and its estimated cost.
func (e *Env) Compile(source string, at *field.Path) (*Expression, field.ErrorList) {
	compiled, err := e.compile(source, at)
	if err != nil {
		return nil, field.ErrorList{field.Invalid(at, abridge(source), err.Error())}
	}
	return compiled, nil
}

func (e *Env) compile(source string, at *field.Path) (*Expression, error) {
	env := e.strict
	checked, issues := env.Compile(source)
	if issues.Err() != nil && onlyObjectsAsMaps(issues) {
		var err error
		if env, err = e.loose(); err != nil {
			return nil, err
		}
		checked, issues = env.Compile(source)
	}
	if issues.Err() != nil {
		return nil, e.explain(issues)
	}
	compiled := &Expression{Source: source, Path: at, output: checked.OutputType(), result: e.objects.typeOf(checked.OutputType())}
	compiled.References, compiled.origins = findReferences(checked.NativeRep(), e.variables)
	if err := e.checkFields(compiled.References); err != nil {
		return nil, err
	}
	if err := checkCost(env, checked, e.variables); err != nil {
		return nil, err
	}
	guard(checked.NativeRep())
	var err error
	compiled.program, err = env.Program(checked, limitCost()...)
	return compiled, err
}

// onlyObjectsAsMaps is true if the checker objects only to an object being used as the map that it is at run time,
// as in `request.spec.?limits.orValue({})`.
func onlyObjectsAsMaps(issues *cel.Issues) bool {
	return !slices.ContainsFunc(issues.Errors(), func(issue *cel.Error) bool { return !strings.Contains(issue.Message, objectPrefix) })
}

// checkFields finds the mistyped fields that CEL's checker has not been shown.
func (e *Env) checkFields(references []Reference) error {
	for _, reference := range references {
		t := e.variables[reference.Variable]
		for _, key := range reference.Path[:reference.checked] {
			if t != nil && t.fields != nil && !t.open && key != Any {
				if _, declared := t.fields[key]; !declared {
					return fmt.Errorf("undefined field '%s'", key)
				}
			}
			t = t.child(key)
		}
	}
	return nil
}

// explain gives the first issue on one line. Later ones mostly follow from it.
func (e *Env) explain(issues *cel.Issues) error {
	all := issues.Errors()
	first := all[max(0, slices.IndexFunc(all, func(issue *cel.Error) bool { return !strings.Contains(issue.Message, objectPrefix) }))]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	if line := first.Location.Line(); line > 1 {
		message += fmt.Sprintf(" at line %d, column %d", line, first.Location.Column()+1)
	} else if line == 1 {
		message += fmt.Sprintf(" at column %d", first.Location.Column()+1)
	}
	if strings.HasPrefix(message, "undeclared reference") {
		message += "; the variables here are " + strings.Join(slices.Sorted(maps.Keys(e.variables)), ", ")
	}
	return errors.New(message)
}

// Type is what is known of the result. An optional counts as its value.
func (x *Expression) Type() *Type { return x.result }

// MayBeBool is false if the result is known to be no bool.
func (x *Expression) MayBeBool() bool { return x.mayBe(types.BoolKind) }

// MayBeString is false if the result is known to be no string.
func (x *Expression) MayBeString() bool { return x.mayBe(types.StringKind) }

// MayBeList is false if the result is known to be no list.
func (x *Expression) MayBeList() bool { return x.mayBe(types.ListKind) }

func (x *Expression) mayBe(kind types.Kind) bool {
	t := x.output
	for isOptional(t) {
		t = t.Parameters()[0]
	}
	return t.Kind() == kind || t.Kind() == types.DynKind
}

// TypeName is the result's type as CEL writes it, for messages.
func (x *Expression) TypeName() string { return x.output.String() }

// abridge fits text into a message.
func abridge(text string) string {
	const most = 200
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return text
}
