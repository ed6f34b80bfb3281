package expression

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// node is a part of a compiled template.
type node interface {
	render(scope *Scope) (value any, present bool, err error)
}

type constantNode struct{ value any }

func (n constantNode) render(*Scope) (any, bool, error) { return n.value, true, nil }

type expressionNode struct{ expression *Expression }

func (n expressionNode) render(scope *Scope) (any, bool, error) { return n.expression.Eval(scope) }

type textNode []textPart

type textPart struct {
	literal    string
	expression *Expression
}

func (n textNode) render(scope *Scope) (any, bool, error) {
	var text strings.Builder
	for _, part := range n {
		piece := part.literal
		if part.expression != nil {
			value, present, err := evalAs[string](part.expression, scope, "a string")
			if err != nil || !present {
				return nil, false, err
			}
			piece = value
		}
		text.WriteString(piece)
	}
	return text.String(), true, nil
}

type listNode []node

func (n listNode) render(scope *Scope) (any, bool, error) {
	items := make([]any, 0, len(n))
	for _, item := range n {
		value, present, err := item.render(scope)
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

func (n objectNode) render(scope *Scope) (any, bool, error) {
	object := make(map[string]any, len(n.entries))
	for _, entry := range n.entries {
		key, present, err := entry.key.render(scope)
		var value any
		if present {
			value, present, err = entry.value.render(scope)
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
