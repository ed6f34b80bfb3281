package scaffold

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/internal/offline"
)

func TestScaffold(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "scaffold")
}

func chartOf(values, template, schema string) *chart {
	c := &chart{Name: "web", files: map[string][]byte{valuesFile: []byte(values), "templates/t.yaml": []byte(template)}}
	if schema != "" {
		c.files[schemaFile] = []byte(schema)
	}
	return c
}

// judging gives a function that says what a cluster would find wrong with a spec, for the Promise of a chart.
func judging(c *chart) func(spec string) string {
	GinkgoHelper()
	spec, _, err := c.specSchema()
	Expect(err).NotTo(HaveOccurred())
	p, _ := named(Options{Name: "thing"})
	p.useContainer(helmFlavour)
	p.Schema = &props{Type: "object", Properties: map[string]props{"spec": spec}}
	files, err := p.files()
	Expect(err).NotTo(HaveOccurred())
	documents, _ := offline.Read(promiseFile, files[promiseFile])
	promise, problems := offline.AdmitPromise(context.Background(), documents[0])
	Expect(problems).To(BeEmpty())
	return func(spec string) string {
		documents, problems := offline.Read("", append(files[bareFile], "spec: "+spec...))
		Expect(problems).To(BeEmpty())
		_, problems = promise.API.Create(context.Background(), documents[0])
		var fields []string
		for _, problem := range problems {
			fields = append(fields, strings.TrimPrefix(problem.Field, "spec."))
		}
		return strings.Join(fields, " ")
	}
}

var _ = DescribeTable("the API of a chart",
	func(values, template, schema, good, bad, refused string) {
		judge := judging(chartOf(values, template, schema))
		Expect(judge(good)).To(BeEmpty())
		Expect(judge(bad)).To(Equal(refused))
	},
	Entry("has the types of its values", "{a: 1, b: x, c: true, d: 0.5, e: [], f: {g: 1}}", "", "",
		"{a: 2, b: z, c: false, d: 2, e: [{x: 1}, 2], f: null}", "{a: x, b: 1, c: x, d: x, e: {}, f: {h: 1}, typo: 1}", "a b c d e f.h typo"),
	Entry("is open where a value says nothing", "{a: {}, b: null}", "", "", "{a: {x: 1}, b: [1]}", "{a: 1}", "a"),
	Entry("is open where a template passes on a whole mapping", "{a: {b: {cpu: 1}}, c: {d: 1}}", "{{ toYaml .Values.a }}{{ .Values.c.d }}", "",
		"{a: {b: {cpu: 5m, memory: 1}, x: 1}}", "{c: {x: 1}}", "c.x"),
	Entry("has what only a template names", "{a: {b: 1}}", "{{ .Values.a.c }}{{ $.Values.d.e }}", "", "{a: {c: 1}, d: {e: 1}}", "{a: {d: 1}}", "a.d"),
	Entry("is open at the top if a template takes all values", "{a: {b: 1}}", `{{ index .Values "x-y" }}`, "", "{x-y: 1}", "{a: {c: 1}}", "a.c"),
	Entry("takes a share for a count of pods", "{maxUnavailable: 1}", "", "", "{maxUnavailable: 25%}", "{maxUnavailable: true}", "maxUnavailable"),
	Entry("is open with no values", "# none\n", "", "", "{a: 1}", "1", "spec"),
	Entry("has the schema's limits", "{a: 1}", "", `{"properties": {"a": {"type": "integer", "exclusiveMinimum": 0}, "b": {"enum": ["x", null]}, "c": {"type": "string", "pattern": "^a", "maxLength": 2},
		"d": {"type": "array", "uniqueItems": true, "items": {"type": "string"}}, "e": {"const": 1}, "f": {"type": "string", "pattern": "(?!a)"}}}`,
		"{a: 1, b: x, c: ab, d: [a], e: 1, f: b}", "{a: 0, b: z, c: b, d: [1], e: 2}", "a b c d[0] e"),
	Entry("has the schema's types in place of the values'", "{a: 1, b: x, c: 1, d: 1}", "", `{"properties": {"a": {"type": ["string", "integer"]}, "b": {"type": ["string", "null"]},
		"c": {"oneOf": [{"type": "integer"}, {"type": "object"}]}, "d": true}}`, "{a: x, b: null, c: {x: 1}}", "{a: true, b: 1, d: x}", "a b d"),
	Entry("requires only what has no default", "{a: 1, b: {c: 1}}", "", `{"required": ["a", "d"], "properties": {"b": {"type": "object", "required": ["c", "e"]}, "f": {"type": "object", "required": ["g"]}}}`,
		"{d: 1, b: {e: 1}}", "{}", "b d"),
	Entry("follows references, also in a circle", "{}", "", `{"$ref": "#/$defs/all", "$defs": {"all": {"allOf": [{"properties": {"tree": {"$ref": "#/$defs/a~1b"}}}, {"properties": {"far": {"$ref": "other.json"}}}]},
		"a/b": {"type": "object", "properties": {"size": {"type": "integer"}, "child": {"$ref": "#/$defs/a~1b"}}}}}`, "{tree: {child: {child: {size: 1}}}, far: [1]}", "{tree: {size: x}}", "tree.size"),
	Entry("is closed, open or a map as the schema says", "{a: {}, b: {x: 1}, c: {x: one}}", "", `{"properties": {"a": {"type": "object", "properties": {"x": {}}, "additionalProperties": false},
		"b": {"type": "object", "properties": {"x": {}}, "additionalProperties": true}, "c": {"type": "object", "additionalProperties": {"type": "string"}}}}`,
		"{a: {x: 1}, b: {z: 1}, c: {z: two}}", "{a: {z: 1}, c: {z: 1}}", "a.z c.z"),
)

var _ = Describe("a chart", func() {
	It("leaves the values of its dependencies open", func() {
		c := chartOf("{db: {size: 1}}", "", "")
		c.Dependencies = []struct{ Name, Alias string }{{"postgres", "db"}, {"redis", ""}}
		Expect(judging(c)("{db: {other: 1}, redis: {a: 1}, global: {b: 1}, postgres: {}}")).To(Equal("postgres"))
	})

	It("describes values by their comments", func() {
		spec, shown, err := chartOf("\ufeff# The file.\r\n\r\n# How many\r\n# pods.\r\nz: 1\r\nb: {}\r\n  # of: b\r\n# c: old\r\n# -- The tag\r\nc: ''\r\n## @param d.e [array] The list\r\nd:\r\n  e: []\r\n  f: no\r\na: x\r\nlast: 1\r\n", "", "").specSchema()
		Expect(err).NotTo(HaveOccurred())
		Expect(spec.Properties["z"].Description).To(Equal("How many pods. The default is 1."))
		Expect(spec.Properties["c"].Description).To(Equal("The tag"))
		Expect(spec.Properties["d"].Description).To(BeEmpty())
		Expect(spec.Properties["d"].Properties["e"].Description).To(Equal("The list"))
		Expect(spec.Properties["d"].Properties["f"].Description).To(Equal("The default is false."))
		Expect(shown).To(Equal(map[string]any{"z": int64(1), "a": "x"}))
	})

	It("ends references that multiply", func() {
		definitions := []string{`"z": {"type": "string"}`}
		for letter := 'a'; letter < 'z'; letter++ {
			next := `{"$ref": "#/$defs/` + string(letter+1) + `"}`
			definitions = append(definitions, `"`+string(letter)+`": {"properties": {"l": `+next+`, "m": `+next+`, "r": `+next+`}}`)
		}
		spec, _, err := chartOf("", "", `{"$ref": "#/$defs/a", "$defs": {`+strings.Join(definitions, ",")+`}}`).specSchema()
		Expect(err).NotTo(HaveOccurred())
		Expect(spec.Properties["r"]).To(Equal(anything()))
	})

	DescribeTable("is refused", func(values, schema, want string) {
		Expect(errorOf(chartOf(values, "", schema).specSchema())).To(MatchError(ContainSubstring(want)))
	},
		Entry("with broken values", "a: 1\n b: 2", "", "its values.yaml: line 2"),
		Entry("with a list for values", "[1]", "", "is no mapping"),
		Entry("with a broken schema", "", `{"required": 1}`, "its values.schema.json: it is no JSON Schema"),
	)

	It("is refused if its archive names a file outside it", func() {
		file, err := os.Create(filepath.Join(GinkgoT().TempDir(), "chart.tgz"))
		Expect(err).NotTo(HaveOccurred())
		packed := gzip.NewWriter(file)
		entries := tar.NewWriter(packed)
		Expect(errors.Join(entries.WriteHeader(&tar.Header{Name: "web/../../file"}), entries.Close(), packed.Close(), file.Close())).To(Succeed())
		Expect(readChart(file.Name())).Error().To(MatchError(ContainSubstring("is not inside the chart's folder")))
	})
})

func errorOf(_ props, _ map[string]any, err error) error { return err }

var _ = DescribeTable("an example",
	func(schema, want string) {
		var parsed props
		Expect(yaml.Unmarshal([]byte(schema), &parsed)).To(Succeed())
		Expect(block(0, example(&parsed))).To(MatchYAML(want))
	},
	Entry("has what is required", "{type: object, required: [a, b], properties: {a: {type: boolean}, b: {type: array, items: {type: string}}, c: {type: string}}}", "{a: false, b: [example]}"),
	Entry("takes the first of a choice of fields", "{type: object, oneOf: [{required: [a]}, {required: [b]}], properties: {a: {type: integer}, b: {type: integer}}}", "{a: 1}"),
	Entry("prefers a default to a choice", "{type: string, enum: [a, b], default: b}", "b"),
	Entry("is above a minimum", "{type: integer, minimum: 10, exclusiveMinimum: true, multipleOf: 5}", "15"),
	Entry("is below a maximum", "{type: number, maximum: 0.5}", "0.5"),
	Entry("has its length", "{type: string, maxLength: 2}", "ex"),
	Entry("has its format", "{type: string, format: ipv4}", "192.0.2.1"),
	Entry("fits a pattern", `{type: string, pattern: '^v\d{2}(\.[^a-z]+)?-(rc|beta)[X-Z]*$'}`, "v11-rc"),
)

func crdOf(kind, scope, schema string) string {
	plural := strings.ToLower(kind) + "s"
	return "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: " + plural + ".example.org}, spec: {group: example.org, scope: " + scope +
		", names: {kind: " + kind + ", plural: " + plural + "}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, " + schema + "}}}]}}\n---\n"
}

var _ = Describe("wrapping a CRD", func() {
	const open = "x-kubernetes-preserve-unknown-fields: true"
	wrap := func(options Options, file string) (*Scaffold, error) {
		options.Name, options.CRDFile, options.Stdin = "queue", offline.Stdin, strings.NewReader(file)
		return New(context.Background(), options)
	}
	wrapped := func(options Options, file string) (promise string, made *Scaffold) {
		GinkgoHelper()
		made, err := wrap(options, file)
		Expect(err).NotTo(HaveOccurred())
		return string(made.Files[promiseFile]), made
	}

	It("picks one of several, and delivers the whole file", func() {
		file := crdOf("Topic", "Namespaced", open) + crdOf("Broker", "Namespaced", open) + "{apiVersion: v1, kind: Namespace, metadata: {name: operator}}\n---\n"
		Expect(wrap(Options{}, file)).Error().To(MatchError(ContainSubstring("defines Broker, Topic; name one of them with --crd-kind")))
		promise, made := wrapped(Options{CRDKind: "broker"}, file)
		Expect(promise).To(And(MatchRegexp(`example.org/v1\s+kind: Broker`), ContainSubstring("spec: ${request.?spec}"), ContainSubstring("topics.example.org"), ContainSubstring("name: operator")))
		Expect(made.Notes).To(ConsistOf(ContainSubstring("deleting it deletes them")))
		promise, _ = wrapped(Options{}, file+crdOf("Queue", "Namespaced", open))
		Expect(promise).To(MatchRegexp(`example.org/v1\s+kind: Queue`))
	})

	It("does not take over one that is installed", func() {
		promise, made := wrapped(Options{}, strings.Replace(crdOf("Topic", "Namespaced", open), "metadata: {", "metadata: {uid: a, resourceVersion: '1', ", 1))
		Expect(promise).NotTo(ContainSubstring("dependencies"))
		Expect(made.Notes).To(ConsistOf(ContainSubstring("does not deliver CustomResourceDefinition topics.example.org")))
	})

	It("copies each top-level field, and keeps the namesakes of a cluster-wide kind apart", func() {
		promise, made := wrapped(Options{}, crdOf("Topic", "Cluster", `required: [max-size, metadata], x-kubernetes-validations: [{rule: "has(self.status)"}],
			properties: {max-size: {type: integer}, metadata: {type: object}, status: {type: object}}`))
		Expect(promise).To(And(ContainSubstring(`max-size: ${dyn(request)[?"max-size"]}`), ContainSubstring("${request.metadata.namespace}.${request.metadata.name}")))
		Expect(string(made.Files[requestFile])).To(HaveSuffix("\nmax-size: 1\n"))
		Expect(string(made.Files["tests/no-spec/case.yaml"])).To(ContainSubstring("failure: is required"))
	})

	It("says when its example breaks a rule", func() {
		_, made := wrapped(Options{}, crdOf("Topic", "Namespaced", `properties: {spec: {type: object, properties: {a: {type: string}}, x-kubernetes-validations: [{rule: "has(self.a)", message: set a}]}}`))
		Expect(made.Notes).To(ContainElement(And(ContainSubstring("request.yaml needs values"), ContainSubstring("set a"))))
	})

	DescribeTable("is refused", func(options Options, file, want string) {
		Expect(wrap(options, file)).Error().To(MatchError(ContainSubstring(want)))
	},
		Entry("with no CRD", Options{}, "{apiVersion: v1, kind: Namespace}", "holds no CustomResourceDefinition"),
		Entry("in the operator's group", Options{Group: "example.org"}, crdOf("Topic", "Namespaced", open), "is the operator's"),
		Entry("at v1beta1", Options{}, strings.Replace(crdOf("Topic", "Namespaced", open), "io/v1", "io/v1beta1", 1), "no longer serves"),
	)
})

var _ = It("makes a valid Promise of the longest name", func(ctx SpecContext) {
	Expect(New(ctx, Options{Name: strings.Repeat("a", maxName), Pipeline: Go})).To(HaveField("Files", And(HaveKey("pipeline/sdk/sdk.go"), Not(HaveKey("pipeline/sdk/sdk_test.go")))))
	Expect(New(ctx, Options{Name: strings.Repeat("a", maxName+1)})).Error().To(MatchError(ContainSubstring("cannot name a Promise")))
})
