// Package expression compiles and evaluates CEL, alone or as `${...}` in JSON templates. Expressions are checked against
// schemas and limited in cost, equal input gives equal output, and no value is ever evaluated again. It does no I/O.
//
// An Env, an Expression and a Template may be shared between goroutines. A Scope may not.
package expression

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"k8s.io/apiserver/pkg/cel/library"
)

// base has the language and its functions. Versions are pinned, so that a newer cel-go changes no result.
// Unlike in Kubernetes, a list or map literal may mix types, as manifests do.
var base = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(slices.Concat([]cel.EnvOption{
		cel.EagerlyValidateDeclarations(true),
		cel.DefaultUTCTimeZone(true),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableIdentifierEscapeSyntax(),
		cel.ParserExpressionSizeLimit(maxSourceLength),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.Strings(ext.StringsVersion(4)),
		ext.Lists(ext.ListsVersion(3), ext.ListsMaxRangeSize(maxRange)),
		listEstimates(),
		ext.Math(ext.MathVersion(2)),
		ext.Encoders(ext.EncodersVersion(0)),
		ext.Sets(),
		ext.Bindings(),
		ext.TwoVarComprehensions(),
		library.URLs(),
		library.Regex(),
		library.Lists(library.ListsVersion(1)),
		library.Quantity(),
		library.IP(),
		library.CIDR(),
		library.Format(),
		library.SemverLib(library.SemverVersion(1)),
	}, kroFunctions(), transformFunctions(), guardFunctions())...)
})

// Env is a set of variables that expressions are compiled against.
type Env struct {
	variables map[string]*Type
	objects   *objectTypes
	strict    *cel.Env
	// loose has the same variables, all of them dyn.
	loose func() (*cel.Env, error)
}

// NewEnv declares variables. A nil Type is dyn.
func NewEnv(variables map[string]*Type) (*Env, error) {
	language, err := base()
	if err != nil {
		return nil, fmt.Errorf("setting up CEL: %w", err)
	}
	env := &Env{variables: maps.Clone(variables), objects: &objectTypes{
		Provider: language.CELTypeProvider(), byName: map[string]*Type{}, names: map[*Type]string{},
	}}
	strict := []cel.EnvOption{cel.CustomTypeProvider(env.objects)}
	var loose []cel.EnvOption
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env.objects.add(name, variables[name])
		strict = append(strict, cel.Variable(name, env.objects.celType(variables[name])))
		loose = append(loose, cel.Variable(name, cel.DynType))
	}
	if env.strict, err = language.Extend(strict...); err != nil {
		return nil, fmt.Errorf("declaring variables: %w", err)
	}
	env.loose = sync.OnceValues(func() (*cel.Env, error) { return language.Extend(loose...) })
	return env, nil
}

// With returns an Env that has further variables.
func (e *Env) With(variables map[string]*Type) (*Env, error) {
	all := map[string]*Type{}
	maps.Copy(all, e.variables)
	maps.Copy(all, variables)
	return NewEnv(all)
}

// objectPrefix starts the name of each object's type. No expression can spell such a name, or CEL would take it for the type itself.
const objectPrefix = "object("

// objectTypes tells CEL's checker the fields of objects. At run time they are plain maps.
type objectTypes struct {
	types.Provider
	byName map[string]*Type
	names  map[*Type]string
}

func (o *objectTypes) add(path string, t *Type) {
	switch {
	case t == nil || o.names[t] != "":
	case t.fields == nil:
		o.add(path+"[]", t.element)
	default:
		name := objectPrefix + path + ")"
		for o.byName[name] != nil { // A field's name may hold dots.
			name += "'"
		}
		o.byName[name], o.names[t] = t, name
		for _, field := range slices.Sorted(maps.Keys(t.fields)) {
			o.add(path+"."+field, t.fields[field])
		}
	}
}

func (o *objectTypes) celType(t *Type) *cel.Type {
	switch {
	case t == nil:
		return cel.DynType
	case t.fields != nil:
		return cel.ObjectType(o.names[t])
	case t.kind == types.ListKind:
		return cel.ListType(o.celType(t.element))
	case t.kind == types.MapKind:
		return cel.MapType(cel.StringType, o.celType(t.element))
	}
	return scalars[t.kind]
}

// typeOf is the reverse of celType. What JSON cannot hold is dyn, and an optional is its value.
func (o *objectTypes) typeOf(t *cel.Type) *Type {
	switch t.Kind() {
	case types.StructKind:
		return o.byName[t.TypeName()]
	case types.ListKind:
		return ListOf(o.typeOf(t.Parameters()[0]))
	case types.MapKind:
		return MapOf(o.typeOf(t.Parameters()[1]))
	}
	if isOptional(t) {
		return o.typeOf(t.Parameters()[0])
	}
	if scalars[t.Kind()] != nil {
		return &Type{kind: t.Kind()}
	}
	return nil
}

func isOptional(t *cel.Type) bool { return t.TypeName() == types.OptionalType.TypeName() }

func (o *objectTypes) FindStructType(name string) (*types.Type, bool) {
	if o.byName[name] != nil {
		return types.NewTypeTypeWithParam(cel.ObjectType(name)), true
	}
	return o.Provider.FindStructType(name)
}

func (o *objectTypes) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	object := o.byName[name]
	if object == nil {
		return o.Provider.FindStructFieldType(name, field)
	}
	t, declared := object.fields[field]
	return &types.FieldType{Type: o.celType(t)}, declared || object.open
}
