package form

import (
	"maps"
	"slices"
	"strings"

	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/lib/manifest"
)

// value gives what an input stands for, and false if its field is left out. It notes a problem on any input that cannot be read.
func (in *Input) value() (any, bool) {
	switch {
	case in.Control == Group:
		return in.groupValue()
	case in.Control == List || in.Control == Map:
		return in.itemsValue()
	case in.Text == in.shown:
		return in.was, in.had
	case in.Text == "" && in.Type == catalog.String && in.Default != nil && in.Choices == nil:
		// Leaving it out would bring the default back.
		return "", true
	case in.Text == "" || in.Type != catalog.String && strings.TrimSpace(in.Text) == "":
		return nil, false
	}
	if at := slices.IndexFunc(in.Choices, func(choice Choice) bool { return choice.Text == in.Text }); at >= 0 {
		return in.Choices[at].value, true
	}
	var value any
	var err error
	switch {
	case in.Control == YAML:
		value, err = manifest.Sole([]byte(in.Text))
	case in.Type == catalog.String:
		value = in.Text
	default:
		value, err = in.ValueOf(strings.TrimSpace(in.Text))
	}
	if err != nil {
		in.Problems = append(in.Problems, "It cannot be read: "+err.Error())
	}
	return value, value != nil
}

// groupValue keeps the members that have no input.
func (in *Input) groupValue() (any, bool) {
	if in.Unset {
		return nil, in.had && in.was == nil
	}
	members := map[string]any{}
	if was, isMap := in.was.(map[string]any); isMap && in.Others == nil {
		maps.Copy(members, was)
	}
	if in.Others != nil {
		value, set := in.Others.value()
		others, isMap := value.(map[string]any)
		if maps.Copy(members, others); set && !isMap {
			in.Others.Problems = append(in.Others.Problems, "Write each field as name: value")
		}
		for _, key := range slices.Sorted(maps.Keys(others)) {
			if in.Child(key) != nil {
				in.Others.Problems = append(in.Others.Problems, key+" has an input of its own; set it there")
			}
		}
	}
	for _, child := range in.Children {
		if value, set := child.value(); set {
			members[child.Field.Name] = value
		} else {
			delete(members, child.Field.Name)
		}
	}
	if len(members) == 0 && in.had && in.was == nil {
		return nil, true
	}
	return members, true
}

func (in *Input) itemsValue() (any, bool) {
	items, members := []any{}, map[string]any{}
	for _, item := range in.Children {
		value, set := item.value()
		_, taken := members[item.Key]
		switch isText := item.Type == catalog.String && item.Choices == nil; {
		case !set && item.Key == "" && !item.had:
			// A row that was added and left blank.
			item.position = -1
			continue
		case in.Control == Map && item.Key == "" && item.edited:
			item.Problems = append(item.Problems, "Give it a key, or remove it")
		case in.Control == Map && taken:
			item.Problems = append(item.Problems, "Another entry has this key")
		case !set && isText:
			value = ""
		case !set && len(item.Problems) == 0:
			item.Problems = append(item.Problems, "Give it a value, or remove it")
		}
		item.position = len(items)
		items, members[item.Key] = append(items, value), value
	}
	switch {
	case len(items) == 0 && in.had && in.wasEmpty:
		return in.was, true
	case len(items) == 0 && !in.Required && in.Default == nil:
		return nil, false
	case in.Control == Map:
		return members, true
	}
	return items, true
}
