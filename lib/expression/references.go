package expression

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
)

// Any stands in a Reference's path for an item of a list, or for a key that is computed.
const Any = "\x00"

// Reference is a part of a variable that an expression reads. Nothing outside its references can change its result.
type Reference struct {
	Variable string
	// Path leads to the part, all of which may be read.
	Path []string
	// Outline is true if only the part's presence, size or keys are read.
	Outline bool

	// checked is how much of Path must be in the variable's type: all but what follows a dyn().
	checked int
	dynamic bool
}

func (r *Reference) below(key string) *Reference {
	child := *r
	child.Path = append(slices.Clip(r.Path), key)
	if !r.dynamic {
		child.checked++
	}
	return &child
}

// locals are the variables of the enclosing comprehensions, each with the part that it stands for, if any.
type locals map[string]*Reference

func (l locals) with(name string, part *Reference) locals {
	inner := locals{}
	maps.Copy(inner, l)
	inner[name] = part
	return inner
}

type referenceFinder struct {
	variables map[string]*Type
	found     []Reference
	origins   map[int64]string
}

func findReferences(tree *ast.AST, variables map[string]*Type) ([]Reference, map[int64]string) {
	finder := &referenceFinder{variables: variables, origins: map[int64]string{}}
	finder.read(tree.Expr(), nil)
	return finder.found, finder.origins
}

func (f *referenceFinder) record(part *Reference, outline bool) {
	if part != nil {
		found := *part
		found.Outline = outline
		f.found = append(f.found, found)
	}
}

// read records that all of a node's value is used.
func (f *referenceFinder) read(node ast.Expr, scope locals) { f.record(f.follow(node, scope), false) }

// follow returns the part of a variable that a node stands for, leaving it to the caller to record. It records all else.
func (f *referenceFinder) follow(node ast.Expr, scope locals) (part *Reference) {
	switch node.Kind() {
	case ast.IdentKind:
		name := node.AsIdent()
		if name[0] == '.' { // A leading dot reaches past local variables.
			name = name[1:]
		} else if local, isLocal := scope[name]; isLocal {
			return local
		}
		if _, declared := f.variables[name]; declared {
			part = &Reference{Variable: name}
		}
	case ast.SelectKind:
		selection := node.AsSelect()
		if part = f.follow(selection.Operand(), scope); part != nil {
			part = part.below(selection.FieldName())
		}
	case ast.CallKind:
		part = f.followCall(node.AsCall(), scope)
	case ast.ComprehensionKind:
		part = f.followComprehension(node.AsComprehension(), scope)
	case ast.ListKind:
		for _, item := range node.AsList().Elements() {
			f.read(item, scope)
		}
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			f.read(entry.AsMapEntry().Key(), scope)
			f.read(entry.AsMapEntry().Value(), scope)
		}
	case ast.StructKind:
		for _, entry := range node.AsStruct().Fields() {
			f.read(entry.AsStructField().Value(), scope)
		}
	}
	if part != nil {
		f.origins[node.ID()] = part.Variable
	}
	if node.Kind() == ast.SelectKind && node.AsSelect().IsTestOnly() {
		f.record(part, true)
		return nil
	}
	return part
}

func (f *referenceFinder) followCall(call ast.CallExpr, scope locals) *Reference {
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	switch call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		f.read(operands[1], scope)
		part := f.follow(operands[0], scope)
		if part == nil {
			return nil
		}
		if key, constant := operands[1].AsLiteral().(types.String); constant {
			return part.below(string(key))
		}
		return part.below(Any)
	case overloads.TypeConvertDyn:
		part := f.follow(operands[0], scope)
		if part == nil {
			return nil
		}
		unchecked := *part
		unchecked.dynamic = true
		return &unchecked
	case overloads.Size:
		f.record(f.follow(operands[0], scope), true)
		return nil
	}
	for _, operand := range operands {
		f.read(operand, scope)
	}
	return nil
}

func (f *referenceFinder) followComprehension(loop ast.ComprehensionExpr, scope locals) *Reference {
	if isBinding(loop) {
		bound := f.follow(loop.AccuInit(), scope)
		return f.follow(loop.Result(), scope.with(loop.AccuVar(), bound))
	}
	over := f.follow(loop.IterRange(), scope)
	f.record(over, true)
	f.read(loop.AccuInit(), scope)
	var item *Reference
	if over != nil {
		item = over.below(Any)
	}
	outer := scope.with(loop.AccuVar(), nil)
	inner := outer.with(loop.IterVar(), item)
	if loop.HasIterVar2() {
		inner = outer.with(loop.IterVar(), nil).with(loop.IterVar2(), item)
	}
	if condition := filterCondition(loop); condition != nil {
		f.read(condition, inner)
		return over
	}
	f.read(loop.LoopCondition(), inner)
	f.read(loop.LoopStep(), inner)
	f.read(loop.Result(), outer)
	return nil
}

// isBinding recognises what cel.bind expands to: a loop over nothing, whose accumulator is the variable.
func isBinding(loop ast.ComprehensionExpr) bool {
	return loop.IterRange().Kind() == ast.ListKind && loop.IterRange().AsList().Size() == 0 && loop.LoopCondition().AsLiteral() == types.False
}

// filterCondition recognises what filter expands to, `condition ? result + [item] : result`.
func filterCondition(loop ast.ComprehensionExpr) ast.Expr {
	step := loop.LoopStep().AsCall()
	if loop.HasIterVar2() || step.FunctionName() != operators.Conditional {
		return nil
	}
	sum := step.Args()[1].AsCall()
	if sum.FunctionName() != operators.Add {
		return nil
	}
	if added := sum.Args()[1].AsList().Elements(); len(added) != 1 || added[0].AsIdent() != loop.IterVar() {
		return nil
	}
	return step.Args()[0]
}
