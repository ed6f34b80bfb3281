package crossplane

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// asString writes a scalar as Go's %v does.
func asString(in *term) *term {
	switch in.kind {
	case kindString:
		return in
	case kindInteger, kindBoolean:
		return in.within(kindString, "string(", ")")
	}
	// CEL would give a large whole double an exponent.
	return asText(in)
}

// asText is a string as it is, and anything else as JSON.
func asText(in *term) *term {
	if in.kind == kindString {
		return in
	}
	return in.within(kindString, "json.text(", ")")
}

func (s *stringTransform) apply(in *term) (*term, error) {
	switch kind := cmp.Or(s.Type, "Format"); {
	case kind == "Format" && s.Format != nil:
		return format(*s.Format, []*term{in})
	case kind == "Convert":
		return convertString(in, s.Convert)
	case (kind == "TrimPrefix" || kind == "TrimSuffix") && s.Trim != nil:
		return asString(in).then(kindString, ".t"+kind[1:]+"("+quote(*s.Trim)+")"), nil
	case kind == "Regexp" && s.Regexp != nil:
		if pattern, err := regexp.Compile(s.Regexp.Match); err != nil {
			return nil, fmt.Errorf("string.regexp.match: %w", err)
		} else if s.Regexp.Group < 0 || s.Regexp.Group > pattern.NumSubexp() {
			return nil, fmt.Errorf("string.regexp.match has no group %d", s.Regexp.Group)
		}
		return asString(in).then(kindString, fmt.Sprintf(".findGroup(%s, %d)", quote(s.Regexp.Match), s.Regexp.Group)), nil
	case kind == "Join" && s.Join != nil:
		if item, _, _ := fieldSchema(in.schema, 0); item == nil || item.Type != kindString {
			in = in.then(kindArray, ".map(item, json.text(item))")
		}
		return in.then(kindString, ".join("+quote(s.Join.Separator)+")"), nil
	case kind == "Replace" && s.Replace != nil:
		return asString(in).then(kindString, ".replace("+quote(s.Replace.Search)+", "+quote(s.Replace.Replace)+")"), nil
	}
	return nil, errors.New("string needs the type Format, Convert, TrimPrefix, TrimSuffix, Regexp, Join or Replace, and the field for that type")
}

func convertString(in *term, conversion string) (*term, error) {
	switch conversion {
	case "ToUpper":
		return asString(in).then(kindString, ".upperAscii()"), nil
	case "ToLower":
		return asString(in).then(kindString, ".lowerAscii()"), nil
	case "ToBase64":
		return asString(in).within(kindString, "base64.encode(bytes(", "))"), nil
	case "FromBase64":
		return asString(in).within(kindString, "string(base64.decode(", "))"), nil
	case "ToJson":
		return in.within(kindString, "json.marshal(", ")"), nil
	case "ToSha1", "ToSha256", "ToSha512":
		return asText(in).within(kindString, `"%x".format([hash.`+strings.ToLower(conversion[len("To"):])+"(", ")])"), nil
	case "ToAdler32":
		return asText(in).within(kindString, "string(hash.adler32(", "))"), nil
	}
	return nil, errors.New("string.convert must be ToUpper, ToLower, ToBase64, FromBase64, ToJson, ToSha1, ToSha256, ToSha512 or ToAdler32")
}

// directive is one of Go's verbs: its flags and width, precision, argument and letter.
var directive = regexp.MustCompile(`%([-+# 0-9]*)(?:\.(\d*))?(?:\[(\d+)\])?(.?)`)

// format is Go's Sprintf.
func format(layout string, arguments []*term) (*term, error) {
	var parts []*term
	var literal string
	next, end, reordered := 0, 0, false
	for _, at := range directive.FindAllStringIndex(layout, -1) {
		found := directive.FindStringSubmatch(layout[at[0]:at[1]])
		if literal, end = literal+layout[end:at[0]], at[1]; found[0] == "%%" {
			literal += "%"
			continue
		}
		if number, err := strconv.Atoi(found[3]); err == nil {
			next, reordered = number-1, true
		}
		if next < 0 || next >= len(arguments) {
			return nil, fmt.Errorf("its format has no value for %s; write %%%% for a percent sign", found[0])
		}
		part := formatOne(arguments[next], found[1], found[2], found[4])
		if part == nil {
			return nil, fmt.Errorf("its format's %s has no counterpart for this value; use %%s, %%v, %%d, %%t, %%q, %%x, %%f, %%.2f, %%.8s or %%03d", found[0])
		}
		if text, known := part.literal.(string); known {
			literal += text
		} else {
			parts, literal = append(withLiteral(parts, literal), part), ""
		}
		next++
	}
	if next < len(arguments) && !reordered {
		return nil, errors.New("its format has fewer verbs than values, for which Crossplane writes an error into the text; add a %s for each")
	}
	if literal += layout[end:]; len(parts) == 0 {
		return constant(literal), nil
	}
	parts = withLiteral(parts, literal)
	joined := combine(parts, kindString, func(values []string) string {
		for i := range values {
			values[i] = operand(values[i])
		}
		return strings.Join(values, " + ")
	})
	joined.parts = parts
	return joined, nil
}

func withLiteral(parts []*term, literal string) []*term {
	if literal == "" {
		return parts
	}
	return append(parts, constant(literal))
}

var zeroPadded = regexp.MustCompile(`^0[1-9]\d?$`)

// formatOne gives nil for a verb that it cannot write.
func formatOne(in *term, flags, precision, verb string) *term {
	switch plain := flags == "" && precision == ""; {
	case in.kind == kindObject || in.kind == kindArray:
	case plain && verb == "s" && in.kind == "": // The verb tells the type.
		return in.ofKind(kindString)
	case plain && slices.Contains([]string{"s", "v", "d", "t"}, verb):
		return asString(in)
	case plain && verb == "q":
		return asString(in).within(kindString, "strings.quote(", ")")
	case plain && (verb == "x" || verb == "X"):
		return in.within(kindString, `"%`+verb+`".format([`, "])")
	case flags == "" && verb == "f":
		return asDouble(in).within(kindString, `"%.`+cmp.Or(precision, "6")+`f".format([`, "])")
	case flags == "" && verb == "s":
		return asString(in).then(kindString, `.find("^(?s).{0,`+precision+`}")`)
	case zeroPadded.MatchString(flags) && precision == "" && verb == "d":
		width, _ := strconv.Atoi(flags)
		return combine([]*term{asString(in)}, kindString, func(values []string) string {
			return reuse(values[0], func(digits string) string {
				return fmt.Sprintf("%q.substring(math.least(size(%s), %d)) + %[2]s", strings.Repeat("0", width), digits, width)
			})
		})
	}
	return nil
}
