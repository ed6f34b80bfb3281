package crossplane

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	wildcard = "*"
	// maxIndex is Crossplane's own limit.
	maxIndex = 1024
	maxDepth = 64
)

// path is a field path. Each segment is a string, which is a key or the wildcard, or an int.
type path []any

// parsePath reads a field path, such as spec.rules[0].labels[example.com/team].
func parsePath(text string) (parsed path, err error) {
	for rest := text; rest != "" && len(parsed) <= maxDepth; {
		var segment any
		if inner, bracketed := strings.CutPrefix(rest, "["); bracketed {
			if inner, rest, bracketed = strings.Cut(inner, "]"); !bracketed || inner == "" {
				return nil, errors.New("has a [ that is empty or not closed")
			}
			segment = strings.Trim(inner, `'"`)
			if index, err := strconv.ParseUint(inner, 10, 31); err == nil && index > maxIndex {
				return nil, fmt.Errorf("has an index above %d", maxIndex)
			} else if err == nil {
				segment = int(index)
			}
		} else {
			if len(parsed) > 0 {
				rest = strings.TrimPrefix(rest, ".")
			}
			end := strings.IndexAny(rest+".", ".[]")
			if end == 0 {
				return nil, errors.New("has a stray dot or bracket")
			}
			segment, rest = rest[:end], rest[end:]
		}
		parsed = append(parsed, segment)
	}
	if len(parsed) == 0 || len(parsed) > maxDepth {
		return nil, fmt.Errorf("must name a field, at most %d deep", maxDepth)
	}
	return parsed, nil
}

func (p path) startsWith(start ...any) bool {
	return len(p) >= len(start) && slices.Equal(p[:len(start)], start)
}

func (p path) String() string {
	var text strings.Builder
	for _, segment := range p {
		if key, isKey := segment.(string); isKey && !strings.ContainsAny(key, "./*") {
			text.WriteString("." + key)
		} else {
			fmt.Fprintf(&text, "[%v]", segment)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}
