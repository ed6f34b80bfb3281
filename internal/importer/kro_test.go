package importer_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func graph(schema, resources string) string {
	return fmt.Sprintf(`{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: g},
spec: {schema: {apiVersion: v1, kind: Thing, %s}, resources: [%s]}}`, schema, resources)
}

func configMap(id, value string) string {
	return fmt.Sprintf("{id: %s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {v: %q}}}", id, value)
}

var _ = Describe("a ResourceGraphDefinition", func() {
	const theme = "theme: {metadata: {name: shop-theme, namespace: team}, data: {colour: red}}"

	It("gives kro's objects and status", func() {
		p := promiseOf(testdata("kro.yaml"))
		Expect(p.warnings).To(BeEmpty())
		Expect(p.Labels).To(like("{owner: web}"))
		Expect(p.crd.Spec.Names).To(like("{kind: Gallery, singular: gallery, plural: galleries, shortNames: [gal]}"))
		o := p.request("{rooms: [{name: east}, {name: west, walls: 6}], door: {open: true}}", "{server: {readyReplicas: 2}, "+theme+"}")
		Expect(o.Failure + o.Waiting + o.Unready).To(BeEmpty())
		Expect(o.objects).To(like(`
server:
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: team, annotations: {colour: red}},
   spec: {template: {spec: {containers: [{name: server, image: nginx}]}}}}
rooms:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: shop-east, namespace: team}, data: {walls: "4"}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: shop-west, namespace: team}, data: {walls: "6"}}
door:
- {apiVersion: v1, kind: Service, metadata: {name: shop, namespace: team}, spec: {clusterIP: 10.0.0.1}}`))
		Expect(o.Status.Fields).To(like("{address: 'http://10.0.0.1', ready: 2, rooms: 2}"))
	})

	It("waits for readyWhen, and takes existence for readiness without it", func() {
		p := promiseOf(testdata("kro.yaml"))
		Expect(p.request("{door: {open: true}}", "{"+theme+"}").Waiting).To(HavePrefix("door waits for server"))
		Expect(p.step.Compose.Resources[3].ReadyWhen).To(ConsistOf("${true}"))
	})

	DescribeTable("renames schema only where it is the variable", func(written, want string) {
		p := promiseOf(graph("spec: {schema: string, names: '[]string'}", configMap("a", written)))
		Expect(part(parse(string(p.step.Compose.Resources[0].Template.Raw)), "data", "v")).To(Equal(want))
	},
		Entry(nil, "schema ${schema.spec.schema} schema", "schema ${request.spec.schema} schema"),
		Entry(nil, `${"é schema.spec" + schema.spec.?schema.orValue('}')}`, `${"é schema.spec" + request.spec.?schema.orValue('}')}`),
		Entry(nil, "${has( schema.spec.schema ) // schema\n  ? .schema.spec.schema\n  : ''}", "${has( request.spec.schema ) // schema\n  ? .request.spec.schema\n  : ''}"),
		Entry(nil, "${schema.spec.names.map(request, request + schema.kind)[0]}", "${request.spec.names.map(requestItem, requestItem + request.kind)[0]}"),
		Entry(nil, `${"${schema}"}`, `${"${schema}"}`),
	)

	It("moves aside ids that a composition does not allow", func() {
		p := promiseOf(graph("", configMap("request", "1")+","+configMap("myMap", "${request.data.v}2")+","+configMap("mymap", "${myMap.data.v}3")+","+
			configMap("list", "${mymap.data.v + schema.metadata.name}")))
		Expect(p.warnings).To(HaveLen(3))
		Expect(part(p.request("{}", "{}").object("listResource"), "data", "v")).To(Equal("123shop"))
	})

	It("refers to an id that is a keyword of CEL, and to a Secret's name", func() {
		p := promiseOf(graph("", `{id: namespace, template: {apiVersion: v1, kind: Namespace, metadata: {name: own}}},
{id: secret, template: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}},`+
			configMap("a", "${namespace.metadata.name + ' namespace ' + schema.metadata.namespace}/${secret.metadata.name}")))
		Expect(part(p.request("{}", "{}").object("a"), "data", "v")).To(Equal("own namespace team/s"))
	})

	DescribeTable("writes numbers and booleans as text where text must be", func(written, want string) {
		p := promiseOf(graph("spec: {port: integer, debug: boolean, absent: integer}", configMap("a", written)))
		Expect(p.warnings).To(HaveEach(HavePrefix("a.yaml: ResourceGraphDefinition g: spec.resources[0].template.data.v: is given a number or a boolean")))
		Expect(p.request("{port: 80, debug: true}", "{}").object("a")["data"]).To(like(want))
	},
		Entry(nil, "${schema.spec.port}", "{v: '80'}"),
		Entry(nil, "--debug=${schema.spec.debug} ${schema.kind}:${schema.spec.port + 1 // next\n}", "{v: '--debug=true Thing:81'}"),
		Entry(nil, "${schema.spec.?port}", "{v: '80'}"),
		Entry(nil, "${schema.spec.?absent}", "{}"),
	)

	It("converts a number in the status' text, and nowhere that it may stay one", func() {
		p := promiseOf(graph("spec: {port: integer}, status: {url: 'a:${schema.spec.port}', port: '${schema.spec.port}'}", ""))
		Expect(p.request("{port: 80}", "{}").Status.Fields).To(like("{url: 'a:80', port: 80}"))
	})

	It("leaves out the instance as an owner, which a worker lacks", func() {
		p := promiseOf(graph("", `{id: a, template: {apiVersion: v1, kind: Pod, metadata: {name: a, ownerReferences: [{uid: '${schema.metadata.uid}'}]}}},
{id: b, template: {apiVersion: v1, kind: Pod, metadata: {name: b, ownerReferences: [{uid: '${schema.metadata.uid}'}, {uid: other}]}}}`))
		Expect(p.warnings).To(HaveEach(ContainSubstring("template.metadata.ownerReferences[0]: is left out")))
		o := p.request("{}", "{}")
		Expect(o.object("a")["metadata"]).NotTo(HaveKey("ownerReferences"))
		Expect(part(o.object("b"), "metadata", "ownerReferences")).To(like("[{uid: other}]"))
	})

	It("keeps the rules for a whole spec", func() {
		p := promiseOf(graph("spec: {a: integer}, validation: [{expression: '${ self.a > 1 }', message: small}, {expression: self.a < 9}]", ""))
		Expect(p.schema().Properties["spec"].XValidations).To(like("[{rule: self.a > 1, message: small}, {rule: self.a < 9}]"))
	})

	It("warns of an instance of another definition, which goes to a worker", func() {
		result := run(graph("", ""), edited(graph("", "{id: a, template: {apiVersion: kro.run/v1, kind: Thing, metadata: {name: a}}}"), "Thing", "Outer"))
		Expect(result.Problems).To(BeEmpty())
		Expect(result.Warnings).To(ConsistOf(HavePrefix("b.yaml: ResourceGraphDefinition g: spec.resources[0]: makes a Thing on the worker")))
	})

	DescribeTable("sets the author's conditions", func(conditions string, want ...any) {
		status := promiseOf(graph("status: {conditions: "+conditions+"}", configMap("a", "True"))).request("{}", "{}").Status
		var got []string
		for _, condition := range status.Conditions {
			got = append(got, condition.Type+"="+string(condition.Status))
		}
		Expect(got).To(HaveExactElements(want...))
	},
		Entry("one by one", `["${runtime.newCondition({type: 'Up', status: a.data.v, reason: schema.kind, message: ''})}"]`, "Up=True"),
		Entry("in lists", `["${runtime.newCondition({type: 'Up', status: 'False'})}", "${['A', 'B'].map(t, runtime.newCondition({type: t, status: 'True'}))}"]`,
			"Up=False", "A=True", "B=True"),
	)

	DescribeTable("reads a simple schema", func(written, want string) {
		p := promiseOf(graph("types: {Port: 'integer | minimum=1', Pair: {a: Port}}, spec: {f: "+written+"}", ""))
		Expect(p.schema().Properties["spec"].Properties["f"]).To(like(want))
	},
		Entry(nil, "float|minimum=0.5 maximum=2", "{type: number, minimum: 0.5, maximum: 2}"),
		Entry(nil, `'string | default="a \"b\" | c=d" description="Two words"'`, `{type: string, default: 'a "b" | c=d', description: Two words}`),
		Entry(nil, `'string | enum="a, b" pattern="^\w+$" minLength=1 maxLength=2'`, `{type: string, enum: [a, b], pattern: '^\w+$', minLength: 1, maxLength: 2}`),
		Entry(nil, `'string | default=1'`, `{type: string, default: "1"}`),
		Entry(nil, `'integer | enum="1,2"'`, "{type: integer, enum: [1, 2]}"),
		Entry(nil, `'[]string | default=["a", "b"] uniqueItems=true minItems=1 maxItems=3'`,
			"{type: array, items: {type: string}, default: [a, b], x-kubernetes-list-type: set, minItems: 1, maxItems: 3}"),
		Entry(nil, `'[]Pair | listType=map listMapKey=a'`,
			"{type: array, items: {type: object, properties: {a: {type: integer, minimum: 1}}}, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a]}"),
		Entry(nil, `'map[string][]Port'`, "{type: object, additionalProperties: {type: array, items: {type: integer, minimum: 1}}}"),
		Entry(nil, `'object | default={"a": 1}'`, "{type: object, x-kubernetes-preserve-unknown-fields: true, default: {a: 1}}"),
		Entry(nil, `'integer | immutable=true validation="self != 3"'`,
			"{type: integer, x-kubernetes-validations: [{rule: self == oldSelf, message: field is immutable}, {rule: self != 3}]}"),
		Entry(nil, "{a: {b: boolean | default=true}}",
			"{type: object, default: {}, properties: {a: {type: object, default: {}, properties: {b: {type: boolean, default: true}}}}}"),
		Entry(nil, "{a: string | required=true, b: integer | required=false default=1}",
			"{type: object, required: [a], properties: {a: {type: string}, b: {type: integer, default: 1}}}"),
	)

	DescribeTable("is refused", func(schema, resources, problem string) {
		Expect(problems(graph(schema, resources))).To(ConsistOf(HavePrefix("a.yaml: ResourceGraphDefinition g: " + problem)))
	},
		Entry(nil, "spec: {a: {b: strnig}}", "", `spec.schema.spec.a.b: "strnig" is no type`),
		Entry(nil, "spec: {a: [string]}", "", "spec.schema.spec.a: must be a type"),
		Entry(nil, "spec: {a: string | colour=red}", "", "spec.schema.spec.a: the marker colour is unknown"),
		Entry(nil, "spec: {a: string | required}", "", "spec.schema.spec.a: the marker required has no value"),
		Entry(nil, "spec: {a: integer | maxLength=1}", "", "spec.schema.spec.a: the marker maxLength is for the type string"),
		Entry(nil, "spec: {a: integer | default=many}", "", `spec.schema.spec.a: the marker default cannot be "many"`),
		Entry(nil, `spec: {a: 'string | default="a'}`, "", "spec.schema.spec.a: a quote or a bracket"),
		Entry(nil, "types: {T: {next: T}}, spec: {a: T}", "", "spec.schema.types.T.next: the type T contains itself"),
		Entry(nil, "status: {a: '${absent.kind}'}", "", "spec.schema.status.a: Invalid value"),
		Entry(nil, "spec: {a: string}", configMap("a", "${schema.spec.b}"), "spec.resources[0].template.data.v: Invalid value"),
		Entry(nil, "spec: {a: '[]integer'}", configMap("a", "${schema.spec.a}"), "spec.resources[0].template.data.v: Invalid value"),
		Entry(nil, "", configMap("a", "${a.data.v}"), `spec.resources[0].template.data.v: Invalid value: "a": makes a cycle`),
		Entry(nil, "", "{id: a, dependsOn: [b], template: {apiVersion: v1, kind: Pod, metadata: {name: a}}}", "spec.resources[0].dependsOn: is misspelt"),
		Entry(nil, "", "{id: a, template: {apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {kro.run/deletion-policy: Orphaned}}}}",
			"spec.resources[0].template.metadata.annotations[kro.run/deletion-policy]: the object would be deleted"),
	)

	It("stops at types that multiply", func() {
		types := []string{"T0: string"}
		for i := range 40 {
			types = append(types, fmt.Sprintf("T%d: {a: T%d, b: T%[2]d}", i+1, i))
		}
		Expect(problems(graph("types: {"+strings.Join(types, ", ")+"}, spec: {a: T40}", ""))).To(ContainElement(ContainSubstring("more than 20000 fields")))
	})
})
