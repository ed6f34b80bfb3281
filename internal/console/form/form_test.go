package form

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/internal/catalog"
)

func TestForm(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "form")
}

// rootWith gives a request whose spec has the one field x.
func rootWith(field catalog.Field) *catalog.Field {
	field.Name = "x"
	return &catalog.Field{Type: catalog.Object, Fields: []catalog.Field{{Name: "spec", Type: catalog.Object, Fields: []catalog.Field{field}}}}
}

func parse[T any](text string) (value T) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte(text), &value)).To(Succeed())
	return value
}

func contentOf(text string) Content {
	GinkgoHelper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	content, err := ParseContent(string(encoded))
	Expect(err).NotTo(HaveOccurred())
	return content
}

// posted is what a browser sends of a form that nobody has touched.
func posted(f *Form) url.Values {
	values := url.Values{}
	for in := range f.Inputs() {
		text := strings.ReplaceAll(in.Text, "\n", "\r\n")
		switch in.Control {
		case Group:
			values.Set(in.Name+shownSuffix, map[bool]string{false: "yes"}[in.Unset])
		case List, Map:
			values.Set(in.Name+shownSuffix, "yes")
			for _, item := range in.Children {
				if values.Add(in.Name+itemsSuffix, strconv.Itoa(item.Number)); in.Control == Map {
					values.Set(item.Name+keySuffix, strings.NewReplacer("\r", "", "\n", "", "\x00", "\uFFFD").Replace(item.Key))
				}
			}
		case YAML:
			values.Set(in.Name+yamlSuffix, text)
		default:
			values.Set(in.Name, text)
		}
	}
	return values
}

var _ = DescribeTable("reading an edit",
	func(field, before, typed, after string) {
		root, start := rootWith(parse[catalog.Field](field)), contentOf("fields: {spec: "+before+"}")
		values, changes := posted(Edit(root, start, nil)), must(url.ParseQuery(typed))
		maps.Copy(values, changes)
		f := Edit(root, start, values)
		if Reshapes(values) {
			f = Edit(root, start, posted(f))
		}
		read := f.Read()
		if problem, fails := strings.CutPrefix(after, "! "); fails {
			Expect(f.Troubled()).To(ConsistOf(HaveField("Problems", ConsistOf(ContainSubstring(problem)))))
			return
		}
		Expect(f.Sound()).To(BeTrue())
		Expect(read.String()).To(Equal(contentOf("fields: {spec: " + after + "}").String()))
	},
	Entry("text that looks like a number", "type: string", "{}", "spec.x=007", `{x: "007"}`),
	Entry("text keeps its spaces", "type: string", "{}", "spec.x=+a+", `{x: " a "}`),
	Entry("a browser's line ends", "type: string", "{}", "spec.x=a%0D%0Ab", `{x: "a\nb"}`),
	Entry("an emptied field", "type: string", "{x: a, unknown: 1}", "spec.x=", "{unknown: 1}"),
	Entry("a number that a float cannot hold", "type: integer", "{}", "spec.x=9007199254740993", "{x: 9007199254740993}"),
	Entry("a zero", "type: integer", "{x: 1}", "spec.x=0", "{x: 0}"),
	Entry("no number, for the API server to refuse", "type: integer", "{}", "spec.x=many", "{x: many}"),
	Entry("a port's name", "type: int-or-string", "{x: 80}", "spec.x=http", "{x: http}"),
	Entry("false", "type: boolean", "{}", "spec.x=false", "{x: false}"),
	Entry("a boolean that is not set", "type: boolean", "{x: false}", "spec.x=", "{}"),
	Entry("an enum's number", "{type: integer, enum: [1, 3]}", "{x: 1}", "spec.x=3", "{x: 3}"),
	Entry("an enum's empty text", `{type: string, enum: ["", a]}`, "{x: a}", `spec.x=""`, `{x: ""}`),
	Entry("a value that the enum has dropped", "{type: string, enum: [a]}", "{x: old}", "", "{x: old}"),
	Entry("a group that is set", "{type: object, fields: [{name: a, type: integer, default: 7}]}", "{}", ":add=spec.x", "{x: {a: 7}}"),
	Entry("a group that is left out", "{type: object, fields: [{name: a, type: integer}]}", "{x: {a: 1}}", ":remove=spec.x", "{}"),
	Entry("a field with a dot", "{type: object, fields: [{name: a.b, type: string}]}", "{x: {}}", "spec.x.a%252Eb=c", "{x: {a.b: c}}"),
	Entry("a removed item leaves the others their unknown fields", "{type: array, element: {type: object, fields: [{name: a, type: integer}]}}",
		"{x: [{a: 1, b: 1}, {a: 2, b: 2}]}", ":remove=spec.x[0]", "{x: [{a: 2, b: 2}]}"),
	Entry("a row that is left blank", "{type: array, element: {type: string}}", "{x: [a]}", ":add=spec.x", "{x: [a]}"),
	Entry("an emptied list does not fall back on its default", "{type: array, default: [a], element: {type: string}}", "{x: [a]}", ":remove=spec.x[0]", "{x: []}"),
	Entry("a removed item does not come back for a blank row", "{type: array, element: {type: string}}", "{x: [a]}", "spec.x%23item=1", "{}"),
	Entry("an emptied text does not fall back on its default", "{type: string, default: a}", "{x: a}", "spec.x=", `{x: ""}`),
	Entry("an emptied key", "{type: map, element: {type: integer}}", "{x: {a: 1}}", "spec.x[0]%23key=", "! Give it a key"),
	Entry("a renamed key", "{type: map, element: {type: integer}}", "{x: {a: 1}}", "spec.x[0]%23key=b", "{x: {b: 1}}"),
	Entry("a key twice", "{type: map, element: {type: integer}}", "{x: {a: 1, b: 2}}", "spec.x[0]%23key=b", "! Another entry has this key"),
	Entry("a key with no value", "{type: map, element: {type: integer}}", "{x: {a: 1}}", "spec.x[0]=", "! Give it a value"),
	Entry("YAML with a comment and an anchor", "type: any", "{}", "spec.x%23yaml="+url.QueryEscape("\uFEFF# note\r\na: &one 1\r\nb: *one\r\n"), "{x: {a: 1, b: 1}}"),
	Entry("broken YAML", "type: any", "{}", "spec.x%23yaml=[", "! It cannot be read"),
	Entry("another field that has an input", "{type: object, open: true, fields: [{name: a, type: string}]}", "{x: {}}", "spec.x%23others%23yaml=a:+1", "! has an input of its own"),
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var (
	types = []catalog.Type{catalog.String, catalog.Integer, catalog.Number, catalog.Boolean, catalog.IntOrString, catalog.Any, catalog.Object, catalog.Map, catalog.Array}
	texts = []string{"", " ", "a", "a.b", "007", "true", "null", "a\r\nb", "\nx\n", "é#item", "[0]", "\x00"}
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func randomField(random *rand.Rand, depth int) catalog.Field {
	field := catalog.Field{Type: pick(random, types[:6+3*min(depth, 1)])}
	switch field.Type {
	case catalog.Object:
		field.Open = random.IntN(3) == 0
		for _, name := range []string{"a", "a.b", "é#item"}[:random.IntN(4)] {
			child := randomField(random, depth-1)
			child.Name = name
			field.Fields = append(field.Fields, child)
		}
	case catalog.Map, catalog.Array:
		field.Element = new(randomField(random, depth-1))
	case catalog.String:
		if random.IntN(3) == 0 {
			field.Enum = []json.RawMessage{[]byte(`"a"`), []byte(`""`)}
		}
	}
	return field
}

// randomValue is now and then of another type, as after a change to the schema.
func randomValue(random *rand.Rand, field *catalog.Field) any {
	if field == nil || field.Type == catalog.Any || random.IntN(10) == 0 {
		return pick(random, []any{nil, "text", int64(1), []any{}, map[string]any{"k": []any{nil, 1.5}}})
	}
	switch field.Type {
	case catalog.Integer:
		return random.Int64()
	case catalog.Number:
		return random.Float64()
	case catalog.Boolean:
		return random.IntN(2) == 0
	case catalog.Array:
		items := []any{}
		for range pick(random, []int{0, 1, 2, 3, 3, 3, 3, maxItems + 1}) {
			items = append(items, randomValue(random, field.Element))
		}
		return items
	case catalog.Object, catalog.Map:
		members := map[string]any{}
		for range random.IntN(8) {
			key := pick(random, texts)
			members[key] = randomValue(random, field.Child(key))
		}
		return members
	}
	return pick(random, texts)
}

var _ = It("gives any request back exactly, if nothing is touched", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	for range 500 {
		root := rootWith(randomField(random, 2))
		start := Content{Fields: map[string]any{"spec": map[string]any{"x": randomValue(random, &root.Fields[0].Fields[0])}}}
		values := posted(Edit(root, start, nil))
		f := Edit(root, must(ParseContent(start.String())), values)
		schema := string(must(json.Marshal(root)))
		Expect(f.Read().String()).To(Equal(start.String()), schema)
		Expect(f.Troubled()).To(BeEmpty(), "%s for %s", start, schema)
		Expect(len(values)).To(BeNumerically("<", 10000))
	}
})

var _ = DescribeTable("putting an edit on top of another's",
	func(base, mine, theirs, merged string, overrides bool) {
		rebased := must(contentOf(mine).Rebased(contentOf(base), contentOf(theirs)))
		Expect(rebased.String()).To(Equal(contentOf(merged).String()))
		Expect(rebased.Overrides(contentOf(base), contentOf(theirs))).To(Equal(overrides))
	},
	Entry("other fields", "fields: {a: 1, b: 1}", "fields: {a: 2, b: 1}", "fields: {a: 1, c: 9007199254740993}", "fields: {a: 2, c: 9007199254740993}", false),
	Entry("the same field", "fields: {a: 1}", "fields: {a: 2}", "fields: {a: 3}", "fields: {a: 2}", true),
	Entry("a map that I emptied", "fields: {m: {a: 1}}", "fields: {b: 1}", "fields: {m: {a: 1, c: 1}}", "fields: {b: 1}", true),
	Entry("a large number", "fields: {a: 9007199254740992}", "fields: {a: 9007199254740993}", "fields: {a: 9007199254740992, b: 1}", "fields: {a: 9007199254740993, b: 1}", false),
	Entry("a list is one value", "fields: {a: [1]}", "fields: {a: [1, 2]}", "fields: {a: [1, 3]}", "fields: {a: [1, 2]}", true),
	Entry("the last label that I knew", "labels: {a: b}", "{}", "labels: {a: b, c: d}", "labels: {c: d}", false),
)

var _ = DescribeTable("putting a refusal plainly",
	func(message, plain string) { Expect(plainly(message)).To(Equal(plain)) },
	Entry(nil, "Required value", "This is required"),
	Entry(nil, "Invalid value: 10: spec.replicas in body should be less than or equal to 9", "Should be less than or equal to 9"),
	Entry(nil, `Invalid value: "a: \"b\"": it must be a host`, "It must be a host"),
	Entry(nil, `Unsupported value: "huge": supported values: "small"`, `Supported values: "small"`),
	Entry(nil, "Invalid value: minSize must not pass maxSize", "minSize must not pass maxSize"),
)

var _ = DescribeTable("labelling a field",
	func(name, label string) { Expect(labelOf(name)).To(Equal(label)) },
	Entry(nil, "storageClass", "Storage class"),
	Entry(nil, "enableTLSClient", "Enable TLS client"),
	Entry(nil, "allowedIPs", "Allowed IPs"),
	Entry(nil, "max_connections", "Max connections"),
	Entry(nil, "-", "-"),
)
