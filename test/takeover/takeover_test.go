//go:build long

package takeover_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/version"
	"github.com/troth-platform/troth/test/scene"
)

var errCut = errors.New("the connection was cut")

// unreliable is a connection that breaks after each write of the takeover, before the answer arrives.
type unreliable struct {
	http.RoundTripper
	// writes are those that reached the server, once each.
	writes *[]string
}

func (u unreliable) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := u.RoundTripper.RoundTrip(request)
	write := request.Method + " " + path.Base(path.Dir(request.URL.Path)) + "/" + path.Base(request.URL.Path)
	if err != nil || request.Method == http.MethodGet || isDryRun(request) || slices.Contains(*u.writes, write) {
		return response, err
	}
	*u.writes = append(*u.writes, write)
	return nil, errors.Join(errCut, response.Body.Close())
}

// isDryRun looks into the body of a deletion, which holds its options.
func isDryRun(request *http.Request) bool {
	GinkgoHelper()
	if request.Method != http.MethodDelete {
		return request.URL.Query().Has("dryRun")
	}
	body, err := request.GetBody()
	Expect(err).NotTo(HaveOccurred())
	options, err := io.ReadAll(body)
	Expect(err).NotTo(HaveOccurred())
	return strings.Contains(string(options), metav1.DryRunAll)
}

// impatient is a user who presses Ctrl-C on being told to wait for pods.
type impatient context.CancelFunc

func (interrupt impatient) Write(line []byte) (int, error) {
	if text := string(line); strings.HasPrefix(text, "Waiting for Kratix") || strings.HasPrefix(text, "Waiting for the manager") {
		interrupt()
	}
	return len(line), nil
}

func takingOver(ctx SpecContext) {
	var writes []string
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return unreliable{next, &writes} })
	goOn := func() (err error) {
		for err = errCut; errors.Is(err, errCut); {
			running, interrupt := context.WithTimeout(ctx, scene.Patience)
			err = install.Apply(running, config, install.Options{TakeOver: true, Progress: impatient(interrupt)})
			interrupt()
		}
		return err
	}
	inSystem := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: name}
	}
	get := func(object client.Object) client.Object {
		GinkgoHelper()
		Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		return object
	}

	By("removing the webhooks, and then stopping the manager")
	Expect(goOn()).To(MatchError(And(ContainSubstring("Kratix's pod"), ContainSubstring("run the same command again"))))
	stopping := []string{
		"DELETE mutatingwebhookconfigurations/kratix-platform-mutating-webhook-configuration",
		"PUT validatingwebhookconfigurations/kratix-platform-validating-webhook-configuration",
		"DELETE services/kratix-platform-webhook-service",
		"PUT deployments/" + api.ManagerName,
	}
	Expect(writes).To(Equal(stopping))
	Expect(get(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "kratix-platform-validating-webhook-configuration"}})).
		To(HaveField("Webhooks", ConsistOf(HaveField("Name", "bystander.example.com"))))

	By("doing nothing more until its pod has gone and its Job has ended")
	theirs := &appsv1.Deployment{ObjectMeta: inSystem(api.ManagerName)}
	Expect(get(theirs)).To(HaveField("Spec.Replicas", HaveValue(BeZero())))
	theirs.Status.ObservedGeneration = theirs.Generation
	Expect(cluster.Client.Status().Update(ctx, theirs)).To(Succeed())
	s.Remove(&corev1.Pod{ObjectMeta: inSystem(api.ManagerName + "-abc-1")})
	Expect(goOn()).To(MatchError(ContainSubstring("1 left, such as Job default/kratix-queue-orders-broker-00000")))
	Expect(writes).To(Equal(stopping))
	job := get(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kratix-queue-orders-broker-00000"}})
	ended := named("Job default/kratix-queue-orders-broker-1bc42")
	ended.SetName(job.GetName())
	ended.SetUID(job.GetUID())
	ended.SetResourceVersion(job.GetResourceVersion())
	Expect(cluster.Client.Status().Update(ctx, ended)).To(Succeed())

	By("replacing the CRDs and the Deployment")
	Expect(goOn()).To(MatchError(ContainSubstring("gave up waiting for the manager to start")))
	Expect(writes).NotTo(ContainElement(HavePrefix("DELETE customresourcedefinitions")))
	ours := &appsv1.Deployment{ObjectMeta: inSystem(api.ManagerName)}
	Expect(get(ours)).To(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", install.DefaultImage))))
	Expect(ours.Spec.Selector.MatchLabels).To(Equal(map[string]string{"control-plane": "controller-manager"}))
	Expect(ours.Spec.Template.Spec.Volumes).NotTo(ContainElement(HaveField("Name", "cert")))
	Expect(get(&corev1.ServiceAccount{ObjectMeta: inSystem(api.ManagerName)}).GetAnnotations()).To(Equal(map[string]string{"example.com/cloud-role": "writer"}))
	promises := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "promises.platform.kratix.io"}}
	Expect(get(promises).GetAnnotations()).To(And(HaveKey("example.com/owner"), Not(HaveKey(HavePrefix("cert-manager")))))
	Expect(promises.Labels).To(Equal(map[string]string{"app.kubernetes.io/part-of": "troth", version.Label: version.Number}))
	Expect(promises.Spec.Conversion).To(Equal(&apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}))

	By("keeping every object with all its fields")
	now := listAll(ctx, recorded)
	for _, before := range recorded {
		after := now[nameOf(before)]
		Expect(after).NotTo(BeNil(), nameOf(before))
		Expect(after.GetUID()).To(Equal(before.GetUID()))
		if before.GroupVersionKind().Group == api.GroupVersion.Group {
			Expect(lost(nameOf(before), before.Object, after.Object)).To(BeEmpty())
		}
	}
	Expect(report(ctx, cluster.Config, install.Options{DryRun: true})).To(Equal("Changes:\n  - None\n\n"))

	// The suite's manager runs outside the cluster, where no Service reaches it.
	Expect(cluster.Client.DeleteAllOf(ctx, &admissionv1.ValidatingWebhookConfiguration{}, client.MatchingLabels(promises.Labels))).To(Succeed())
	Expect(cluster.Client.DeleteAllOf(ctx, &admissionv1.MutatingWebhookConfiguration{}, client.MatchingLabels(promises.Labels))).To(Succeed())
}

// lost names the values of before that after lacks. A new schema may add defaults.
func lost(at string, before, after any) (paths []string) {
	switch before := before.(type) {
	case map[string]any:
		fields, _ := after.(map[string]any)
		for key, value := range before {
			paths = append(paths, lost(at+"."+key, value, fields[key])...)
		}
	case []any:
		items, _ := after.([]any)
		if len(items) != len(before) {
			return []string{at}
		}
		for i := range before {
			paths = append(paths, lost(at, before[i], items[i])...)
		}
	default:
		if before != after {
			return []string{at}
		}
	}
	return paths
}
