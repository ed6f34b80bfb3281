package images_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/troth-platform/troth/pipelines/container/local/images"
)

var _ = Describe("pulling", func() {
	var server *httptest.Server
	var repository string
	var requests atomic.Int32
	push := func(imageName, layer string) {
		Expect(remote.Write(must(name.ParseReference(imageName)), imageOf(layer))).To(Succeed())
	}
	BeforeEach(func() {
		served := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
		server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			served.ServeHTTP(w, r)
		}))
		DeferCleanup(server.Close)
		repository = strings.TrimPrefix(server.URL, "http://") + "/app"
	})

	DescribeTable("follows the policy when the registry has a newer image",
		func(tag, policy string, loaded bool, want string) {
			imageName := repository + tag
			if loaded {
				load(imageName, imageOf("version=old"))
			} else {
				push(imageName, "version=old")
				Expect(version(images.Request{Name: imageName})).To(Equal("old"))
			}
			push(imageName, "version=new")
			Expect(version(images.Request{Name: imageName, Policy: corev1.PullPolicy(policy)})).To(Equal(want))
		},
		Entry(nil, ":1", "", false, "old"),
		Entry(nil, ":1", "Always", false, "new"),
		Entry(nil, "", "", false, "new"),
		Entry(nil, ":latest", "IfNotPresent", false, "old"),
		Entry(nil, ":latest", "Never", false, "old"),
		Entry(nil, ":latest", "", true, "old"),
		Entry(nil, ":latest", "Always", true, "new"),
	)

	It("pulls by digest", func() {
		push(repository, "version=1")
		Expect(version(images.Request{Name: repository + "@" + must(imageOf("version=1").Digest()).String()})).To(Equal("1"))
	})

	It("pulls nothing under Never", func() {
		push(repository, "version=1")
		Expect(store.Get(ctx, images.Request{Name: repository, Policy: corev1.PullNever})).Error().To(MatchError(ContainSubstring("is Never")))
	})

	It("pauses after a failure, and sees a loaded image at once", func() {
		request := images.Request{Name: repository, Policy: corev1.PullAlways}
		Expect(store.Get(ctx, request)).Error().To(MatchError(And(ContainSubstring("404 Not Found"), ContainSubstring("troth image load"))))
		asked := requests.Load()
		load(repository, imageOf("version=loaded"))
		Expect(version(request)).To(Equal("loaded"))
		Expect(requests.Load()).To(Equal(asked))
	})

	It("words an unreachable registry the same each time", func() {
		server.Close()
		_, first := store.Get(ctx, images.Request{Name: repository})
		Expect(first).To(MatchError(ContainSubstring("cannot be reached")))
		Expect(must(images.Open(dir)).Get(ctx, images.Request{Name: repository})).Error().To(MatchError(first.Error()))
	})
})
