//go:build long

package extras_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

// site serves one Promise.
type site struct {
	url     string
	file    atomic.Value
	fetches atomic.Int32
}

func startSite(authorization string) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.fetches.Add(1)
		if request.Header.Get("Authorization") != authorization {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, s.file.Load().(string))
	}))
	DeferCleanup(server.Close)
	s.url = server.URL + "/promise.yaml"
	return s
}

func (s *site) publish(name, version string) {
	s.file.Store(fmt.Sprintf(`{apiVersion: platform.kratix.io/v1alpha1, kind: Promise, spec: {},
  metadata: {name: %s, labels: {kratix.io/promise-version: %q}, annotations: {from: site}}}`, name, version))
}

func (s *site) release(name, version string) *api.PromiseRelease {
	return &api.PromiseRelease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.PromiseReleaseSpec{Version: version, SourceRef: api.SourceReference{Type: "http", URL: s.url}}}
}

func promiseNamed(name string) *api.Promise {
	return &api.Promise{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func stored(promise *api.Promise) func() (*api.Promise, error) {
	return func() (*api.Promise, error) {
		var now api.Promise
		if err := cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(promise), &now); err != nil {
			return nil, err
		}
		return &now, nil
	}
}

var _ = Describe("a release", func() {
	var s *scene.Scene
	BeforeEach(func() {
		cluster.StartManager()
		s = scene.New(cluster.Client)
	})

	It("installs from an open URL and a private one, and takes its Promise along", scene.Scenario(46), func() {
		open, private := startSite(""), startSite("Bearer hunter2")
		open.publish(s.ID+"-open", "v1")
		private.publish(s.ID+"-private", "v2")
		first, second := open.release(s.ID+"-a", ""), private.release(s.ID+"-b", "v2")
		second.Spec.SourceRef.SecretRef = &corev1.SecretReference{Namespace: s.ID, Name: s.ID}
		secret := s.Secret(map[string][]byte{"authorizationHeader": []byte("Bearer hunter1")})
		s.Create(secret)
		s.Create(first)
		s.Create(second)

		s.AwaitCause(second, "FailedToFetchPromise", "401")
		Expect(second.Status.Status).To(Equal("Error installing"))
		Expect(s.Condition(second, meta.ReconcilingCondition)()).To(And(HavePrefix("True"), Not(ContainSubstring("hunter"))))
		s.Patch(secret, `{"stringData": {"authorizationHeader": "Bearer hunter2"}}`)
		s.AwaitReady(first, second)
		for release, name := range map[*api.PromiseRelease]string{first: s.ID + "-open", second: s.ID + "-private"} {
			Expect(s.Condition(release, "Installed")()).To(HavePrefix("True / InstalledSuccessfully"))
			Expect(s.Condition(release, meta.ReconcilingCondition)()).To(Equal("absent"))
			Expect(release.Status.Status).To(Equal("Installed"))
			Expect(stored(promiseNamed(name))()).To(And(
				HaveField("Labels", HaveKeyWithValue(api.ReleaseNameLabel, release.Name)),
				HaveField("OwnerReferences", ConsistOf(HaveField("UID", release.UID))),
				HaveField("Status.PromiseSummary.Status", api.PromiseAvailable),
			))
		}
		Expect(first.Spec.Version).To(Equal("v1"))
		Expect(open.fetches.Load()).To(BeEquivalentTo(1))

		promise := promiseNamed(s.ID + "-open")
		s.Patch(promise, `{"metadata": {"labels": {"kratix.io/paused": "true"}}}`)
		s.Delete(first)
		Eventually(s.Ready(first)).Should(And(ContainSubstring("Waiting for Promise "+promise.Name), ContainSubstring("Paused")))
		s.Patch(promise, `{"metadata": {"labels": {"kratix.io/paused": null}}}`)
		s.AwaitGone(first)
		Expect(stored(promise)()).Error().To(MatchError(ContainSubstring("not found")))
		Expect(s.Ready(second)()).To(HavePrefix("True"))
	})

	It("takes a Promise over, and fetches again only for another version or a missing Promise", func() {
		source, promise := startSite(""), promiseNamed(s.ID)
		promise.Labels, promise.Annotations = map[string]string{"team": "a"}, map[string]string{"from": "hand", "note": "kept"}
		promise.Spec.RequiredPromises = []api.RequiredPromise{{Name: "dropped"}}
		s.Create(promise)
		source.publish(s.ID, "v1")
		release := source.release(s.ID, "v1")
		s.Create(release)
		s.AwaitReady(release)
		Expect(stored(promise)()).To(And(
			HaveField("Spec.RequiredPromises", BeEmpty()), HaveField("Labels", HaveKeyWithValue("team", "a")),
			HaveField("Annotations", And(HaveKeyWithValue("from", "site"), HaveKeyWithValue("note", "kept"), HaveKey(api.IdentityAnnotation), HaveLen(3))),
		))

		By("leaving a local edit, and following what comes of it")
		s.Patch(promise, `{"spec": {"dependencies": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}]}}`)
		s.AwaitCause(release, "NoDestination", "Promise "+s.ID)
		Expect(source.fetches.Load()).To(BeEquivalentTo(1))

		By("waiting for a version to be published")
		s.Patch(release, `{"spec": {"version": "v2"}}`)
		s.AwaitCause(release, "VersionNotMatching", `"v1"`)
		Expect(s.Condition(release, meta.StalledCondition)()).To(HavePrefix("True"))
		source.publish(s.ID, "v2")
		s.AwaitReady(release)
		Expect(s.Condition(release, meta.StalledCondition)()).To(Equal("absent"))

		By("refusing a second release of it")
		rival := source.release(s.ID+"-rival", "v2")
		s.Create(rival)
		s.AwaitCause(rival, "FailedToCreateOrUpdatePromise", "belongs to PromiseRelease "+release.Name)
		s.Remove(rival)
		Expect(stored(promise)()).To(HaveField("DeletionTimestamp", BeNil()))

		By("installing it again")
		s.Delete(promise)
		Eventually(stored(promise)).Should(And(HaveField("UID", Not(Equal(promise.UID))), HaveField("Status.PromiseSummary.Version", "v2")))
	})

	It("that Kratix installed is not fetched again, and can be deleted", func() {
		source, promise := startSite(""), promiseNamed(s.ID)
		promise.Labels = map[string]string{api.ReleaseNameLabel: s.ID, api.PromiseVersionLabel: "v1"}
		s.Create(promise)
		release := source.release(s.ID, "v1")
		release.Finalizers = []string{"kratix.io/promise-cleanup"}
		s.Create(release)
		s.AwaitReady(release)
		s.Remove(release)
		Expect(stored(promise)()).Error().To(MatchError(ContainSubstring("not found")))
		Expect(source.fetches.Load()).To(BeZero())
	})
})
