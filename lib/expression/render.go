package expression

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// node is a part of a compiled template.
type node interface {
	render(scope *Scope, try attempt) (value any, present bool, err error)
}

// attempt decides whether an expression is evaluated, and whether its failure ends the rendering.
type attempt func(x *Expression, evaluate func() error) error

func (*Expression) fatal(evaluate func() error) error { return evaluate() }

type constantNode struct{ value any }

func (n constantNode) render(*Scope, attempt) (any, bool, error) { return n.value, true, nil }

type expressionNode struct{ expression *Expression }

func (n expressionNode) render(scope *Scope, try attempt) (value any, present bool, err error) {
	err = try(n.expression, func() (err error) {
		value, present, err = n.expression.Eval(scope)
		return err
	})
	return value, present, err
}

type textNode []textPart

type textPart struct {
	literal    string
	expression *Expression
}

func (n textNode) render(scope *Scope, try attempt) (any, bool, error) {
	var text strings.Builder
	for _, part := range n {
		piece, present := part.literal, part.expression == nil
		if part.expression != nil {
			err := try(part.expression, func() (err error) {
				piece, present, err = evalAs[string](part.expression, scope, "a string")
				return err
			})
			if err != nil || !present {
				return nil, false, err
			}
		}
		text.WriteString(piece)
	}
	return text.String(), true, nil
}

type listNode []node

func (n listNode) render(scope *Scope, try attempt) (any, bool, error) {
	items := make([]any, 0, len(n))
	for _, item := range n {
		value, present, err := item.render(scope, try)
		if err != nil {
			return nil, false, err
		}
		if present {
			items = append(items, value)
		}
	}
	return items, true, nil
}

type objectNode struct {
	path    *field.Path
	entries []entryNode
}

type entryNode struct{ key, value node }

func (n objectNode) render(scope *Scope, try attempt) (any, bool, error) {
	object := make(map[string]any, len(n.entries))
	for _, entry := range n.entries {
		key, present, err := entry.key.render(scope, try)
		var value any
		if present {
			value, present, err = entry.value.render(scope, try)
		}
		if err != nil {
			return nil, false, err
		}
		if !present {
			continue
		}
		name, _ := key.(string)
		if _, taken := object[name]; taken {
			return nil, false, &Error{Path: n.path, Cause: errors.New("two keys are both " + name)}
		}
		object[name] = value
	}
	return object, true, nil
}
