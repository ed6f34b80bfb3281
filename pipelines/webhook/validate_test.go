package webhook_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines/webhook"
)

var _ = DescribeTable("a webhook is refused",
	func(text, path, cause string) {
		var spec api.Webhook
		Expect(yaml.UnmarshalStrict([]byte(text), &spec)).To(Succeed())
		Expect(webhook.Validate(&spec, field.NewPath("webhook"))).To(ConsistOf(And(
			HaveField("Field", "webhook."+path), MatchError(And(ContainSubstring(cause), Not(ContainSubstring("sesame")))))))
	},
	Entry("with no url", "{}", "sync.url", "Required"),
	Entry("with no scheme", "sync: {url: hook/sync}", "sync.url", "http://"),
	Entry("with a password in its url", "{sync: {url: 'http://h'}, finalize: {url: 'http://a:sesame@h'}}", "finalize.url", "secretRef"),
	Entry("with a long timeout", "sync: {url: 'http://h', timeout: 2m}", "sync.timeout", "at most 60s"),
	Entry("with an authority in base64", "sync: {url: 'https://h', caBundle: LS0t}", "sync.caBundle", "PEM"),
	Entry("with a kind for a resource", "{sync: {url: 'http://h'}, childResources: [{apiVersion: v1, resource: Pod}]}", "childResources[0].resource", "plural"),
	Entry("with one type twice", "{sync: {url: 'http://h'}, childResources: [{apiVersion: a/v1, resource: bs}, {apiVersion: a/v2, resource: bs}]}", "childResources[1].resource", "Duplicate"),
	Entry("with a rolling strategy", "{sync: {url: 'http://h'}, childResources: [{apiVersion: v1, resource: pods, updateStrategy: {method: RollingRecreate}}]}",
		"childResources[0].updateStrategy.method", "RollingRecreate is not supported; use Recreate"),
)
