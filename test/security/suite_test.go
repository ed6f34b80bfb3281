//go:build long

// Package security_test tries the boundaries of docs/security.md from the outside: each role acts
// with its own token, and each client that holds a credential meets a server that redirects it.
package security_test

import (
	"context"
	"net"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

func TestSecurity(t *testing.T) {
	prepareOrigins(t)
	rig.RunSuite(t, "security")
}

var (
	cluster       *rig.Rig
	uploadAddress string
	ctx           = context.Background()
	beForbidden   = MatchError(apierrors.IsForbidden, "is forbidden")
)

// The specs about credentials need no cluster, so it is started here and not for the suite.
var _ = Describe("on a platform,", Ordered, ContinueOnFailure, func() {
	BeforeAll(startPlatform)
	Describe("a requester", requesterSpecs)
	Describe("the writer of a DryRun, binding or health record", companionSpecs)
	Describe("a pipeline", pipelineSpecs)
	Describe("an agent", agentSpecs)
	Describe("whoever is trusted", trustedSpecs)
})

// startPlatform runs a manager with Jobs and admission, and with only the rights of an installation in a cluster.
func startPlatform() {
	cluster = rig.Start(ctx)
	Expect(cluster.Client.Delete(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: named("", "troth-manager-local")})).To(Succeed())
	webhooks := named("", admission.ConfigurationName)
	Expect(cluster.Client.Create(ctx, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: webhooks})).To(Succeed())
	Expect(cluster.Client.Create(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: webhooks})).To(Succeed())
	cluster.Configure("featureFlags: {dryRun: true}")

	free, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	uploadAddress = free.Addr().String()
	Expect(free.Close()).To(Succeed())
	options := cluster.ManagerOptions()
	options.Executor, options.RunnerImage, options.UploadAddress, options.LeaderElection = manager.JobExecutor, "troth.local/troth:dev", uploadAddress, true
	options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
	rig.StartManagerWith(cluster.ManagerConfig(), options)
	Eventually(admission.Probe).WithArguments(ctx, cluster.Client).Should(Succeed())
}

// stage is a scene with a second tenant, whose namespace is other.
type stage struct {
	*scene.Scene
	git   *storeserver.Git
	jobs  *rig.Jobs
	other string
}

func newStage() *stage {
	GinkgoHelper()
	s := &stage{}
	s.Scene, s.git = cluster.NewScene()
	s.jobs, s.other = rig.PlayJobs(s.Scene, uploadAddress), s.ID+"-other"
	s.Namespace(s.other)
	return s
}

func (s *stage) files() map[string]string { return rig.Texts(s.git.Files)() }

// things is a right on the scene's requests.
func (s *stage) things(verbs ...string) rbacv1.PolicyRule {
	return rule(s.ID+".example.com", "things", verbs...)
}

// requester may manage the scene's requests in its namespace.
func (s *stage) requester(more ...rbacv1.PolicyRule) client.Client {
	GinkgoHelper()
	return s.user("requester", s.ID, append(more, s.things("get", "list", "create", "patch", "delete"))...)
}

// user is an account of the scene, with rules in a namespace or, if that is empty, everywhere. Another call adds to its rights.
func (s *stage) user(name, namespace string, rules ...rbacv1.PolicyRule) client.Client {
	GinkgoHelper()
	account := &corev1.ServiceAccount{ObjectMeta: named(s.ID, name)}
	Expect(client.IgnoreAlreadyExists(s.Client.Create(ctx, account))).To(Succeed())
	first := rules[0]
	grant, role := kube.Grant{Account: client.ObjectKeyFromObject(account), Rules: rules}, strings.Join([]string{s.ID, name, namespace, first.Verbs[0]}, ":")
	objects := grant.Elsewhere(namespace, role, role)
	if namespace == "" {
		objects = grant.ClusterWide(role, role)
	}
	for _, object := range objects {
		s.Create(object)
	}
	user := as(s.ID, name)
	Eventually(may).WithArguments(user, first.Verbs[0], first.Resources[0]+"."+first.APIGroups[0], namespace).Should(BeTrue())
	return user
}

// theirs creates a request in the other tenant's namespace.
func (s *stage) theirs(name, spec string) client.Object {
	GinkgoHelper()
	request := s.NewRequest(name, spec)
	request.SetNamespace(s.other)
	s.Create(request)
	return request
}

// createAs creates an object as user, once its kind is served, and removes it when the spec ends.
func (s *stage) createAs(user client.Client, object client.Object) {
	GinkgoHelper()
	Eventually(user.Create).WithArguments(ctx, object).Should(Succeed())
	DeferCleanup(s.Remove, object)
}

// as holds a service account's token, and no other credential.
func as(namespace, account string) client.Client {
	GinkgoHelper()
	user, err := client.New(scene.As(cluster.Client, cluster.Config, namespace, account), client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return user
}

// may asks, as user, about a resource that is written resource[/subresource][.group][#name].
func may(user client.Client, verb, resource, namespace string) (bool, error) {
	asked := &authorizationv1.ResourceAttributes{Verb: verb, Namespace: namespace}
	resource, asked.Name, _ = strings.Cut(resource, "#")
	resource, asked.Group, _ = strings.Cut(resource, ".")
	asked.Resource, asked.Subresource, _ = strings.Cut(resource, "/")
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}
	err := user.Create(ctx, review)
	return review.Status.Allowed, err
}

// expectShutOut fails if user may read or write any of resources in a namespace.
func expectShutOut(user client.Client, namespace string, resources ...string) {
	GinkgoHelper()
	for _, resource := range resources {
		for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
			Expect(may(user, verb, resource, namespace)).To(BeFalse(), "%s %s in %q", verb, resource, namespace)
		}
	}
}

// outputKinds are those through which files reach a worker.
var outputKinds = []string{"works.platform.kratix.io", "workplacements.platform.kratix.io", "chunks.platform.troth.dev"}

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func merge(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, scene.Raw(patch).Raw)
}

// echo is a composition whose one ConfigMap holds the request's spec.text.
func echo() *api.Pipeline {
	return scene.PipelineOf("render", `
compose:
  resources:
    - id: echo
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${request.metadata.name}"}, data: {text: "${string(request.spec.text)}"}}`)
}
