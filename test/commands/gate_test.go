package commands_test

import (
	"io"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/render/kinds"
	"github.com/troth-platform/troth/internal/render/platform"
	"github.com/troth-platform/troth/pipelines"
)

// errorOf drops the blank object that a typed client returns beside an error.
func errorOf(_ any, err error) error { return err }

var _ = Describe("the platform's API, as a rendered pipeline sees it", func() {
	var own *unstructured.Unstructured
	object := func(text string) *unstructured.Unstructured {
		read := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(text), read)).To(Succeed())
		return read
	}
	// asPod opens a gate for a pipeline with these rights, and gives its pod's connection.
	asPod := func(ctx SpecContext, backend platform.Backend, rights string) *rest.Config {
		run := &pipelines.Run{
			Ref:      pipelines.Ref{Owner: pipelines.Owner{Promise: "thing", Namespace: "shop", Name: "one"}, Namespace: "shop"},
			Pipeline: &api.Pipeline{Metadata: metav1.ObjectMeta{Name: "make"}}, Object: own.DeepCopy(), Plural: "things",
		}
		Expect(yaml.UnmarshalStrict([]byte(rights), &run.Pipeline.Spec.RBAC)).To(Succeed())
		gate, err := platform.Open(backend, run, own)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(gate.Close)
		issued, err := kubernetes.NewForConfigOrDie(gate.Config).CoreV1().ServiceAccounts("shop").CreateToken(ctx, "make", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		Expect(err).NotTo(HaveOccurred())
		config := rest.CopyConfig(gate.Config)
		config.BearerToken, config.QPS = issued.Status.Token, -1
		return config
	}
	memory := func() platform.Backend {
		return platform.NewMemory(kinds.Catalogue{}, []*unstructured.Unstructured{
			own,
			object("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {team: x}}}"),
			object("{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}"),
			object("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other, labels: {team: x}}}"),
		}, "shop")
	}
	const everything = `permissions: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"], resourceNamespace: "*"}]`
	BeforeEach(func() {
		own = object("{apiVersion: example.com/v1, kind: Thing, metadata: {name: one, namespace: shop}, spec: {size: small}, status: {kept: true}}")
	})

	It("keeps what it writes to its own status, through discovery", func(ctx SpecContext) {
		cluster, err := client.New(asPod(ctx, memory(), "{}"), client.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Status().Patch(ctx, own.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"status": {"ticket": 9}, "spec": {"size": "large"}}`)))).To(Succeed())
		Expect(own.Object).To(And(HaveKeyWithValue("status", map[string]any{"kept": true, "ticket": int64(9)}), HaveKeyWithValue("spec", map[string]any{"size": "small"})))
	})

	It("lists what was given, and holds what it writes", func(ctx SpecContext) {
		core := kubernetes.NewForConfigOrDie(asPod(ctx, memory(), everything)).CoreV1()
		Expect(core.ConfigMaps("shop").List(ctx, metav1.ListOptions{LabelSelector: "team=x"})).To(HaveField("Items", HaveLen(1)))
		Expect(core.ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=a"})).To(HaveField("Items", HaveLen(2)))

		secrets, secret := core.Secrets("shop"), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "made"}, StringData: map[string]string{"a": "1"}}
		Expect(secrets.Create(ctx, secret, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		Expect(errorOf(secrets.Create(ctx, secret, metav1.CreateOptions{}))).To(MatchError(apierrors.IsAlreadyExists, "exists"))
		Expect(secrets.Patch(ctx, "made", types.StrategicMergePatchType, []byte(`{"stringData": {"b": "2"}}`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		Expect(secrets.Get(ctx, "made", metav1.GetOptions{})).To(HaveField("Data", map[string][]byte{"a": []byte("1"), "b": []byte("2")}))
		Expect(secrets.Delete(ctx, "made", metav1.DeleteOptions{})).To(Succeed())
		Expect(errorOf(secrets.Get(ctx, "made", metav1.GetOptions{}))).To(MatchError(apierrors.IsNotFound, "has gone"))
		Expect(errorOf(secrets.Watch(ctx, metav1.ListOptions{}))).To(MatchError(ContainSubstring("run this pipeline in a sandbox")))
	})

	DescribeTable("has the pipeline's rights", func(ctx SpecContext, rights, namespace string, allowed bool) {
		_, err := kubernetes.NewForConfigOrDie(asPod(ctx, memory(), rights)).CoreV1().ConfigMaps(namespace).Get(ctx, "a", metav1.GetOptions{})
		if allowed {
			Expect(err).NotTo(HaveOccurred())
		} else {
			Expect(err).To(MatchError(ContainSubstring("rbac.permissions")))
		}
	},
		Entry("none", "{}", "shop", false),
		Entry("in its namespace", `permissions: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]`, "shop", true),
		Entry("and not in another", `permissions: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]`, "other", false),
		Entry("in one that it names", `permissions: [{apiGroups: [""], resources: [configmaps], verbs: [get], resourceNamespace: other}]`, "other", true),
		Entry("for another verb", `permissions: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]`, "shop", false),
		Entry("for another name", `permissions: [{apiGroups: [""], resources: [configmaps], verbs: [get], resourceNames: [b]}]`, "shop", false),
		Entry("of an account of its own", "serviceAccount: admin", "other", true),
	)

	DescribeTable("has the rights that a cluster gives its account", func(ctx SpecContext, code int, review string, want OmegaMatcher) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			answer := "{}"
			if r.Method == http.MethodPost {
				w.WriteHeader(code)
				answer = review
			}
			_, _ = io.WriteString(w, answer)
		}))
		DeferCleanup(server.Close)
		config, mapper := &rest.Config{Host: server.URL}, meta.NewDefaultRESTMapper(nil)
		mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"), meta.RESTScopeRoot)
		cluster, err := client.New(config, client.Options{Mapper: mapper})
		Expect(err).NotTo(HaveOccurred())
		live, err := platform.NewLive(config, cluster)
		Expect(err).NotTo(HaveOccurred())
		Expect(errorOf(kubernetes.NewForConfigOrDie(asPod(ctx, live, "serviceAccount: admin")).CoreV1().ConfigMaps("shop").Get(ctx, "a", metav1.GetOptions{}))).To(want)
	},
		Entry("if it has them", http.StatusCreated, `{"status": {"allowed": true}}`, Succeed()),
		Entry("and no others", http.StatusCreated, `{"status": {"allowed": false}}`, MatchError(ContainSubstring("rbac.permissions"))),
		Entry("or says that the user may not ask", http.StatusForbidden, "{}", MatchError(ContainSubstring("shop/admin may get it: you may not create SubjectAccessReviews"))),
	)

	It("wants a token", func(ctx SpecContext) {
		config := asPod(ctx, memory(), everything)
		config.BearerToken = ""
		Expect(errorOf(kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("shop").List(ctx, metav1.ListOptions{}))).To(MatchError(apierrors.IsUnauthorized, "is unknown"))
	})

	It("passes calls on to a cluster as the user, and writes as dry runs", func(ctx SpecContext) {
		passed := make(chan string, 10)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			passed <- r.Method + " " + r.URL.RequestURI() + " " + r.Header.Get("Authorization") + r.Header.Get("Impersonate-User") + " " + string(body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "{}")
		}))
		DeferCleanup(server.Close)
		live, err := platform.NewLive(&rest.Config{Host: server.URL, BearerToken: "mine"}, nil)
		Expect(err).NotTo(HaveOccurred())
		config := asPod(ctx, live, everything)
		config.Impersonate.UserName = "another"
		core := kubernetes.NewForConfigOrDie(config).CoreV1()

		Expect(core.ConfigMaps("shop").Get(ctx, "a", metav1.GetOptions{})).Error().NotTo(HaveOccurred())
		Expect(passed).To(Receive(Equal("GET /api/v1/namespaces/shop/configmaps/a Bearer mine ")))
		Expect(core.ConfigMaps("shop").Patch(ctx, "a", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		Expect(passed).To(Receive(Equal("PATCH /api/v1/namespaces/shop/configmaps/a?dryRun=All Bearer mine {}")))
		Expect(core.ConfigMaps("shop").Delete(ctx, "a", metav1.DeleteOptions{})).To(Succeed())
		Expect(passed).To(Receive(Equal("DELETE /api/v1/namespaces/shop/configmaps/a?dryRun=All Bearer mine ")))
		Expect(core.RESTClient().Post().AbsPath("/api/v1/namespaces/shop/pods/p/exec").Do(ctx).Error()).To(MatchError(apierrors.IsMethodNotSupported, "has no dry run"))
		Expect(passed).NotTo(Receive())
	})
})
