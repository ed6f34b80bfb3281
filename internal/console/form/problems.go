package form

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Blame puts each cause of the API server's refusal beside its field, and reports whether there were any.
func (f *Form) Blame(refusal error) bool {
	status, isStatus := errors.AsType[*apierrors.StatusError](refusal)
	if !isStatus || !apierrors.IsInvalid(refusal) || status.ErrStatus.Details == nil {
		return false
	}
	inputs := map[string]*Input{}
	for _, top := range f.tops() {
		top.index(top.Name, inputs)
	}
	causes := status.ErrStatus.Details.Causes
	for _, cause := range causes {
		if len(causes) > 1 && strings.Contains(cause.Message, "some validation rules were not checked") {
			continue
		}
		in, below := nearest(inputs, cause.Field)
		message := plainly(cause.Message)
		if below != "" && below != "<nil>" {
			message = below + ": " + message
		}
		if in == nil {
			f.Problems = append(f.Problems, message)
		} else if !slices.Contains(in.Problems, message) {
			in.Problems = append(in.Problems, message)
		}
	}
	return len(causes) > 0
}

// Excuse drops the complaints about what has not been filled in yet.
func (f *Form) Excuse() {
	for in := range f.Inputs() {
		in.Problems = slices.DeleteFunc(in.Problems, func(problem string) bool { return problem == missing })
	}
}

// index files the inputs under the paths by which the API server names their fields.
func (in *Input) index(path string, inputs map[string]*Input) {
	if _, taken := inputs[path]; !taken {
		inputs[path] = in
	}
	for _, child := range in.Children {
		switch {
		case in.Control == Group:
			child.index(strings.TrimPrefix(path+"."+child.Field.Name, "."), inputs)
		case in.Control == Map:
			child.index(path+"."+child.Key, inputs)
		case child.position >= 0:
			child.index(path+"."+strconv.Itoa(child.position), inputs)
		}
	}
}

// The server writes a map's key in brackets for a rule, and after a dot for a bound.
var brackets = strings.NewReplacer(".[", ".", "[", ".", "]", "")

// nearest gives the innermost input that holds a path, and the rest of the path.
func nearest(inputs map[string]*Input, path string) (_ *Input, below string) {
	path = brackets.Replace(path)
	for end := len(path); end > 0; end = strings.LastIndex(path[:end], ".") {
		if in := inputs[path[:end]]; in != nil {
			return in, strings.TrimPrefix(path[end:], ".")
		}
	}
	return nil, path
}

const missing = "This is required"

// preamble is how the server starts a message: with the value and the path, which a form shows already.
var preamble = regexp.MustCompile(`^(?:(?:Invalid|Unsupported) value(?:: (?:"(?:[^"\\]|\\.)*"|[^:\s{\[]+))?: )?(?:\S+ in body )?`)

func plainly(message string) string {
	if message == "Required value" {
		return missing
	}
	rest := cmp.Or(preamble.ReplaceAllString(message, ""), message)
	_, first := utf8.DecodeRuneInString(rest)
	if word, _, _ := strings.Cut(rest, " "); word != strings.ToLower(word) || strings.ContainsAny(word, "._") {
		// It starts with a field's name.
		return rest
	}
	return strings.ToUpper(rest[:first]) + rest[first:]
}
