package crossplane

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func (t *transform) apply(in *term) (*term, error) {
	switch {
	case t.Type == "map" && t.Map != nil:
		return lookUp(in, t.Map), nil
	case t.Type == "match" && t.Match != nil:
		return t.Match.apply(in)
	case t.Type == "math" && t.Math != nil:
		return t.Math.apply(in)
	case t.Type == "string" && t.String != nil:
		return t.String.apply(in)
	case t.Type == "convert" && t.Convert != nil:
		return t.Convert.apply(in)
	}
	return nil, errors.New("needs the type map, match, math, string or convert, and the field of that name")
}

// sharedKind is empty unless all have the same.
func sharedKind(terms []*term) string {
	if len(terms) == 0 || slices.ContainsFunc(terms, func(t *term) bool { return t.kind != terms[0].kind }) {
		return ""
	}
	return terms[0].kind
}

func lookUp(key *term, table map[string]any) *term {
	var values []*term
	for _, value := range table {
		values = append(values, constant(value))
	}
	return key.within(sharedKind(values), constant(table).sure+"[", "]")
}

func (m *matchTransform) apply(in *term) (*term, error) {
	var tests []string
	var results []*term
	for i, pattern := range m.Patterns {
		switch kind := cmp.Or(pattern.Type, "literal"); {
		case kind == "literal" && pattern.Literal != nil:
			tests = append(tests, " == "+quote(*pattern.Literal))
		case kind == "regexp" && pattern.Regexp != nil:
			tests = append(tests, ".matches("+quote(*pattern.Regexp)+")")
		default:
			return nil, fmt.Errorf("match.patterns[%d] needs the type literal or regexp, and the field of that name", i)
		}
		results = append(results, constant(pattern.Result))
	}
	fallback, toInput := constant(m.FallbackValue), m.FallbackTo == "Input"
	switch {
	case toInput && m.FallbackValue == nil:
		fallback = in
	case cmp.Or(m.FallbackTo, "Value") != "Value":
		return nil, errors.New("match.fallbackTo must be Value, or Input with no fallbackValue")
	}
	kind := sharedKind(append(slices.Clip(results), fallback))
	// The branches of a conditional must have one type.
	alike := slices.Contains([]string{kindString, kindInteger, kindNumber, kindBoolean}, kind)
	branch := func(text string) string {
		if alike || text == "omit()" {
			return text
		}
		return "dyn(" + text + ")"
	}
	return combine([]*term{in}, kind, func(values []string) string {
		return reuse(values[0], func(subject string) string {
			var text strings.Builder
			for i, test := range tests {
				fmt.Fprintf(&text, "%s%s ? %s : ", subject, test, branch(results[i].sure))
			}
			if toInput {
				return text.String() + branch(subject)
			}
			return text.String() + branch(fallback.sure)
		})
	}), nil
}

var plainSelection = regexp.MustCompile(`^[\w.]+$`)

// reuse names a value that an expression has several times, unless it is only a field.
func reuse(value string, write func(name string) string) string {
	if plainSelection.MatchString(value) {
		return write(value)
	}
	return "cel.bind(subject, " + value + ", " + write("subject") + ")"
}

func (m *mathTransform) apply(in *term) (*term, error) {
	if in.kind != "" && in.kind != kindInteger && in.kind != kindNumber {
		return nil, fmt.Errorf("takes a number, and is given the type %s; convert it first", in.kind)
	}
	clamped := map[string]string{kindInteger: kindInteger}[in.kind]
	switch kind := cmp.Or(m.Type, "Multiply"); {
	case kind == "Multiply" && m.Multiply != nil && in.kind == kindInteger:
		return in.then(kindInteger, fmt.Sprintf(" * %d", *m.Multiply)), nil
	case kind == "Multiply" && m.Multiply != nil: // A whole result is written as an integer.
		return asDouble(in).then(kindNumber, fmt.Sprintf(" * %d.0", *m.Multiply)), nil
	case kind == "ClampMin" && m.ClampMin != nil:
		return in.within(clamped, "math.greatest(", fmt.Sprintf(", %d)", *m.ClampMin)), nil
	case kind == "ClampMax" && m.ClampMax != nil:
		return in.within(clamped, "math.least(", fmt.Sprintf(", %d)", *m.ClampMax)), nil
	}
	return nil, errors.New("math needs the type Multiply, ClampMin or ClampMax, and the field of that name")
}

func asDouble(in *term) *term {
	if in.kind == kindNumber {
		return in
	}
	return in.within(kindNumber, "double(", ")")
}

var convertKinds = map[string]string{
	"string": kindString, "int": kindInteger, "int64": kindInteger, "float64": kindNumber, "bool": kindBoolean, "object": kindObject, "array": kindArray,
}

func (c *convertTransform) apply(in *term) (*term, error) {
	to, format := convertKinds[c.ToType], cmp.Or(c.Format, "none")
	isCollection := func(kind string) bool { return kind == kindObject || kind == kindArray }
	switch fromText := in.kind == kindString || in.kind == ""; {
	case to == "":
		return nil, errors.New("convert.toType must be string, int, int64, float64, bool, object or array")
	case in.kind == to || in.kind == "" && isCollection(to) && format == "none":
		return in, nil
	case format == "quantity" && to == kindNumber && fromText:
		return asString(in).within(to, "quantity(", ").asApproximateFloat()"), nil
	case format == "json" && isCollection(to) && fromText:
		return asText(in).within(to, "json.unmarshal(", ")"), nil
	case format != "none" || isCollection(to) || isCollection(in.kind):
		return nil, fmt.Errorf("there is no conversion from %s to %s with the format %s", cmp.Or(in.kind, "its input"), c.ToType, format)
	case to == kindString:
		return asString(in), nil
	case to == kindBoolean && fromText:
		return asString(in).within(to, "bool(", ")"), nil
	case to == kindBoolean:
		return in.within(to, "double(", ") == 1.0"), nil
	case in.kind == kindBoolean:
		return in.then(to, map[string]string{kindInteger: " ? 1 : 0", kindNumber: " ? 1.0 : 0.0"}[to]), nil
	case to == kindInteger:
		return in.within(to, "int(", ")"), nil
	}
	return asDouble(in), nil
}
