package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlstream "go.yaml.in/yaml/v2"
	yamltree "go.yaml.in/yaml/v3"
)

// maxEntries bounds a document before it is parsed, since the parser builds all of it before anything can be counted.
const maxEntries = 1_000_000

var (
	errTooDense = fmt.Errorf("it has more than %d entries, counting commas, colons and brackets in text too; split it into several documents", maxEntries)
	errNotJSON  = errors.New("holds what JSON cannot express, such as a null key, .inf or .nan; put it in quotes")
)

// yamlDocuments lets the parser find the documents, since splitting at "---" loses line numbers and misses "...".
func yamlDocuments(text []byte, left *budget) func() (any, error) {
	input := &meter{from: bytes.NewReader(text)}
	decoder := yamlstream.NewDecoder(input)
	var ahead func() error
	if hasAlias(text) {
		ahead = expansions(text, left)
	}
	return func() (any, error) {
		charged := left
		if ahead != nil {
			charged = new(*left)
			if err := ahead(); err != nil {
				return nil, err
			}
		}
		var decoded any
		if err := input.document(func() error { return decoder.Decode(&decoded) }); err != nil {
			return nil, err
		}
		document, err := asJSON(decoded)
		if err != nil {
			return nil, err
		}
		return document, charged.spendAll(document, 0)
	}
}

// meter ends a document at maxEntries of the marks that an entry of a list or a map needs.
type meter struct {
	from    io.Reader
	entries int
	last    byte
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if m.count(p[:n]); m.entries > maxEntries {
		return 0, errTooDense
	}
	return n, err
}

func (m *meter) count(text []byte) {
	for _, next := range text {
		// YAML has line breaks outside ASCII too.
		blank := next <= ' ' || next == 0xc2 || next == 0xe2
		if next == ',' || next == '[' || next == '{' || blank && (m.last == '-' || m.last == ':' || m.last == '?') {
			m.entries++
		}
		m.last = next
	}
}

// document gives the error of decode, which reads one.
func (m *meter) document(decode func() error) error {
	m.entries = 0
	switch err := decode(); {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case m.entries > maxEntries:
		return errTooDense
	default:
		return withoutValues(err)
	}
}

// hasAlias is true of text in which some name follows both an & and a *.
func hasAlias(text []byte) bool {
	isName := func(c byte) bool {
		return c == '-' || c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
	}
	// A name is known by a small hash, so that memory is fixed. A collision only costs a closer look.
	var anchors [1 << 12]bool
	for at, mark := range text {
		if mark != '&' && mark != '*' {
			continue
		}
		end, hash := at+1, 0
		for ; end < len(text) && isName(text[end]); end++ {
			hash = (31*hash + int(text[end])) % len(anchors)
		}
		switch {
		case end == at+1:
		case mark == '&':
			anchors[hash] = true
		case anchors[hash]:
			return true
		}
	}
	return false
}

// expansions gives a function that charges the next document as its aliases would expand it. The decoder
// bounds only their number, and does the work of a long value over again for each.
func expansions(text []byte, left *budget) func() error {
	input := &meter{from: bytes.NewReader(text)}
	decoder := yamltree.NewDecoder(input)
	open := map[*yamltree.Node]bool{}
	var charge func(node *yamltree.Node, depth int) error
	charge = func(node *yamltree.Node, depth int) error {
		if target := node.Alias; target != nil {
			if open[target] {
				return errors.New("invalid YAML: an anchor contains itself")
			}
			open[target] = true
			defer delete(open, target)
			node = target
		}
		err := left.spend(node.Value, depth)
		for i := 0; err == nil && i < len(node.Content); i++ {
			err = charge(node.Content[i], depth+1)
		}
		return err
	}
	return func() error {
		var document yamltree.Node
		if err := input.document(func() error { return decoder.Decode(&document) }); err != nil || len(document.Content) == 0 {
			return err
		}
		return charge(document.Content[0], 0)
	}
}

// asJSON gives what Kubernetes makes of a decoded value by writing it as JSON and reading that.
func asJSON(value any) (_ any, err error) {
	switch value := value.(type) {
	case nil, bool, int64:
		return value, nil
	case string:
		return validText(value), nil
	case int:
		return int64(value), nil
	case uint64:
		return float64(value), nil
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return nil, errNotJSON
		}
		if value == math.Trunc(value) {
			if whole, err := strconv.ParseInt(strconv.FormatFloat(value, 'f', -1, 64), 10, 64); err == nil {
				return whole, nil
			}
		}
		return value, nil
	case []any:
		for i := 0; err == nil && i < len(value); i++ {
			value[i], err = asJSON(value[i])
		}
		return value, err
	case map[any]any:
		return asObject(value)
	}
	return nil, errNotJSON
}

func asObject(entries map[any]any) (_ map[string]any, err error) {
	object := make(map[string]any, len(entries))
	for key, value := range entries {
		var name string
		switch key := key.(type) {
		case string:
			name = validText(key)
		case int, int64, bool:
			name = fmt.Sprint(key)
		case float64:
			name = floatKeys.Replace(strconv.FormatFloat(key, 'g', -1, 32))
		default:
			return nil, errNotJSON
		}
		if _, taken := object[name]; taken {
			// Kubernetes would keep one of them by chance.
			return nil, errors.New(`has two keys that are the same as text, such as 1 and "1"; remove one`)
		}
		if object[name], err = asJSON(value); err != nil {
			return nil, err
		}
	}
	return object, nil
}

var floatKeys = strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan")

// validText replaces each byte of a !!binary value that is not UTF-8, as JSON does.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string([]rune(text))
}

// syntaxError matches the parser's messages that are fixed text.
var syntaxError = regexp.MustCompile(`^yaml: ((line \d+: )?(did not find|could not find|found|mapping \w+ are not|block sequence entries|` +
	`control characters|invalid \w+ UTF-8|incomplete UTF-8|map merge requires).*)$`)

// withoutValues rewords the parser's messages that quote their input.
func withoutValues(err error) error {
	cause := "a value does not fit its tag, or an anchor contains itself"
	switch message := err.Error(); {
	case strings.Contains(message, "exceeded max depth"):
		return errTooDeep
	case strings.Contains(message, "excessive aliasing"):
		return errors.New("too much of it comes from YAML aliases: the limit is 99% of its values, and less above 400000; write some out")
	case syntaxError.MatchString(message):
		cause = syntaxError.FindStringSubmatch(message)[1]
		if strings.Contains(cause, "cannot start any token") {
			cause += "; indent with spaces and not tabs, and put a value that starts with `, @ or % in quotes"
		} else if strings.Contains(cause, "mapping values are not allowed") {
			cause += "; check the indentation, and that a plain space follows each key's colon here and above"
		}
	case strings.HasPrefix(message, "yaml: unknown anchor"):
		cause = "an alias has no anchor; put a value that starts with * in quotes"
	case strings.HasPrefix(message, "yaml: invalid map key"):
		cause = "a key is not a string; put a value that starts with {{ in quotes"
	}
	return errors.New("invalid YAML: " + cause)
}
