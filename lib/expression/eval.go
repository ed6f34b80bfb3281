package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Scope holds the values of variables, as unstructured objects do, and what evaluation has cost so far. Values are never changed.
type Scope struct {
	env    *Env
	values map[string]any
	parent *Scope
	spent  *uint64
}

// NewScope starts an evaluation, with a budget of MaxScopeCost.
func (e *Env) NewScope(values map[string]any) *Scope {
	return (&Scope{spent: new(uint64)}).With(e, values)
}

// With returns a Scope that has further values, of variables that env declares, and draws on the same budget.
func (s *Scope) With(env *Env, values map[string]any) *Scope {
	inner := &Scope{env: env, values: make(map[string]any, len(values)), parent: s, spent: s.spent}
	for name, value := range values {
		inner.Set(name, value)
	}
	return inner
}

// Set gives a variable its value.
func (s *Scope) Set(name string, value any) { s.values[name] = s.env.variables[name].conform(value) }

// activation shows a Scope to CEL.
type activation struct{ scope *Scope }

func (a activation) ResolveName(name string) (any, bool) {
	for scope := a.scope; scope != nil; scope = scope.parent {
		if value, found := scope.values[name]; found {
			return value, true
		}
	}
	return nil, false
}

func (activation) Parent() interpreter.Activation { return nil }

// Error is the failure of an expression at run time.
type Error struct {
	Path   *field.Path
	Source string
	// Cause may quote the values that the expression read.
	Cause error
	// Missing is true if a key or an index was not there.
	Missing bool
	// Variable is the one that lacked it, if that can be told.
	Variable string
	// Absent is true if what was not there is a field of a variable, and not a key of some value that the expression made.
	Absent bool
}

func (e *Error) Error() string {
	if e.Source == "" {
		return fmt.Sprintf("%s: %s", e.Path, abridge(e.Cause.Error()))
	}
	return fmt.Sprintf("%s: ${%s}: %s", e.Path, abridge(strings.Join(strings.Fields(e.Source), " ")), abridge(e.Cause.Error()))
}

func (e *Error) Unwrap() error { return e.Cause }

// ErrTooCostly is the cause when an expression or a Scope reaches its limit.
var ErrTooCostly = errors.New("stopped at the cost limit")

// Eval gives the result as unstructured objects hold it. It is not present if it is an optional with no value. An error is an *Error.
func (x *Expression) Eval(scope *Scope) (value any, present bool, err error) {
	if *scope.spent > MaxScopeCost {
		return nil, false, x.fail(fmt.Errorf("%w of %d for all expressions together", ErrTooCostly, MaxScopeCost))
	}
	result, details, err := x.program.Eval(activation{scope})
	if cost := details.ActualCost(); cost != nil {
		*scope.spent += *cost
	}
	if cancelled := (interpreter.EvalCancelledError{}); errors.As(err, &cancelled) {
		*scope.spent += MaxCost
		return nil, false, x.fail(fmt.Errorf("%w of %d for one expression", ErrTooCostly, MaxCost))
	}
	if err != nil {
		return nil, false, x.failIn(scope, err)
	}
	var converter converter
	value, present, err = converter.convert(result, 0)
	*scope.spent += uint64(converter.bytes / 10) //nolint:gosec // A size is not negative.
	if err != nil {
		return nil, false, x.fail(err)
	}
	return value, present, nil
}

// Bool is Eval for a condition. An optional with no value is false.
func (x *Expression) Bool(scope *Scope) (bool, error) {
	value, _, err := evalAs[bool](x, scope, "a bool")
	return value, err
}

// List is Eval for a list. An optional with no value is empty.
func (x *Expression) List(scope *Scope) ([]any, error) {
	value, _, err := evalAs[[]any](x, scope, "a list")
	return value, err
}

func evalAs[T any](x *Expression, scope *Scope, wanted string) (typed T, present bool, err error) {
	value, present, err := x.Eval(scope)
	if !present {
		return typed, false, err
	}
	typed, fits := value.(T)
	if !fits {
		found := types.DefaultTypeAdapter.NativeToValue(value).Type().TypeName()
		return typed, false, x.fail(fmt.Errorf("must yield %s, not %s", wanted, found))
	}
	return typed, true, nil
}

func (x *Expression) fail(cause error) *Error {
	return &Error{Path: x.Path, Source: x.Source, Cause: cause}
}

func (x *Expression) failIn(scope *Scope, cause error) *Error {
	failure := x.fail(cause)
	// cel-go does not export the type of these errors.
	key, lacksKey := strings.CutPrefix(cause.Error(), "no such key: ")
	if failure.Missing = lacksKey || strings.HasPrefix(cause.Error(), "index out of bounds"); !failure.Missing {
		return failure
	}
	if located := (*types.Err)(nil); errors.As(cause, &located) {
		failure.Variable = x.origins[located.NodeID()]
	}
	// The node of a failure may be a whole conditional or index, so the values themselves have the last word.
	var all, lacking []string
	for _, reference := range x.References {
		value, _ := activation{scope}.ResolveName(reference.Variable)
		if all = append(all, reference.Variable); lacksKey && lacks(value, reference.Path, key) {
			lacking = append(lacking, reference.Variable)
		}
	}
	if failure.Absent = len(lacking) > 0; failure.Absent && !slices.Contains(lacking, failure.Variable) {
		failure.Variable = lacking[0]
	} else if all = slices.Compact(all); failure.Variable == "" && len(all) == 1 {
		failure.Variable = all[0]
	}
	return failure
}

// lacks reports whether key is the first step of path that value does not have.
func lacks(value any, path []string, key string) bool {
	for _, step := range path {
		object, isObject := value.(map[string]any)
		var found bool
		if value, found = object[step]; !found {
			return isObject && step == key
		}
	}
	return false
}
