package definition_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func withStep(workflow, action, spec string) string {
	return promise + fmt.Sprintf("  workflows: {%s: {%s: [{apiVersion: platform.kratix.io/v1alpha1, kind: Pipeline, metadata: {name: a}, spec: {%s}}]}}", workflow, action, spec)
}

const hook = "webhook: {sync: {url: 'http://hook'}}"

var _ = DescribeTable("a step that the manager evaluates is refused",
	func(workflow, action, spec, cause string) {
		Expect(read(withStep(workflow, action, spec)).Invalid).To(MatchError(And(
			ContainSubstring(fmt.Sprintf("spec.workflows.%s.%s[0].spec", workflow, action)), ContainSubstring(cause))))
	},
	Entry("for a typo", "resource", "configure", "compose: {status: {a: '${request.metadata.naem}'}}", "compose.status.a"),
	Entry("for a hook with no address", "resource", "configure", "webhook: {sync: {}}", "webhook.sync.url"),
	Entry("beside another body", "resource", "configure", "compose: {}, "+hook, "compose"),
	Entry("beside a field of containers", "resource", "configure", "compose: {}, nodeSelector: {a: b}", "nodeSelector"),
	Entry("in a deletion", "resource", "delete", hook, "webhook.finalize"),
	Entry("as a Promise's hook", "promise", "configure", hook, "parent is a request"),
)
