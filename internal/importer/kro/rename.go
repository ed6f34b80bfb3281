package kro

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/parser"

	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/source"
	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/pipelines/compose"
)

// renaming has the variables whose names change.
type renaming map[string]string

func (n renaming) of(name string) string { return cmp.Or(n[name], name) }

// renaming makes `schema` `request`, and moves aside the names that a composition does not allow.
func (g *definition) renaming(at source.Place) renaming {
	names, taken, variables := renaming{"schema": "request"}, draft.IDs{}, []string{"request"}
	for _, r := range g.Resources {
		taken[strings.ToLower(r.ID)] = true
		for _, dimension := range r.ForEach {
			variables = append(variables, slices.Sorted(maps.Keys(dimension))...)
		}
	}
	for _, variable := range variables {
		taken[strings.ToLower(variable)] = true
	}
	// Ids name files, so they must differ by more than case. One that is given twice is left for the check to refuse.
	spellings := map[string]string{}
	for i, r := range g.Resources {
		folded := strings.ToLower(r.ID)
		if spellings[folded] = cmp.Or(spellings[folded], r.ID); names[r.ID] == "" && (spellings[folded] != r.ID || compose.IsReserved(r.ID)) {
			names[r.ID] = taken.Take(r.ID)
			at.Index(i).Child("id").Warn("becomes %s, as %s means something else in a composition", names[r.ID], r.ID)
		}
	}
	for _, variable := range variables {
		if names[variable] == "" && compose.IsReserved(variable) {
			names[variable] = taken.Take(variable + "Item")
		}
	}
	return names
}

// value rewrites the expressions of a template. kro takes keys as they are.
func (n renaming) value(value any) any {
	switch value := value.(type) {
	case string:
		return n.text(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = n.value(item)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			fields[expression.Escape(key)] = n.value(field)
		}
		return fields
	}
	return value
}

func (n renaming) texts(texts []string) (rewritten []string) {
	for _, text := range texts {
		rewritten = append(rewritten, n.text(text))
	}
	return rewritten
}

// text leaves what it cannot parse for the check of the Promise to explain.
func (n renaming) text(text string) string {
	segments, err := expression.Split(text)
	if err != nil {
		return text
	}
	var rewritten strings.Builder
	for _, segment := range segments {
		if segment.IsExpression {
			segment.Text = "${" + n.expression(segment.Text) + "}"
		}
		rewritten.WriteString(segment.Text)
	}
	return rewritten.String()
}

// status is value, but for the conditions, of which each item may be a list.
func (n renaming) status(written map[string]any, at source.Place) map[string]any {
	status, _ := n.value(written).(map[string]any)
	conditions, _ := status["conditions"].([]any)
	if len(conditions) == 0 {
		return status
	}
	at.Child("conditions").Warn("these are set beside the platform's own conditions, which they do not replace")
	var items []string
	for _, condition := range conditions {
		text, _ := condition.(string)
		segments, _ := expression.Split(strings.TrimSpace(text))
		if len(segments) != 1 || !segments[0].IsExpression {
			return status
		}
		items = append(items, segments[0].Text)
	}
	if slices.ContainsFunc(items, func(item string) bool { tree := parse(item); return tree != nil && tree.Expr().Kind() != ast.MapKind }) {
		status["conditions"] = "${dyn([" + strings.Join(items, ",\n") + "]).flatten()}"
	}
	return status
}

// parse expands no macro, so that each identifier is a node with its place in the text. It gives nil for what is not CEL.
func parse(text string) *ast.AST {
	reader, err := parser.NewParser(parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true))
	if err != nil {
		return nil
	}
	tree, problems := reader.Parse(common.NewTextSource(text))
	if len(problems.GetErrors()) > 0 {
		return nil
	}
	return tree
}

var word = regexp.MustCompile(`\w+`)

// edit replaces the code points from where it starts to end.
type edit struct {
	end  int
	text string
}

// expression changes only the identifiers, and keeps the author's layout. A loop's variable is renamed along with
// its uses, which keeps its meaning. runtime.newCondition({type: ...}) becomes the map that it stands for.
func (n renaming) expression(text string) string {
	// CEL does not parse a keyword as a variable, so the parser is shown another word of the same length.
	tree, runes := parse(word.ReplaceAllStringFunc(text, func(one string) string {
		if n[one] != "" && parse(one) == nil && one != "in" {
			return strings.ToUpper(one)
		}
		return one
	})), []rune(text)
	if tree == nil {
		return text
	}
	start := func(node ast.Expr) int {
		span, _ := tree.SourceInfo().GetOffsetRange(node.ID())
		return int(span.Start)
	}
	edits := map[int]edit{}
	spelling := func(identifier ast.Expr) string {
		from := start(identifier)
		return string(runes[from : from+len(strings.TrimPrefix(identifier.AsIdent(), "."))])
	}
	replace := func(identifier ast.Expr, with string) {
		edits[start(identifier)] = edit{start(identifier) + len(spelling(identifier)), with}
	}
	// A call is visited after its arguments, so that its edits replace theirs.
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.IdentKind && n[spelling(node)] != "" {
			replace(node, n[spelling(node)])
		}
		call := node.AsCall()
		if call.FunctionName() != "newCondition" || call.Target().AsIdent() != "runtime" || len(call.Args()) != 1 {
			return
		}
		edits[start(call.Target())] = edit{start(node), ""}
		for _, entry := range call.Args()[0].AsMap().Entries() {
			if key := entry.AsMapEntry().Key(); key.Kind() == ast.IdentKind {
				replace(key, strconv.Quote(spelling(key)))
			}
		}
	}))
	for _, from := range slices.Backward(slices.Sorted(maps.Keys(edits))) {
		runes = slices.Replace(runes, from, edits[from].end, []rune(edits[from].text)...)
	}
	return string(runes)
}
