package expression

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Template is a JSON value whose strings and keys may hold expressions. A string that is one expression becomes its
// result, of any type. In other text each must yield a string. An optional with no value leaves out the field or item that it is in.
type Template struct {
	// Expressions are all those within, in the order of their fields' names.
	Expressions []*Expression
	root        node
}

// Template compiles a value such as unstructured objects hold.
func (e *Env) Template(value any, at *field.Path) (*Template, field.ErrorList) {
	builder := templateBuilder{env: e}
	return builder.finish(builder.build(value, nil, at, 0))
}

// JSONTemplate compiles a template from its JSON. It refuses an expression that cannot fit its place in want, which may be nil.
func (e *Env) JSONTemplate(raw []byte, want *Type, at *field.Path) (*Template, field.ErrorList) {
	var value any
	if err := json.Unmarshal(raw, &value); err != nil {
		return nil, field.ErrorList{field.Invalid(at, field.OmitValueType{}, "is not JSON: "+err.Error())}
	}
	builder := templateBuilder{env: e}
	return builder.finish(builder.build(value, want, at, 0))
}

// Text compiles a template that must yield a string.
func (e *Env) Text(text string, at *field.Path) (*Template, field.ErrorList) {
	builder := templateBuilder{env: e}
	return builder.finish(builder.text(text, at, true))
}

// Standalone compiles text that must be exactly one `${...}`, but for space around it.
func (e *Env) Standalone(text string, at *field.Path) (*Expression, field.ErrorList) {
	segments, err := Split(strings.TrimSpace(text))
	if err != nil || len(segments) != 1 || !segments[0].IsExpression {
		return nil, field.ErrorList{field.Invalid(at, abridge(text), "must be one expression, written ${...}")}
	}
	return e.Compile(segments[0].Text, at)
}

// Render fills the template in. The result shares nothing with it or with the Scope. An error is an *Error.
func (t *Template) Render(scope *Scope) (value any, present bool, err error) {
	return t.root.render(scope)
}

type templateBuilder struct {
	env         *Env
	expressions []*Expression
	errs        field.ErrorList
}

func (b *templateBuilder) finish(root node) (*Template, field.ErrorList) {
	if len(b.errs) > 0 {
		return nil, b.errs
	}
	return &Template{Expressions: b.expressions, root: root}, nil
}

func (b *templateBuilder) build(value any, want *Type, at *field.Path, depth int) node {
	if depth > maxDepth {
		b.errs = append(b.errs, field.Forbidden(at, fmt.Sprintf("a template may be nested %d deep", maxDepth)))
		return nil
	}
	switch value := value.(type) {
	case string:
		built := b.text(value, at, false)
		if whole, is := built.(expressionNode); is && !whole.expression.Type().fits(want) {
			b.errs = append(b.errs, field.Invalid(at, abridge(whole.expression.Source),
				fmt.Sprintf("must yield %s here, not %s; convert it, as with string(...) or int(...)", want.shape(), whole.expression.Type().shape())))
			if want.kind == types.StringKind {
				b.markScalar(whole.expression)
			}
		}
		return built
	case []any:
		list := make(listNode, len(value))
		for i, item := range value {
			list[i] = b.build(item, want.Element(), at.Index(i), depth+1)
		}
		return list
	case map[string]any:
		object := objectNode{path: at}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := FieldPath(at, key)
			object.entries = append(object.entries, entryNode{b.text(key, child, true), b.build(value[key], want.child(key), child, depth+1)})
		}
		return object
	}
	return constantNode{value}
}

// FieldPath is how errors name a key of a template's map.
func FieldPath(at *field.Path, key string) *field.Path {
	if strings.ContainsAny(key, "./$ ") {
		return at.Key(key)
	}
	return at.Child(key)
}

// The Origin of an error for a number or a bool where a string must be, which a program can mend.
const (
	ScalarAsText         = "scalarAsText"
	OptionalScalarAsText = "optionalScalarAsText"
)

// markScalar gives the latest error, which is x's, its Origin.
func (b *templateBuilder) markScalar(x *Expression) {
	if t := x.Type(); t == nil || scalars[t.kind] == nil {
		return
	}
	latest := b.errs[len(b.errs)-1]
	if latest.Origin = ScalarAsText; isOptional(x.output) {
		latest.Origin = OptionalScalarAsText
	}
}

func (b *templateBuilder) text(text string, at *field.Path, stringOnly bool) node {
	if !strings.Contains(text, "${") {
		return constantNode{text}
	}
	segments, err := Split(text)
	if err != nil {
		b.errs = append(b.errs, field.Invalid(at, abridge(text), err.Error()))
	}
	var parts textNode
	for _, segment := range segments {
		if !segment.IsExpression {
			parts = append(parts, textPart{literal: segment.Text})
			continue
		}
		compiled, errs := b.env.Compile(segment.Text, at)
		if b.errs = append(b.errs, errs...); len(errs) > 0 {
			continue
		}
		b.expressions = append(b.expressions, compiled)
		if len(segments) == 1 && !stringOnly {
			return expressionNode{compiled}
		}
		if !compiled.MayBeString() {
			advice := "convert it with string(...)"
			if len(segments) == 2 && segments[1] == (Segment{Text: "\n"}) {
				advice += ", or drop the line break after it with YAML's |- or >-"
			}
			b.errs = append(b.errs, field.Invalid(at, abridge(segment.Text), fmt.Sprintf("must yield a string here, not %s; %s", compiled.TypeName(), advice)))
			b.markScalar(compiled)
		}
		parts = append(parts, textPart{expression: compiled})
	}
	return parts
}
