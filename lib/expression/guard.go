package expression

import (
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// No expression can spell these names: guard puts them in.
const (
	orderedFunction = "@ordered"
	replaceFunction = "@replace"
	joinFunction    = "@join"
)

// guard rewrites a checked expression in two ways. Loops go through a map by its sorted keys, since Go's order would give
// another list each time. And replace and join, whose results can be the square of their input, measure before they
// allocate, since CEL charges for a call only afterwards.
func guard(tree *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		switch node.Kind() {
		case ast.ComprehensionKind:
			loop := node.AsComprehension()
			if tree.GetType(loop.IterRange().ID()).Kind() == types.ListKind {
				return
			}
			id++
			tree.SetReference(id, ast.NewFunctionReference(orderedFunction))
			node.SetKindCase(factory.NewComprehensionTwoVar(node.ID(), factory.NewCall(id, orderedFunction, loop.IterRange()),
				loop.IterVar(), loop.IterVar2(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
		case ast.CallKind:
			call := node.AsCall()
			if name := "@" + call.FunctionName(); name == replaceFunction || name == joinFunction {
				tree.SetReference(node.ID(), ast.NewFunctionReference(name))
				node.SetKindCase(factory.NewCall(node.ID(), name, append([]ast.Expr{call.Target()}, call.Args()...)...))
			}
		}
	}))
}

func guardFunctions() []cel.EnvOption {
	declare := func(name string, binding func(...ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType), cel.SingletonFunctionBinding(binding))
	}
	return []cel.EnvOption{declare(orderedFunction, ordered), declare(replaceFunction, replace), declare(joinFunction, join)}
}

func ordered(args ...ref.Val) ref.Val {
	if entries, isMap := args[0].(traits.Mapper); isMap {
		return orderedMap{entries}
	}
	return args[0]
}

type orderedMap struct{ traits.Mapper }

func (m orderedMap) Iterator() traits.Iterator {
	keys := elements(m.Mapper)
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if comparer, ordered := a.(traits.Comparer); ordered && a.Type() == b.Type() {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		return strings.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

// elements are a list's items, or a map's keys.
func elements(of traits.Iterable) []ref.Val {
	var all []ref.Val
	for iterator := of.Iterator(); iterator.HasNext() == types.True; {
		all = append(all, iterator.Next())
	}
	return all
}

func replace(args ...ref.Val) ref.Val {
	texts, allText := asStrings(args[:3])
	if !allText {
		return types.NewErr("replace takes strings")
	}
	count := strings.Count(texts[0], texts[1])
	if len(args) > 3 {
		most, isInt := args[3].(types.Int)
		if !isInt {
			return types.NewErr("replace takes an int as its limit")
		}
		if most >= 0 {
			count = min(count, int(most))
		}
	}
	if len(texts[0])+count*(len(texts[2])-len(texts[1])) > MaxValueBytes {
		return types.WrapErr(errTooLarge)
	}
	return types.String(strings.Replace(texts[0], texts[1], texts[2], count))
}

func join(args ...ref.Val) ref.Val {
	list, isList := args[0].(traits.Lister)
	if !isList {
		return types.NewErr("join takes a list of strings")
	}
	if weight(list) > MaxValueBytes {
		return types.WrapErr(errTooLarge)
	}
	texts, allText := asStrings(elements(list))
	separators, isText := asStrings(args[1:])
	if !allText || !isText {
		return types.NewErr("join takes a list of strings, and a string to put between them")
	}
	separator, size := strings.Join(separators, ""), 0
	for _, text := range texts {
		size += len(text) + len(separator)
	}
	if size > MaxValueBytes {
		return types.WrapErr(errTooLarge)
	}
	return types.String(strings.Join(texts, separator))
}

func asStrings(values []ref.Val) ([]string, bool) {
	texts := make([]string, len(values))
	for i, value := range values {
		text, isText := value.(types.String)
		if !isText {
			return nil, false
		}
		texts[i] = string(text)
	}
	return texts, true
}
