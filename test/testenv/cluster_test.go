package testenv_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/testenv"
)

func TestTestenv(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "testenv")
}

var _ = It("serves Troth's kinds, and holds a service account's token to RBAC", func(ctx SpecContext) {
	cluster := testenv.StartCluster()
	Expect(cluster.Client.List(ctx, &api.PromiseList{})).To(Succeed())

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "nobody"}}
	Expect(cluster.Client.Create(ctx, account)).To(Succeed())
	token := &authenticationv1.TokenRequest{}
	Expect(cluster.Client.SubResource("token").Create(ctx, account, token)).To(Succeed())

	admin, err := kube.LoadConfig(cluster.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	config := rest.AnonymousClientConfig(admin)
	config.BearerToken = token.Status.Token
	limited, err := client.New(config, client.Options{Scheme: kube.NewScheme()})
	Expect(err).NotTo(HaveOccurred())
	Expect(limited.List(ctx, &api.PromiseList{})).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
})
