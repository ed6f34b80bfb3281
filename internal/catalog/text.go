package catalog

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/phrase"
)

// ValueOf reads text as a value of the field, which may be nil. Text that is not of its type stays as it is, for validation to report with the rest.
func (f *Field) ValueOf(text string) (any, error) {
	kind := Any
	if f != nil {
		kind = f.Type
	}
	switch structured := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{"); {
	case kind == String:
		return text, nil
	case kind == Array && !structured:
		return itemsOf(text, f.Element)
	case structured:
		value, err := manifest.Sole([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("the value is not YAML or JSON: %w", err)
		}
		return value, nil
	case (kind == Boolean || kind == Any) && (text == "true" || text == "false"):
		return text == "true", nil
	}
	// Where no schema says, only what reads back the same is a number, so 1.10 and 007 stay text.
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && (kind != Any || strconv.FormatInt(whole, 10) == text) {
		return whole, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) && kind != IntOrString &&
		(kind != Any || strconv.FormatFloat(number, 'f', -1, 64) == text) {
		return number, nil
	}
	return text, nil
}

func itemsOf(text string, element *Field) (any, error) {
	items := []any{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		item, err := element.ValueOf(strings.TrimSpace(word))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Word gives a default or a member of an enum as --set takes it.
func Word(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Words spells out the pattern and the limits.
func (b Bounds) Words() (all []string) {
	if b.Pattern != "" {
		all = append(all, "matches "+b.Pattern)
	}
	number := func(words string, limit *float64) {
		if limit != nil {
			all = append(all, words+" "+strconv.FormatFloat(*limit, 'f', -1, 64))
		}
	}
	count := func(words string, limit *int64, unit string) {
		if limit != nil {
			all = append(all, words+" "+phrase.Count(int(*limit), unit))
		}
	}
	number(map[bool]string{false: "at least", true: "above"}[b.ExclusiveMinimum], b.Minimum)
	number(map[bool]string{false: "at most", true: "below"}[b.ExclusiveMaximum], b.Maximum)
	number("a multiple of", b.MultipleOf)
	count("at least", b.MinLength, "character")
	count("at most", b.MaxLength, "character")
	count("at least", b.MinItems, "item")
	count("at most", b.MaxItems, "item")
	return all
}
