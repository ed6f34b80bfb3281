package form

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/lib/manifest"
)

const (
	// maxInputs keeps a form well within the 10,000 values that Go reads of one. A group, a list or a map that would pass it is shown as YAML.
	maxInputs = 2000
	// maxItems is the longest list or map that has an input for each item.
	maxItems = 100
	// Up to maxRadios short choices lie side by side.
	maxRadios, maxRadioText = 4, 16
)

// Form values that are not a field's own have these after its name.
const (
	itemsSuffix = "#item"
	keySuffix   = "#key"
	linesSuffix = "#lines"
	yamlSuffix  = "#yaml"
	// shownSuffix tells a list that was emptied, or a group that was removed, from one that the browser never had.
	shownSuffix  = "#shown"
	othersSuffix = "#others"
)

// The buttons that reshape a form. Each has an input's name as its value.
const (
	addButton    = ":add"
	removeButton = ":remove"
	growButton   = ":grow"
)

// builder makes inputs. Each holds what the browser posted for it, or else the value that it started with.
type builder struct {
	posted  url.Values
	editing bool
	made    int
}

func (b *builder) pressed(button, name string) bool {
	return b.posted.Has(button) && b.posted.Get(button) == name
}

var nameEscapes = strings.NewReplacer(".", "%2E")

func childName(parent, key string) string {
	return strings.TrimPrefix(parent+"."+nameEscapes.Replace(url.QueryEscape(key)), ".")
}

func (b *builder) input(field *catalog.Field, name string, was any, had bool) *Input {
	b.made++
	in := &Input{Field: field, Name: name, Label: labelOf(field.Name), was: was, had: had, Locked: b.editing && had && field.Immutable}
	if !had && field.Default != nil {
		in.was, in.had = decode(field.Default), true
	}
	switch in.Control = b.controlOf(in); in.Control {
	case Group:
		b.fillGroup(in)
	case List, Map:
		b.fillItems(in)
	case YAML:
		b.fillText(in, yamlOf(in.was), name+yamlSuffix)
	default:
		b.fillScalar(in)
	}
	return in
}

func (b *builder) controlOf(in *Input) Control {
	members, isMap := in.was.(map[string]any)
	items, isList := in.was.([]any)
	fits := b.posted.Has(in.Name+shownSuffix) || b.made < maxInputs && len(members)+len(items) <= maxItems
	switch {
	case b.posted.Has(in.Name + yamlSuffix):
		return YAML
	case in.Type == catalog.Object && (len(in.Fields) > 0 || !in.Open) && fits && (isMap || in.was == nil):
		return Group
	case in.Type == catalog.Map && fits && (isMap || in.was == nil):
		return Map
	case in.Type == catalog.Array && in.Element != nil && fits && (isList || in.was == nil):
		return List
	case isMap || isList || slices.Contains([]catalog.Type{catalog.Object, catalog.Map, catalog.Array, catalog.Any}, in.Type):
		return YAML
	}
	return Line
}

func (b *builder) fillGroup(in *Input) {
	in.Removable = !in.Required && in.Default == nil && in.Field.Name != "" && in.Name != "spec" && !in.Locked
	started := in.was != nil
	present := started
	if b.posted.Has(in.Name + shownSuffix) {
		present = b.posted.Get(in.Name+shownSuffix) != ""
	}
	added, removed := b.pressed(addButton, in.Name), b.pressed(removeButton, in.Name)
	present = (present || added) && !removed
	in.Unset, in.edited = in.Removable && !present, in.Removable && present != started
	if in.Focus = removed; in.Unset {
		return
	}
	members, _ := in.was.(map[string]any)
	others := maps.Clone(members)
	for i := range in.Fields {
		field := &in.Fields[i]
		was, had := members[field.Name]
		in.Children = append(in.Children, b.input(field, childName(in.Name, field.Name), was, had))
		delete(others, field.Name)
	}
	if in.Open {
		in.Others = &Input{
			Field: &catalog.Field{Type: catalog.Any, Description: "Any fields beside those above."},
			Name:  in.Name + othersSuffix, Label: "Other fields", Control: YAML,
		}
		if len(others) > 0 {
			in.Others.was, in.Others.had = others, true
		}
		b.fillText(in.Others, yamlOf(in.Others.was), in.Others.Name+yamlSuffix)
	}
	if added {
		focusFirst(in)
	}
}

func (b *builder) fillItems(in *Input) {
	items, _ := in.was.([]any)
	members, _ := in.was.(map[string]any)
	keys := slices.Sorted(maps.Keys(members))
	for _, key := range keys {
		items = append(items, members[key])
	}
	numbers, added := b.itemNumbers(in, len(items)), b.pressed(addButton, in.Name)
	if added && len(numbers) < maxItems {
		numbers = append(numbers, slices.Max(append([]int{len(items) - 1}, numbers...))+1)
	} else if added {
		in.Problems = append(in.Problems, fmt.Sprintf("A form takes %d items; add more with kubectl or troth request", maxItems))
	}
	for _, number := range numbers {
		name := fmt.Sprintf("%s[%d]", in.Name, number)
		if b.pressed(removeButton, name) {
			in.Focus = true
			continue
		}
		var was any
		old := number < len(items)
		if old {
			was = items[number]
		}
		item := b.input(in.Element, name, was, old)
		item.Number, item.Label, item.edited = number, fmt.Sprintf("%s %d", in.Label, len(in.Children)+1), item.edited || !old
		if number < len(keys) {
			item.Key = keys[number]
		}
		if typed := b.posted.Get(name + keySuffix); b.posted.Has(name+keySuffix) && typed != oneLine(item.Key) {
			item.Key, item.edited = typed, true
		}
		in.Children = append(in.Children, item)
	}
	in.edited, in.wasEmpty = len(in.Children) != len(items), len(items) == 0
	if last := len(in.Children) - 1; added && last >= 0 && in.Control == Map {
		in.Children[last].Focus = true
	} else if added && last >= 0 {
		focusFirst(in.Children[last])
	}
}

// itemNumbers gives those of the items that the browser had, or else of the first count. A list that needs an item starts with one.
func (b *builder) itemNumbers(in *Input, count int) (numbers []int) {
	if !b.posted.Has(in.Name + shownSuffix) {
		if in.Required && in.MinItems != nil && *in.MinItems > 0 {
			count = max(count, 1)
		}
		for number := range count {
			numbers = append(numbers, number)
		}
		return numbers
	}
	for _, text := range b.posted[in.Name+itemsSuffix] {
		if number, err := strconv.ParseUint(text, 10, 16); err == nil && len(numbers) < maxItems && !slices.Contains(numbers, int(number)) {
			numbers = append(numbers, int(number))
		}
	}
	return numbers
}

func (b *builder) fillScalar(in *Input) {
	if in.Choices = choicesOf(in); in.Choices != nil {
		b.fillText(in, choiceText(in.was), in.Name)
		long := func(choice Choice) bool { return len(choice.Label) > maxRadioText }
		if in.Control = Radio; len(in.Choices) > maxRadios || slices.ContainsFunc(in.Choices, long) {
			in.Control = Select
		}
		return
	}
	b.fillText(in, wordOf(in.was), in.Name)
	_, notANumber := strconv.ParseFloat(cmp.Or(in.Text, "0"), 64)
	switch in.Focus = b.pressed(growButton, in.Name); {
	case in.Focus || b.posted.Has(in.Name+linesSuffix) || strings.Contains(in.Text, "\n"):
		in.Control = Lines
	case (in.Type == catalog.Integer || in.Type == catalog.Number) && notANumber == nil:
		in.Control = Number
	}
}

// lineEnds undoes what a browser does to the ends of lines, and does what it does to a NUL.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")

// oneLine is what a browser makes of text in a line.
func oneLine(text string) string { return strings.ReplaceAll(lineEnds.Replace(text), "\n", "") }

func (b *builder) fillText(in *Input, shown, key string) {
	in.shown = lineEnds.Replace(shown)
	if in.Text = in.shown; b.posted.Has(key) {
		in.Text = lineEnds.Replace(b.posted.Get(key))
	}
}

// choicesOf also offers the value that a field has, which its enum may have dropped since.
func choicesOf(in *Input) (choices []Choice) {
	var values []any
	for _, member := range in.Enum {
		values = append(values, decode(member))
	}
	if values == nil && in.Type == catalog.Boolean {
		values = []any{true, false}
	}
	if values == nil {
		return nil
	}
	if in.was != nil && !slices.ContainsFunc(values, func(value any) bool { return choiceText(value) == choiceText(in.was) }) {
		values = append(values, in.was)
	}
	if !in.Required && in.Default == nil && in.Field.Name != "" {
		choices = []Choice{{Label: "Not set"}}
	}
	for _, value := range values {
		choice := Choice{Text: choiceText(value), Label: choiceText(value), value: value}
		if truth, isBool := value.(bool); isBool {
			choice.Label = map[bool]string{true: "Yes", false: "No"}[truth]
		}
		choices = append(choices, choice)
	}
	return choices
}

func focusFirst(in *Input) {
	for one := range in.all() {
		if len(one.Children) == 0 {
			one.Focus = true
			return
		}
	}
}

func choiceText(value any) string {
	if value == "" {
		return `""`
	}
	return wordOf(value)
}

func wordOf(value any) string {
	if value == nil {
		return ""
	}
	encoded, _ := json.Marshal(value) //nolint:errchkjson // It was JSON.
	return catalog.Word(encoded)
}

func yamlOf(value any) string {
	if value == nil {
		return ""
	}
	text, err := manifest.MarshalSorted(value)
	if err != nil {
		// It is nested too deeply to be shown otherwise.
		return wordOf(value)
	}
	return string(text)
}

// decode keeps whole numbers whole.
func decode(encoded json.RawMessage) (value any) {
	_ = utiljson.Unmarshal(encoded, &value) // The API server has accepted it.
	return value
}
