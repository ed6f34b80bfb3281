package compose_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const secretResource = "\n- {id: login, template: {apiVersion: v1, kind: Secret, metadata: {name: login}}}"

var _ = DescribeTable("a composition is refused",
	func(text string, fragments ...string) {
		_, err := compile(text, false)
		for _, fragment := range fragments {
			Expect(err).To(MatchError(ContainSubstring(fragment)))
		}
	},
	Entry("for a field that the request lacks", "resources:"+configMap("a", `k: "${request.spec.txet}"`), "compose.resources[0].template.data.k", "txet"),
	Entry("for a field that a built-in kind lacks", "resources:"+configMap("a", "")+configMap("b", `k: "${a.metadata.uuid}"`), "compose.resources[1].template.data.k", "uuid"),
	Entry("for a value that cannot fit a built-in kind", "resources:"+configMap("a", `k: "${request.spec.count}"`), "compose.resources[0].template.data.k", "a string here, not a number"),
	Entry("for reading the status that it sets", `status: {db: {url: "${request.status.db.host}"}}`, "compose.status.db.url", "replaces whole"),
	Entry("for an unknown id", `status: {k: "${confg.metadata.uid}"}`, "compose.status.k", "confg"),
	Entry("for a cycle", "resources:"+configMap("a", `k: "${b.metadata.uid}"`)+configMap("b", `k: "${a.metadata.uid}"`),
		"compose.resources[1].template.data.k", "a -> b -> a"),
	Entry("for a reference to itself", "resources:"+configMap("a", `k: "${a.metadata.uid}"`), "compose.resources[0].template.data.k", "a -> a"),
	Entry("for a cycle through includeWhen", "resources:"+configMap("a", "", `includeWhen: ["${has(b.data)}"]`)+configMap("b", `k: "${a.metadata.uid}"`), "cycle"),
	Entry("for an expression that would run too long",
		`status: {k: "${request.spec.zones.map(a, request.spec.zones.map(b, request.spec.zones.map(c, a + b + c)))}"}`, "compose.status.k", "too long"),
	Entry("for a condition that is no bool", "resources:"+configMap("a", "", `includeWhen: ["${request.spec.text}"]`), "compose.resources[0].includeWhen[0]", "bool"),
	Entry("for forEach over no list", "resources:"+configMap("a", "", `forEach: [{z: "${request.spec.labels}"}]`), "compose.resources[0].forEach[0].z", "list"),
	Entry("for a variable named as a resource", "resources:"+configMap("a", "", `forEach: [{a: "${request.spec.zones}"}]`), "forEach[0].a", "already"),
	Entry("for readyWhen on another resource", "resources:"+configMap("a", "")+configMap("b", "", `readyWhen: ["${has(a.data)}"]`), "compose.resources[1].readyWhen[0]", "only to b"),
	Entry("for ids that differ only in case", "resources:"+configMap("db", "")+configMap("DB", ""), "compose.resources[1].id", "Duplicate"),
	Entry("for a reserved id", "resources:"+configMap("request", ""), "compose.resources[0].id"),
	Entry("for an id that is a path", "resources:"+configMap("../a", ""), "compose.resources[0].id"),
	Entry("for a resource that is nothing", "resources: [{id: a}]", "either a template or an externalRef"),
	Entry("for a computed kind", `resources: [{id: a, template: {apiVersion: v1, kind: "${request.spec.text}", metadata: {name: a}}}]`, "template.kind"),
	Entry("for an object with no name", "resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap}}]", "template.metadata.name"),
	Entry("for a reference to nothing", "resources: [{id: a, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {}}}]", "either a name or a selector"),
	Entry("for a Secret's value in the status", "resources:"+secretResource+"\nstatus: {k: '${login.data.password}'}", "compose.status.k", "only connectionDetails"),
	Entry("for a whole Secret in a template", "resources:"+secretResource+configMap("a", `k: "${json.marshal(login)}"`), "template.data.k", "only connectionDetails"),
	Entry("for a Secret's key that is computed", "resources:"+secretResource+"\nconnectionDetails: {data: {k: '${login.data[request.spec.text]}'}}", "must name each key"),
	Entry("for a selector that reads the worker", "resources:"+configMap("a", "")+"\ndestinationSelectors: [{matchLabels: {k: '${a.metadata.uid}'}}]",
		"compose.destinationSelectors[0].matchLabels[k]"),
	Entry("for the platform's part of the status", "status: {troth: x}", "compose.status.troth"),
)

var _ = It("a Promise's own composition may read nothing on a worker", func() {
	Expect(compile("resources:"+configMap("a", `k: "${request.metadata.name}"`), true)).Error().NotTo(HaveOccurred())
	Expect(compile("resources:"+configMap("a", "")+configMap("b", `k: "${a.metadata.uid}"`), true)).Error().To(MatchError(ContainSubstring("many workers")))
})
