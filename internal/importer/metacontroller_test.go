package importer_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/internal/importer"
)

var _ = Describe("a CompositeController", func() {
	It("becomes a webhook step of its parent's API", func() {
		p := promiseOf(testdata("metacontroller.yaml"))
		Expect(p.warnings).To(BeEmpty())
		Expect([]string{p.Name, p.crd.Name}).To(HaveExactElements("flock", "flocks.example.com"))
		Expect(p.schema().Properties["spec"].Properties).To(HaveKey("birds"))
		Expect(p.step.Webhook).To(like(`
sync: {url: "http://flock.hooks:80/sync", timeout: 20s, etag: true, version: v2, secretRef: {name: flock, namespace: hooks}}
finalize: {url: "https://Flock.hooks:443/finalize", responseUnmarshalMode: strict, secretRef: {name: flock, namespace: hooks}}
generateSelector: true
resyncPeriodSeconds: 30
ignoreStatusChanges: true
childResources:
- {apiVersion: v1, resource: pods, updateStrategy: {method: Recreate}}
- {apiVersion: v1, resource: services}`))
	})

	It("warns of what has no effect", func() {
		Expect(promiseOf(edited(testdata("metacontroller.yaml"), "ignoreStatusChanges: true", "revisionHistory: {fieldPaths: [spec]}", "finalize:", "preUpdateChild:")).warnings).
			To(ConsistOf(ContainSubstring("spec.parentResource.revisionHistory: is left out"), ContainSubstring("spec.hooks.preUpdateChild: is left out")))
	})

	It("leaves out a scale subresource", func() {
		p := promiseOf(edited(testdata("metacontroller.yaml"), "status: {}", "scale: {specReplicasPath: .spec.birds}"))
		Expect(p.warnings).To(ConsistOf(ContainSubstring("spec.versions[0].subresources.scale: is left out")))
		Expect(p.crd.Spec.Versions[0].Subresources.Scale).To(BeNil())
	})

	Context("with a CRD at v1beta1", func() {
		former := func(fields string) string {
			return `{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: flocks.example.com},
spec: {group: example.com, version: v1, names: {kind: Flock, plural: flocks}, ` + fields + "}}"
		}
		controller := func() string { return strings.Split(testdata("metacontroller.yaml"), "---")[1] }

		DescribeTable("keeps the fields that it kept", func(fields, want string) {
			p := promiseOf(former(fields), controller())
			Expect(p.warnings).To(ConsistOf(ContainSubstring("is converted to apiextensions.k8s.io/v1")))
			Expect(p.crd.Spec.Versions).To(ConsistOf(And(HaveField("Name", "v1"), HaveField("Storage", true))))
			Expect(p.crd.Spec.PreserveUnknownFields).To(BeFalse())
			Expect(p.schema()).To(like(want))
		},
			Entry(nil, "", "{type: object, x-kubernetes-preserve-unknown-fields: true}"),
			Entry(nil, "validation: {openAPIV3Schema: {properties: {spec: {properties: {birds: {items: {type: object}}}}}}}",
				`{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true,
properties: {birds: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}`),
			Entry(nil, "preserveUnknownFields: false, validation: {openAPIV3Schema: {type: object}}", "{type: object}"),
		)

		It("prefers the same CRD at v1", func() {
			p := promiseOf(former(""), testdata("metacontroller.yaml"))
			Expect(p.warnings).To(ConsistOf(HavePrefix("a.yaml: CustomResourceDefinition flocks.example.com: is left out, as the API is taken from b.yaml")))
			Expect(p.schema().Properties["spec"].Properties).To(HaveKey("birds"))
		})
	})

	It("passes over its folder's kustomization", func() {
		result := importer.Import([]importer.File{
			{Name: "manifest/kustomization.yaml", Content: []byte("resources: [flock.yaml]")}, {Name: "manifest/flock.yaml", Content: []byte(testdata("metacontroller.yaml"))},
		})
		Expect(result.Problems).To(BeEmpty())
		Expect(result.Warnings).To(ConsistOf(HavePrefix("manifest/kustomization.yaml: is left out")))
	})

	DescribeTable("is refused", func(from, to, problem string) {
		Expect(problems(edited(testdata("metacontroller.yaml"), from, to))).To(ConsistOf(ContainSubstring(problem)))
	},
		Entry("for a rolling update", "Recreate", "RollingRecreate", `flock-controller: spec.childResources[0].updateStrategy.method: Invalid value: "RollingRecreate"`),
		Entry("for a long timeout", "20s", "5m", "spec.hooks.sync.webhook.timeout: Invalid"),
		Entry("without a sync hook", "    sync:", "    customize:", "spec.hooks.sync.webhook.url: Required"),
		Entry("for choosing among parents", "ignoreStatusChanges: true", "labelSelector: {matchLabels: {a: b}}", "spec.parentResource.labelSelector: a Promise serves every"),
		Entry("without its CRD", "resource: flocks", "resource: herds", "spec.parentResource: the files hold no"),
		Entry("for a parent with no namespace", "Namespaced", "Cluster", "flocks.example.com: spec.scope: requests are namespaced; write Namespaced, and give each hook version: v2"),
		Entry("for a token under another key", "key: token", "key: secret", "spec.endpointConfigs[0].authorization.secretRef.key: a hook reads the key token"),
		Entry("for two Secrets", "      authorization:", "      clientTLS: {secretRef: {name: tls}}\n      authorization:", "clientTLS.secretRef: a hook has one Secret"),
		Entry("for a value of the wrong type", "Seconds: 30", "Seconds: often", "spec.resyncPeriodSeconds: must be a whole number, not string"),
		Entry("as a decorator", "CompositeController", "DecoratorController", "adds to objects of an existing kind"),
	)
})
