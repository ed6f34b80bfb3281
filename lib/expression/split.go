package expression

import (
	"errors"
	"strings"
)

// Segment is a stretch of a template's text: literal, or the CEL between `${` and `}`.
type Segment struct {
	Text         string
	IsExpression bool
}

// Split takes text apart at its expressions. Braces, strings and comments within one do not end it.
func Split(text string) ([]Segment, error) {
	var segments []Segment
	for text != "" {
		literal, rest, found := strings.Cut(text, "${")
		if literal != "" {
			segments = append(segments, Segment{Text: literal})
		}
		if !found {
			break
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New(`a ${ is not closed; to have those two characters as they are, write ${"${"}`)
		}
		segments = append(segments, Segment{Text: rest[:end], IsExpression: true})
		text = rest[end+1:]
	}
	return segments, nil
}

// Escape returns the template that yields text as it is.
func Escape(text string) string { return strings.ReplaceAll(text, "${", `${"${"}`) }

func closingBrace(source string) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch source[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		case '"', '\'':
			i = endOfString(source, i)
		case '/':
			if length := strings.IndexByte(source[i:], '\n'); length > 0 && source[i+1] == '/' {
				i += length
			}
		}
	}
	return -1
}

// endOfString finds the last quote of the CEL string whose first is at start.
func endOfString(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	prefix := strings.ToLower(source[max(0, start-2):start])
	raw := strings.HasSuffix(prefix, "r") || prefix == "rb"
	for i := start + len(quote); i < len(source); i++ {
		if source[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
	}
	return len(source)
}
