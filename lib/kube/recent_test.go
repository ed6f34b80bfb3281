package kube_test

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/troth-platform/troth/lib/kube"
)

// scripted answers a creation with the version that reply gives, or with none loses the answer.
type scripted struct {
	client.Client
	reply func() string
	asked string
}

func (s *scripted) GroupVersionKindFor(object runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(object, kube.NewScheme())
}

func (s *scripted) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	if object.SetResourceVersion(s.reply()); object.GetResourceVersion() == "" {
		return errors.New("connection reset")
	}
	return nil
}

func (s *scripted) List(_ context.Context, _ client.ObjectList, options ...client.ListOption) error {
	s.asked = (&client.ListOptions{}).ApplyOptions(options).AsListOptions().ResourceVersion
	return nil
}

var _ = It("lists from the server's memory only as of a write that follows every creation", func(ctx SpecContext) {
	server := &scripted{}
	clients := kube.Clients{Client: server, Live: server, Marks: &kube.Marks{}}
	create := func(version string, meanwhile ...func()) {
		server.reply = func() string {
			for _, act := range meanwhile {
				act()
			}
			return version
		}
		_ = clients.Create(ctx, &corev1.Secret{})
	}
	asOf := func(list client.ObjectList) string {
		Expect(clients.ListRecent(ctx, list)).To(Succeed())
		return server.asked
	}
	secrets := &corev1.SecretList{}
	Expect(asOf(secrets)).To(BeEmpty())
	create("9", func() { create("10") })
	Expect(asOf(secrets)).To(Equal("10"))
	Expect(asOf(&corev1.PodList{})).To(BeEmpty())
	create("11", func() { create("") })
	Expect(asOf(secrets)).To(BeEmpty(), "the lost creation may be later than 11")
	create("13")
	Expect(asOf(secrets)).To(Equal("13"))
	create("16", func() { create(""); create("15") })
	Expect(asOf(secrets)).To(Equal("16"))
})
