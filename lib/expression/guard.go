package expression

import (
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// No expression can spell these names: guard puts them in.
const (
	orderedFunction = "@ordered"
	weighedFunction = "@weighed"
	replaceFunction = "@replace"
	joinFunction    = "@join"
)

// guard rewrites a checked expression, mostly because CEL charges for a call only after it has run.
//   - What is looped over or compared with itself is charged for first, and a map is given sorted keys, or each run would differ.
//   - A list or map that is built of other values is charged for their whole size, which could otherwise double at no cost.
//   - replace and join, whose results can be the square of their input, measure before they allocate.
//   - has() is false if any field on the way is missing.
func guard(tree *ast.AST) {
	r := &rewriter{AST: tree, ExprFactory: ast.NewExprFactory(), id: ast.MaxID(tree)}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(r.rewrite))
}

type rewriter struct {
	*ast.AST
	ast.ExprFactory
	id int64
}

func (r *rewriter) rewrite(node ast.Expr) {
	switch node.Kind() {
	case ast.ComprehensionKind:
		r.wrap(node.AsComprehension().IterRange(), orderedFunction)
	case ast.ListKind:
		if slices.ContainsFunc(node.AsList().Elements(), isComputed) {
			r.wrap(node, weighedFunction)
		}
	case ast.MapKind:
		if slices.ContainsFunc(node.AsMap().Entries(), func(entry ast.EntryExpr) bool { return isComputed(entry.AsMapEntry().Value()) }) {
			r.wrap(node, weighedFunction)
		}
	case ast.SelectKind:
		if node.AsSelect().IsTestOnly() {
			r.makeOptional(node.AsSelect().Operand())
		}
	case ast.CallKind:
		switch call := node.AsCall(); call.FunctionName() {
		case "replace", "join":
			r.call(node, "@"+call.FunctionName(), append([]ast.Expr{call.Target()}, call.Args()...)...)
		case "distinct":
			r.wrap(call.Target(), orderedFunction)
		case "sets.contains", "sets.equivalent", "sets.intersects":
			for _, set := range call.Args() {
				r.wrap(set, orderedFunction)
			}
		}
	}
}

func isComputed(node ast.Expr) bool { return node.Kind() != ast.LiteralKind }

// call turns a node into a call.
func (r *rewriter) call(node ast.Expr, function string, args ...ast.Expr) {
	r.SetReference(node.ID(), ast.NewFunctionReference(function))
	node.SetKindCase(r.NewCall(node.ID(), function, args...))
}

// wrap passes a node's value through a function.
func (r *rewriter) wrap(node ast.Expr, function string) {
	r.id++
	inner := r.NewUnspecifiedExpr(r.id)
	inner.SetKindCase(node)
	r.SetType(inner.ID(), r.GetType(node.ID()))
	if reference, known := r.ReferenceMap()[node.ID()]; known {
		r.SetReference(inner.ID(), reference)
	}
	r.call(node, function, inner)
}

// makeOptional turns a.b.c into a.?b.?c.
func (r *rewriter) makeOptional(node ast.Expr) {
	if node.Kind() != ast.SelectKind || node.AsSelect().IsTestOnly() {
		return
	}
	selection := node.AsSelect()
	r.makeOptional(selection.Operand())
	r.id++
	r.call(node, operators.OptSelect, selection.Operand(), r.NewLiteral(r.id, types.String(selection.FieldName())))
}

func guardFunctions() []cel.EnvOption {
	declare := func(name string, binding func(...ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType), cel.SingletonFunctionBinding(binding))
	}
	same := func(args ...ref.Val) ref.Val { return args[0] }
	return []cel.EnvOption{declare(orderedFunction, ordered), declare(weighedFunction, same), declare(replaceFunction, replace), declare(joinFunction, join)}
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
