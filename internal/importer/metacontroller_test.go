package importer_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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

	DescribeTable("is refused", func(from, to, problem string) {
		Expect(problems(edited(testdata("metacontroller.yaml"), from, to))).To(ConsistOf(ContainSubstring(problem)))
	},
		Entry("for a rolling update", "Recreate", "RollingRecreate", `flock-controller: spec.childResources[0].updateStrategy.method: Invalid value: "RollingRecreate"`),
		Entry("for a long timeout", "20s", "5m", "spec.hooks.sync.webhook.timeout: Invalid"),
		Entry("without a sync hook", "    sync:", "    customize:", "spec.hooks.sync.webhook.url: Required"),
		Entry("for choosing among parents", "ignoreStatusChanges: true", "labelSelector: {matchLabels: {a: b}}", "spec.parentResource.labelSelector: a Promise serves every"),
		Entry("without its CRD", "resource: flocks", "resource: herds", "spec.parentResource: the files hold no"),
		Entry("for a parent with no namespace", "Namespaced", "Cluster", "flocks.example.com: spec.scope: requests are namespaced"),
		Entry("for a scale subresource", "status: {}", "scale: {specReplicasPath: .spec.birds}", "spec.versions[0].subresources.scale"),
		Entry("for a token under another key", "key: token", "key: secret", "spec.endpointConfigs[0].authorization.secretRef.key: a hook reads the key token"),
		Entry("for two Secrets", "      authorization:", "      clientTLS: {secretRef: {name: tls}}\n      authorization:", "clientTLS.secretRef: a hook has one Secret"),
		Entry("for a value of the wrong type", "Seconds: 30", "Seconds: often", "spec.resyncPeriodSeconds: must be a whole number, not string"),
		Entry("as a decorator", "CompositeController", "DecoratorController", "adds to objects of an existing kind"),
	)
})
