package manifest

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
)

// Outlined is a document in JSON's types, and where its parts are written.
type Outlined struct {
	Value   any
	Outline Outline
}

// LineError says why the rest of a file cannot be read.
type LineError struct {
	// Line is 0 if the parser names none.
	Line  int
	Cause string
}

func (e *LineError) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return "line " + strconv.Itoa(e.Line) + ": " + e.Cause
}

// OutlinedDocuments is Documents with positions. The documents before a fault come with it.
func OutlinedDocuments(name string, content []byte) (all []Outlined, _ *LineError) {
	text, _ := asUTF8(content)
	next := yamlOutlines(text)
	if isJSON(name, text) {
		next = jsonOutlines(text)
	}
	for document, err := range documents(name, content, newBudget(maxBytes, errTooLarge)) {
		if err != nil {
			fault := withLine(err)
			if fault.Line == 0 && !isJSON(name, text) {
				fault.Line = suspectLine(next())
			}
			return all, fault
		}
		if root := next(); document != nil {
			all = append(all, Outlined{document, Outline{node: root, line: lineOf(root)}})
		}
	}
	return all, nil
}

var (
	linedMessage = regexp.MustCompile(`^(invalid \w+: )line (\d+)[:;] (.*)$`)
	// The YAML library counts lines from 0 in the errors of its parser, and from 1 in those of its scanner.
	parserMessage = regexp.MustCompile(`^(did not find expected (key|node content|'-' indicator|',' or|<document start>)|found undefined tag handle)`)
)

func withLine(err error) *LineError {
	parts := linedMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return &LineError{Cause: err.Error()}
	}
	line, _ := strconv.Atoi(parts[2])
	if parserMessage.MatchString(parts[3]) {
		line++
	}
	return &LineError{Line: line, Cause: parts[1] + parts[3]}
}

// suspectLine is that of the first key that is no text, as an unquoted {{ makes one, or else the document's.
func suspectLine(root *yamltree.Node) int {
	for pending := []*yamltree.Node{root}; root != nil && len(pending) > 0; pending = pending[1:] {
		for i, child := range pending[0].Content {
			if pending[0].Kind == yamltree.MappingNode && i%2 == 0 && child.Kind == yamltree.MappingNode {
				return child.Line
			}
			pending = append(pending, child)
		}
	}
	return lineOf(root)
}

func lineOf(node *yamltree.Node) int {
	if node == nil {
		return 0
	}
	return node.Line
}

// yamlOutlines gives a function that parses the next document. That gives nil from the first that it cannot parse.
func yamlOutlines(text []byte) func() *yamltree.Node {
	input := &meter{from: bytes.NewReader(text)}
	decoder := yamltree.NewDecoder(input)
	var err error
	return func() *yamltree.Node {
		var document yamltree.Node
		if err == nil {
			err = input.document(func() error { return decoder.Decode(&document) })
		}
		if err != nil || len(document.Content) == 0 {
			return nil
		}
		return document.Content[0]
	}
}

// jsonOutlines is given only documents that have been decoded, so their depth and syntax are sound.
func jsonOutlines(text []byte) func() *yamltree.Node {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	line, counted := 1, int64(0)
	var next func() *yamltree.Node
	next = func() *yamltree.Node {
		token, _ := decoder.Token()
		line, counted = line+bytes.Count(text[counted:decoder.InputOffset()], []byte("\n")), decoder.InputOffset()
		node := &yamltree.Node{Kind: yamltree.ScalarNode, Line: line}
		node.Value, _ = token.(string)
		if opening, nests := token.(json.Delim); nests {
			if node.Kind = yamltree.SequenceNode; opening == '{' {
				node.Kind = yamltree.MappingNode
			}
			for decoder.More() {
				node.Content = append(node.Content, next())
			}
			_, _ = decoder.Token()
		}
		return node
	}
	return next
}

// Outline is where a value is written. The zero Outline knows no line.
type Outline struct {
	node *yamltree.Node
	line int
}

// Line is that of a field, given as Kubernetes writes paths, such as spec.ports[0].name or metadata.labels[a.b].
// For a field that is not written, it is that of the nearest one above it. The empty path is the value itself.
func (o Outline) Line(path string) int {
	found, _ := o.find(path)
	return found.line
}

// At is the outline of the field whose Line that is.
func (o Outline) At(path string) Outline {
	found, _ := o.find(path)
	return found
}

// find also says how much of the path it could not follow. A key may hold dots, so several may fit.
func (o Outline) find(path string) (best Outline, left int) {
	best, left = o, len(path)
	if item, rest, is := o.item(path); is {
		return item.find(rest)
	}
	for key, child := range o.children() {
		rest, fits := cutKey(path, key)
		if !fits {
			continue
		}
		// Of equal keys the last counts.
		if found, missing := child.find(rest); missing <= left {
			best, left = found, missing
		}
	}
	return best, left
}

// item follows a path that starts with an index of this list.
func (o Outline) item(path string) (_ Outline, rest string, is bool) {
	list := o.node
	if list != nil && list.Alias != nil {
		list = list.Alias
	}
	index, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
	i, err := strconv.Atoi(index)
	if list == nil || list.Kind != yamltree.SequenceNode || err != nil || i < 0 || i >= len(list.Content) {
		return o, path, false
	}
	return Outline{list.Content[i], list.Content[i].Line}, strings.TrimPrefix(rest, "."), true
}

func cutKey(path, key string) (rest string, fits bool) {
	if !strings.Contains(path, key) && !strings.Contains(path, `\`) {
		return "", false
	}
	for _, form := range []string{key, "[" + key + "]", "[" + strconv.Quote(key) + "]"} {
		if rest, fits = strings.CutPrefix(path, form); fits && form != "" && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return strings.TrimPrefix(rest, "."), true
		}
	}
	return "", false
}

// children are the entries of a mapping, with those that it merges in.
func (o Outline) children() iter.Seq2[string, Outline] {
	return func(yield func(string, Outline) bool) { eachChild(o.node, yield) }
}

func eachChild(node *yamltree.Node, yield func(string, Outline) bool) bool {
	switch {
	case node == nil:
	case node.Alias != nil:
		return eachChild(node.Alias, yield)
	case node.Kind == yamltree.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			if key.Tag == "!!merge" && !eachMerged(value, yield) || key.Tag != "!!merge" && !yield(key.Value, Outline{value, key.Line}) {
				return false
			}
		}
	}
	return true
}

// eachMerged goes through a list of mappings backwards, since its first counts.
func eachMerged(value *yamltree.Node, yield func(string, Outline) bool) bool {
	if value.Kind != yamltree.SequenceNode {
		return eachChild(value, yield)
	}
	for _, merged := range slices.Backward(value.Content) {
		if !eachChild(merged, yield) {
			return false
		}
	}
	return true
}

// Repeat is a key that its mapping has already.
type Repeat struct {
	Path          string
	Line, Earlier int
}

// Repeats lists the keys whose value replaces an earlier one. To override what is merged in is no repeat.
func (o Outline) Repeats() (repeats []Repeat) {
	var walk func(node *yamltree.Node, path string)
	walk = func(node *yamltree.Node, path string) {
		if node.Kind == yamltree.SequenceNode {
			for i, item := range node.Content {
				walk(item, path+"["+strconv.Itoa(i)+"]")
			}
			return
		}
		lines := map[string]int{}
		for i := 0; i+1 < len(node.Content); i += 2 {
			key := node.Content[i]
			at := strings.TrimPrefix(path+"."+key.Value, ".")
			if earlier, seen := lines[key.Value]; seen && key.Tag != "!!merge" && key.Alias == nil {
				repeats = append(repeats, Repeat{at, key.Line, earlier})
			}
			lines[key.Value] = key.Line
			walk(node.Content[i+1], at)
		}
	}
	if o.node != nil {
		walk(o.node, "")
	}
	return repeats
}
