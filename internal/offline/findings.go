package offline

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// maxQuoted bounds a value in a message.
	maxQuoted = 80
	// maxProblems bounds those that are listed for one object, since finding a line takes a search.
	maxProblems = 1000
)

// findings collects the problems of one document.
type findings struct {
	document *Document
	problems Problems
}

// add gives the new problem, which can be amended until the next is added.
func (f *findings) add(severity Severity, path, message string) *Problem {
	d := f.document
	if len(f.problems) > maxProblems {
		if severity == Error {
			f.problems[maxProblems].Severity = Error
		}
		return &Problem{}
	}
	if len(f.problems) == maxProblems {
		f.problems = append(f.problems, Problem{Severity: severity, File: d.File, Line: d.Line(""), Kind: d.GetKind(), Name: d.GetName(),
			Message: fmt.Sprintf("has more than the %d problems that are listed", maxProblems)})
		return &Problem{}
	}
	f.problems = append(f.problems, Problem{
		Severity: severity, File: d.File, Line: d.Line(path), Kind: d.GetKind(), Name: d.GetName(), Field: path, Message: message,
	})
	return &f.problems[len(f.problems)-1]
}

func (f *findings) refuse(path, format string, args ...any) *Problem {
	return f.add(Error, path, fmt.Sprintf(format, args...))
}

func (f *findings) warn(path, format string, args ...any) *Problem {
	return f.add(Warning, path, fmt.Sprintf(format, args...))
}

func (f *findings) refused() bool { return len(f.problems.Errors()) > 0 }

// suggest does nothing with no suggestion.
func (p *Problem) suggest(likely string) {
	if likely != "" {
		p.Suggestion, p.Message = likely, p.Message+"; did you mean "+likely+"?"
	}
}

var (
	// noise is how the OpenAPI validator repeats the path, and how CEL draws the place of an error.
	noise     = regexp.MustCompile(`^.*? in body |\n \|.*`)
	wrongType = regexp.MustCompile(`^must be of type ([\w,]+): "(\w+)"$`)
	// These errors of the validator's have their path only in their text.
	ofChoice = regexp.MustCompile(`^"(.*)" (must (?:not )?validate .*)$`)
	ofRange  = regexp.MustCompile(`^Checked value (must be of type .*?) in (.*)$`)
	quoted   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// refuseAll words the libraries' errors for someone who has the file at hand.
func (f *findings) refuseAll(faults field.ErrorList) {
	for _, fault := range faults {
		path, detail := strings.TrimPrefix(fault.Field, "<nil>"), noise.ReplaceAllString(fault.Detail, "")
		if parts := ofChoice.FindStringSubmatch(detail); parts != nil && path == "" {
			path, detail = parts[1], parts[2]
		} else if parts := ofRange.FindStringSubmatch(detail); parts != nil && path == "" {
			if path, detail = parts[2], parts[1]; slices.ContainsFunc(faults, func(other *field.Error) bool { return other.Field == path }) {
				continue
			}
		}
		value, types := brief(fault.BadValue), wrongType.FindStringSubmatch(detail)
		switch {
		case types != nil && typeNames[types[1]] != "" && typeNames[types[2]] != "":
			f.refuse(path, "%s", mismatch(types[1], types[2]))
		case fault.Type == field.ErrorTypeRequired:
			f.refuse(path, "%s", join("is required", detail))
		case fault.Type == field.ErrorTypeNotSupported:
			word, _ := fault.BadValue.(string)
			f.refuse(path, "%s is not supported; %s", cmp.Or(value, "this value"), detail).suggest(Suggest(word, unquoted(detail)))
		case fault.Type == field.ErrorTypeDuplicate:
			f.refuse(path, "%s", join("repeats an earlier entry", value, detail))
		// A rule that gave no answer has the name of a type for its value.
		case fault.Type == field.ErrorTypeInvalid && value != "" && detail != "" && !notEvaluated.MatchString(detail):
			f.refuse(path, "%s: %s", value, detail)
		case detail != "":
			f.refuse(path, "%s", detail)
		default:
			f.refuse(path, "%s", fault.ErrorBody())
		}
	}
}

func unquoted(text string) (words []string) {
	for _, one := range quoted.FindAllString(text, -1) {
		if word, err := strconv.Unquote(one); err == nil {
			words = append(words, word)
		}
	}
	return words
}

// brief is empty for anything but a scalar, since the line shows it better.
func brief(value any) string {
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Bool || v.CanInt() || v.CanFloat():
		return fmt.Sprint(value)
	case v.Kind() != reflect.String || v.Len() == 0:
		return ""
	case utf8.RuneCountInString(v.String()) > maxQuoted:
		return strconv.Quote(string([]rune(v.String())[:maxQuoted]) + "...")
	default:
		return strconv.Quote(v.String())
	}
}

var typeNames = map[string]string{
	"string": "a string", "integer": "a whole number", "number": "a number", "boolean": "true or false",
	"array": "a list", "object": "a mapping", "null": "null", "integer,string": "a whole number or a string",
}

// mismatch takes the names that OpenAPI has for types.
func mismatch(want, got string) string {
	message := "must be " + typeNames[want] + ", not " + strings.Replace(typeNames[got], "true or false", "a boolean", 1)
	switch {
	case want == "integer" && got == "number":
		return "must be a whole number"
	case want == "string" && got == "boolean":
		return message + "; put it in quotes, since YAML also takes yes, no, on, off, y and n for booleans"
	case want == "string" && (got == "integer" || got == "number"):
		return message + "; put it in quotes"
	}
	return message
}

var (
	// leadingField is the path with which a sentence of admission's starts, and any path below it that follows.
	leadingField = regexp.MustCompile(`^((?:spec|metadata)\.[\w.\[\]]*[\w\]]):? (?:((?:spec|metadata)\.[\w.\[\]]*[\w\]]) )?`)
	legacyField  = regexp.MustCompile(`\b(xaasCrd|xaasRequestPipeline|clusterSelector|workerClusterResources)\b`)
	annotation   = regexp.MustCompile(`^the annotation (\S+)`)
)

// addSentence finds the field that one of admission's messages is about.
func (f *findings) addSentence(severity Severity, sentence string) {
	if parts := leadingField.FindStringSubmatch(sentence); parts != nil {
		f.add(severity, strings.TrimSuffix(parts[1]+"."+parts[2], "."), sentence[len(parts[0]):])
		return
	}
	path := ""
	if parts := annotation.FindStringSubmatch(sentence); parts != nil {
		path = "metadata.annotations[" + parts[1] + "]"
	} else if name := legacyField.FindString(sentence); name != "" {
		path = "spec." + name
	} else if strings.Contains(sentence, "spec.api") {
		path = "spec.api"
	}
	f.add(severity, path, sentence)
}

func (f *findings) addReview(refusals []error, warnings []string) {
	for _, refusal := range refusals {
		if located, is := errors.AsType[*field.Error](refusal); is {
			f.refuseAll(field.ErrorList{located})
		} else {
			f.addSentence(Error, refusal.Error())
		}
	}
	for _, warning := range warnings {
		f.addSentence(Warning, warning)
	}
}
