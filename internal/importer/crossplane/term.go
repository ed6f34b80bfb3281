package crossplane

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/troth-platform/troth/lib/expression"
)

// The kinds of value, as schemas name them.
const (
	kindString  = "string"
	kindInteger = "integer"
	kindNumber  = "number"
	kindBoolean = "boolean"
	kindObject  = "object"
	kindArray   = "array"
)

// maxTermLength is that of the longest expression that a composition may hold.
const maxTermLength = 16 << 10

// term is a value as CEL. It never changes. nil is a value that is never there.
type term struct {
	// sure fails if an input is missing.
	sure string
	// inputs are the optionals that the value is made of, and body makes it of their values.
	inputs []string
	body   func(values []string) string
	// kind is empty, and schema nil, if it is not known.
	kind   string
	schema *props
	// literal is the value, if that is known already.
	literal any
	// parts, if set, are strings that make up the value when put together.
	parts []*term
}

func certain(text string, schema *props) *term {
	t := &term{sure: text, body: func([]string) string { return text }, schema: schema}
	if schema != nil && !schema.XIntOrString {
		t.kind = schema.Type
	}
	return t
}

func uncertain(sure, maybe string, schema *props) *term {
	t := certain(sure, schema)
	t.inputs, t.body = []string{maybe}, func(values []string) string { return values[0] }
	return t
}

func (t *term) ofKind(kind string) *term {
	typed := *t
	typed.kind = kind
	return &typed
}

// constant takes a value of JSON.
func constant(value any) *term {
	var t *term
	switch value := value.(type) {
	case nil:
		t = certain("omit()", nil)
	case string:
		t = certain(quote(value), nil).ofKind(kindString)
	case bool:
		t = certain(strconv.FormatBool(value), nil).ofKind(kindBoolean)
	case int64:
		t = certain(strconv.FormatInt(value, 10), nil).ofKind(kindInteger)
	case float64:
		t = certain(strconv.FormatFloat(value, 'g', -1, 64), nil).ofKind(kindNumber)
	default:
		t = termOf(plant(value))
	}
	t.literal = value
	return t
}

func quote(text string) string {
	if strings.Contains(text, `\`) && !strings.Contains(text, `"`) && strconv.CanBackquote(text) {
		return `r"` + text + `"`
	}
	return strconv.Quote(text)
}

var quoted = regexp.MustCompile(`\br"[^"]*"|"(\\.|[^"\\])*"|\x60[^\x60]*\x60`)

// operand puts brackets around an expression whose outermost part is an operator.
func operand(text string) string {
	depth := 0
	for _, r := range quoted.ReplaceAllString(text, "") {
		switch {
		case strings.ContainsRune("([{", r):
			depth++
		case strings.ContainsRune(")]}", r):
			depth--
		case depth == 0 && (r == ' ' || r == '-'):
			return "(" + text + ")"
		}
	}
	return text
}

func (t *term) isOptional() bool { return len(t.inputs) > 0 }

// maybe is an optional term as a CEL optional.
func (t *term) maybe() string {
	names := []string{"value"}
	for i := 1; i < len(t.inputs); i++ {
		names = append(names, fmt.Sprint("value", i+1))
	}
	text, macro := t.body(names), "optMap"
	if text == names[0] && len(names) == 1 {
		return t.inputs[0]
	}
	for i, input := range slices.Backward(t.inputs) {
		text, macro = fmt.Sprintf("%s.%s(%s, %s)", input, macro, names[i], text), "optFlatMap"
	}
	return text
}

// required is the same value, without which its resource is held back.
func (t *term) required() *term {
	strict := certain(t.sure, t.schema).ofKind(t.kind)
	strict.literal = t.literal
	for _, part := range t.parts {
		strict.parts = append(strict.parts, part.required())
	}
	return strict
}

// combine makes one value of several, which is there if they all are.
func combine(terms []*term, kind string, write func(values []string) string) *term {
	combined := &term{kind: kind}
	var sure []string
	for _, t := range terms {
		sure, combined.inputs = append(sure, t.sure), append(combined.inputs, t.inputs...)
	}
	combined.sure, combined.body = write(sure), func(values []string) string {
		written := make([]string, len(terms))
		for i, t := range terms {
			written[i], values = t.body(values[:len(t.inputs)]), values[len(t.inputs):]
		}
		return write(written)
	}
	return combined
}

// within puts the value between two pieces of CEL, as an argument.
func (t *term) within(kind, before, after string) *term {
	return combine([]*term{t}, kind, func(values []string) string { return before + values[0] + after })
}

// then follows the value with a call or an operator.
func (t *term) then(kind, after string) *term {
	return combine([]*term{t}, kind, func(values []string) string { return operand(values[0]) + after })
}

// or falls back on another value.
func (t *term) or(other *term) *term {
	switch {
	case t == nil:
		return other
	case other == nil || !t.isOptional():
		return t
	}
	kind := t.kind
	// CEL wants one type of both. It knows those of collections' items, which are not followed here.
	if kind != other.kind || kind == kindObject || kind == kindArray {
		if kind != "" && other.kind != "" {
			other = other.within(other.kind, "dyn(", ")")
		}
		if kind != other.kind {
			kind = ""
		}
	}
	sure := t.maybe() + ".orValue(" + other.sure + ")"
	if other.isOptional() {
		return uncertain(sure, t.maybe()+".or("+other.maybe()+")", nil).ofKind(kind)
	}
	return certain(sure, nil).ofKind(kind)
}

// orEmpty is the value as CEL that does not fail, with this in its place if it is missing.
func (t *term) orEmpty(empty string) string {
	if t.isOptional() {
		return t.maybe() + ".orValue(" + empty + ")"
	}
	return operand(t.sure)
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// escapable keys keep their types when written in backquotes.
	escapable = regexp.MustCompile(`^[\w.-]+$`)
)

// field selects by a key or an index. It is optional unless the schema requires it or gives it a default.
func (t *term) field(segment any) *term {
	if t == nil {
		return nil
	}
	if t.literal != nil {
		return get(plant(t.literal), path{segment})
	}
	schema, exists, always := fieldSchema(t.schema, segment)
	if !exists {
		return nil
	}
	sure, maybe := fmt.Sprintf("[%v]", segment), fmt.Sprintf("[?%v]", segment)
	if key, isKey := segment.(string); isKey && identifier.MatchString(key) && !slices.Contains([]string{"in", "true", "false", "null"}, key) {
		sure, maybe = "."+key, ".?"+key
	} else if isKey && t.schema != nil && len(t.schema.Properties) > 0 && escapable.MatchString(key) {
		sure, maybe = ".`"+key+"`", ".?`"+key+"`"
	} else if isKey {
		sure, maybe = "["+quote(key)+"]", "[?"+quote(key)+"]"
	}
	switch holder := operand(t.sure); {
	case t.isOptional():
		return uncertain(holder+sure, t.maybe()+maybe, schema)
	case always:
		return certain(holder+sure, schema)
	default:
		return uncertain(holder+sure, holder+maybe, schema)
	}
}

func fieldSchema(parent *props, segment any) (schema *props, exists, always bool) {
	key, isKey := segment.(string)
	switch {
	case parent == nil:
		return nil, true, false
	case !isKey && parent.Items != nil:
		return parent.Items.Schema, true, false
	case isKey && parent.AdditionalProperties != nil:
		return parent.AdditionalProperties.Schema, true, false
	}
	if declared, is := parent.Properties[key]; is && isKey {
		return &declared, true, declared.Default != nil || slices.Contains(parent.Required, key)
	}
	return nil, parent.XPreserveUnknownFields != nil && *parent.XPreserveUnknownFields, false
}

// template is the value as a composition's text, which leaves its field out if the value is missing.
func (t *term) template() string {
	if text, is := t.literal.(string); is {
		return expression.Escape(text)
	}
	var text strings.Builder
	for _, part := range t.parts {
		text.WriteString(part.template())
	}
	switch {
	case t.parts != nil:
		return text.String()
	case t.isOptional():
		return "${" + t.maybe() + "}"
	}
	return "${" + t.sure + "}"
}
