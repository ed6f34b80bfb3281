package conversion

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

func TestConversion(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Conversion")
}

// serving stores the first of its versions.
func serving(versions ...string) *crd {
	api := &crd{ObjectMeta: metav1.ObjectMeta{Name: "things.example.com"}}
	for i, name := range versions {
		api.Spec.Versions = append(api.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: name, Served: true, Storage: i == 0})
	}
	return stored(api, versions[0])
}

func stored(api *crd, versions ...string) *crd {
	api.Status.StoredVersions = versions
	return api
}

func annotated(api *crd, key, value string) *crd {
	metav1.SetMetaDataAnnotation(&api.ObjectMeta, key, value)
	return api
}

func declaring(api *crd) *crd { return annotated(api, rules.Annotation, "[]") }

func withOwnWebhook(api *crd) *crd {
	api.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
	return api
}

var _ = DescribeTable("Changing an API",
	func(live, wanted *crd, verdict OmegaMatcher) { Expect(CheckChange(live, wanted)).To(verdict) },
	Entry("may add a storage version", serving("v1"), declaring(serving("v2", "v1")), Succeed()),
	Entry("may drop a version that is not stored", declaring(serving("v2", "v1")), serving("v2"), Succeed()),
	Entry("may not drop one that is", stored(serving("v2", "v1"), "v1", "v2"), serving("v2"), MatchError(ContainSubstring("must keep v1"))),
	Entry("may not drop the conversions during a migration", stored(declaring(serving("v2", "v1")), "v1", "v2"), serving("v2", "v1"), MatchError(ContainSubstring("spec.conversions is needed"))),
	Entry("may not drop them to start one", declaring(serving("v1", "v2")), serving("v2", "v1"), MatchError(ContainSubstring("spec.conversions is needed"))),
	Entry("may hand them to a webhook", stored(declaring(serving("v2", "v1")), "v1", "v2"), withOwnWebhook(serving("v2", "v1")), Succeed()),
)

var _ = DescribeTable("The standing of a migration",
	func(api *crd, wanted loop.Verdict) { Expect(Standing(api)).To(Equal(wanted)) },
	Entry("is nothing with one version", serving("v1"), loop.Verdict{}),
	Entry("is done", serving("v2", "v1"), loop.True("Migrated", "Every request is stored at v2")),
	Entry("is under way", stored(serving("v2", "v1"), "v1", "v2"), loop.Unknown("Migrating", "Moving the stored requests from v1 to v2")),
	Entry("is held up", annotated(stored(serving("v2", "v1"), "v1", "v2"), obstacleAnnotation, "why"), loop.False("MigrationBlocked", "why")),
)

var _ = Describe("Connecting a CRD", func() {
	It("needs an address only for declared conversions", func() {
		theirs := withOwnWebhook(serving("v2", "v1"))
		Expect((&Endpoint{}).Connect(theirs)).To(Succeed())
		Expect(theirs).To(Equal(withOwnWebhook(serving("v2", "v1"))))
		Expect((&Endpoint{}).Connect(declaring(serving("v2", "v1")))).To(MatchError(errNotServed))
	})

	It("gives another path exactly when results may change", func() {
		endpoint := &Endpoint{}
		endpoint.Set(apiextensionsv1.WebhookClientConfig{URL: new("https://127.0.0.1:9444")})
		url := func(api *crd) string {
			Expect(endpoint.Connect(api)).To(Succeed())
			return *api.Spec.Conversion.Webhook.ClientConfig.URL
		}
		first := url(declaring(serving("v2", "v1")))
		Expect(first).To(HavePrefix("https://127.0.0.1:9444/convert/things.example.com/"))
		Expect(url(stored(declaring(serving("v2", "v1")), "v1", "v2"))).To(Equal(first))
		Expect(url(declaring(serving("v1", "v2")))).NotTo(Equal(first))
		Expect(url(annotated(serving("v2", "v1"), rules.Annotation, "[{}]"))).NotTo(Equal(first))
	})
})
