package form

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/troth-platform/troth/internal/catalog"
)

// Control is what an input is drawn as.
type Control string

// The controls. YAML takes what no other can show.
const (
	Line   Control = "line"
	Lines  Control = "lines"
	Number Control = "number"
	Radio  Control = "radio"
	Select Control = "select"
	YAML   Control = "yaml"
	Group  Control = "group"
	List   Control = "list"
	Map    Control = "map"
)

// Input is one field of a form, with the text that it holds.
type Input struct {
	*catalog.Field
	// Name is that of its form values, and its element's id. It is the field's path, but that an item keeps its number when an earlier one is removed.
	Name, Label string
	Control     Control
	Text        string
	Choices     []Choice
	// Children are a group's fields, or the items of a list or a map.
	Children []*Input
	// Others, in a group that takes any field, holds those that it does not declare.
	Others *Input
	// Number is an item's, and Key is its key in a map.
	Number int
	Key    string
	// Removable is true of an optional group, and Unset while that is left out.
	Removable, Unset bool
	// Locked is true of a field that cannot be changed any more.
	Locked   bool
	Focus    bool
	Problems []string

	// was is the value that it started with, if had. Unless the text has changed from shown, that value is kept exactly.
	was   any
	had   bool
	shown string
	// edited is true if an item or a group has been added or removed.
	edited bool
	// wasEmpty is true of a list or a map that started with no items.
	wasEmpty bool
	// position is an item's index in the value that was read, or -1 for a blank one.
	position int
}

// Choice is one value of an enum or a boolean. That with no Text leaves the field out.
type Choice struct {
	Text, Label string
	value       any
}

// Needed are the children that must be filled in.
func (in *Input) Needed() []*Input {
	return slices.DeleteFunc(slices.Clone(in.Children), func(child *Input) bool { return !child.Required })
}

// Optional are the other children, which are folded away.
func (in *Input) Optional() []*Input {
	optional := slices.DeleteFunc(slices.Clone(in.Children), func(child *Input) bool { return child.Required })
	if in.Others != nil {
		optional = append(optional, in.Others)
	}
	return optional
}

// Unfolded reports whether an optional child is being worked on, or has a problem.
func (in *Input) Unfolded() bool { return slices.ContainsFunc(in.Optional(), (*Input).Active) }

// Active reports whether it, or anything in it, is being worked on or has a problem.
func (in *Input) Active() bool {
	for one := range in.all() {
		if one.Focus || one.edited || len(one.Problems) > 0 || one.Text != one.shown {
			return true
		}
	}
	return false
}

// Preset puts in brief what the optional children hold, so that a fold hides no value.
func (in *Input) Preset() string {
	var set []string
	for _, child := range in.Optional() {
		if child.Text != "" && child.Control != YAML && child.Control != Lines {
			set = append(set, child.Label+": "+child.Text)
		} else if child.Text != "" || len(child.Children) > 0 {
			set = append(set, child.Label+": …")
		}
	}
	return strings.Join(set, " · ")
}

// Limits puts its bounds in words.
func (in *Input) Limits() []string {
	limits := in.Words()
	if in.Format != "" && in.Type == catalog.String {
		limits = append(limits, "format "+in.Format)
	}
	if in.Immutable {
		limits = append(limits, "cannot be changed later")
	}
	return limits
}

// MayGrow reports whether a line could be given more lines.
func (in *Input) MayGrow() bool {
	return in.Control == Line && in.Type == catalog.String && in.Pattern == "" && !in.Locked && !strings.HasPrefix(in.Name, "metadata.")
}

// all gives it and everything in it, parents first.
func (in *Input) all() iter.Seq[*Input] {
	return func(yield func(*Input) bool) { in.walk(yield) }
}

func (in *Input) walk(yield func(*Input) bool) bool {
	return yield(in) && !slices.ContainsFunc(in.Children, func(child *Input) bool { return !child.walk(yield) }) && (in.Others == nil || in.Others.walk(yield))
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)

// labelOf makes "Storage class" of storageClass, and leaves an abbreviation as it is.
func labelOf(name string) string {
	words := strings.Fields(strings.NewReplacer("_", " ", "-", " ").Replace(wordStart.ReplaceAllString(name, "$1$3 $2$4")))
	for i, word := range words {
		_, first := utf8.DecodeRuneInString(word)
		if i == 0 {
			words[i] = strings.ToUpper(word[:first]) + word[first:]
		} else if rest := word[first:]; rest == strings.ToLower(rest) {
			words[i] = strings.ToLower(word)
		}
	}
	return cmp.Or(strings.Join(words, " "), name)
}
