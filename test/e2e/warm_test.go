//go:build e2e

package e2e_test

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/warm"
	"github.com/troth-platform/troth/test/conformance"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/shellimage"
	"github.com/troth-platform/troth/test/storeserver"
)

func warmPipeline(script string) *api.Pipeline {
	pipeline := scene.Pipeline("render", script)
	pipeline.Spec.Execution.Mode = api.ExecutionWarm
	return pipeline
}

func giveNodes(ctx SpecContext, tag string, image v1.Image) {
	GinkgoHelper()
	archive := filepath.Join(GinkgoT().TempDir(), "image.tar")
	ref, err := name.ParseReference(tag)
	Expect(err).NotTo(HaveOccurred())
	Expect(tarball.WriteToFile(archive, ref, image)).To(Succeed())
	load := strings.Fields(cmp.Or(os.Getenv("TROTH_E2E_LOAD"), "ctr -n k8s.io images import"))
	output, err := exec.CommandContext(ctx, load[0], append(load[1:], archive)...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
}

var _ = Describe("a warm pipeline", Label("warm"), func() {
	var s *scene.Scene
	var git *storeserver.Git
	BeforeEach(func() {
		s, git = scene.New(cluster), storeserver.StartGit(reachable)
		s.UseGit(git)
		s.Destination("dev")
	})
	pods := func(ctx SpecContext) ([]corev1.Pod, error) {
		var list corev1.PodList
		err := cluster.List(ctx, &list, client.InNamespace(s.ID), client.HasLabels{api.PoolLabel})
		return list.Items, err
	}
	written := func(request client.Object, file string) string {
		GinkgoHelper()
		s.AwaitReady(request)
		return strings.TrimSpace(string(git.Files()[s.Folder("dev", request.GetName(), "render")+file]))
	}
	logOf := func(request client.Object) func(SpecContext) (string, error) {
		return func(ctx SpecContext) (string, error) {
			var text strings.Builder
			ref := pipelines.Ref{ID: s.Status(request).Troth.Workflow.Run, Namespace: s.ID, Owner: pipelines.Owner{Promise: s.ID, Namespace: s.ID, Name: request.GetName()}}
			_, err := warm.Logs(ctx, coreclient.NewForConfigOrDie(config), ref, &text)
			return text.String(), err
		}
	}

	It("runs request after request in one pod, each afresh, then leaves only its logs, and those go with the Promise", func(ctx SpecContext) {
		const places = "/kratix/metadata /work /tmp /dev/shm"
		pipeline := warmPipeline(`echo "hello from $KRATIX_OBJECT_NAME"
			for dir in ` + places + ` /root-made; do ls -A $dir 2>/dev/null || true; done >found
			grep -l '^sleep' /proc/[0-9]*/comm >>found || true; ls /var/run/secrets/troth.dev >>found 2>/dev/null || true
			for dir in ` + places + ` ""; do mkdir -p $dir/root-made/theirs; chmod 777 $dir/root-made/theirs; done
			sleep 600 & echo "$GREETING" >greeting; cat /proc/sys/kernel/hostname >pod`)
		pipeline.Spec.Execution.IdleTimeout = "15s"
		pipeline.Spec.Volumes = []corev1.Volume{{Name: "work"}}
		first, second := &pipeline.Spec.Containers[0], scene.Pipeline("", `mkdir /work/root-made/theirs/own; touch /work/root-made/theirs/own/file; chmod 500 /work/root-made/theirs/own`).Spec.Containers[0]
		first.SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(0)), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
		first.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "words"}}}}
		first.Env = []corev1.EnvVar{{Name: "GREETING", Value: "$(WORD) $(KRATIX_OBJECT_NAME) $(PATH)"}}
		first.VolumeMounts = []corev1.VolumeMount{{Name: "work", MountPath: "/work"}}
		second.Name, second.VolumeMounts = "second", first.VolumeMounts
		pipeline.Spec.Containers = append(pipeline.Spec.Containers, second)
		words := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "words"}, StringData: map[string]string{"WORD": "hello"}}
		s.Create(words)
		promise := s.Promise(pipeline)
		s.AwaitReady(promise)
		Expect(s.Condition(promise, api.WarmCondition)()).To(HavePrefix("True"))

		one, two := s.Request("one", "{}"), s.Request("two", "{}")
		for _, request := range []client.Object{one, two} {
			Expect(written(request, "found")).To(BeEmpty())
			Expect(written(request, "greeting")).To(Equal("hello " + request.GetName() + " $(PATH)"))
		}
		Expect(written(two, "pod")).To(And(HavePrefix("warm-"), Equal(written(one, "pod"))))

		s.Patch(words, `{"stringData": {"WORD": "welcome"}}`)
		Expect(written(s.Request("three", "{}"), "greeting")).To(HavePrefix("welcome three"))
		Eventually(pods).WithArguments(ctx).Should(And(HaveLen(2), HaveEach(HaveField("Status.Phase", corev1.PodSucceeded))))
		Expect(logOf(two)(ctx)).To(Equal("hello from two\ntroth: exited with code 0\ntroth: exited with code 0\n"))
		s.Remove(promise)
		Eventually(pods).WithArguments(ctx).Should(BeEmpty())
	})

	It("says why a run failed, ran out of time or of memory, and goes on", func() {
		pipeline := warmPipeline(`case $(field size) in huge) echo "no disk is that large" >&2; exit 3;; slow) echo thinking; sleep 600;; greedy) head -c 200000000 /dev/zero | tail >/dev/null;; esac`)
		pipeline.Spec.Execution.Timeout = "5s"
		pipeline.Spec.Containers[0].Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("48Mi")}}
		s.Promise(pipeline)
		request := s.Request("one", "{size: huge}")
		s.AwaitCause(request, api.PipelineFailedReason, `container "script" exited with code 3: no disk is that large`)
		s.Patch(request, `{"spec": {"size": "slow"}}`)
		s.AwaitCause(request, api.PipelineFailedReason, `container "script" was stopped at the execution.timeout of 5s: thinking`)
		s.Patch(request, `{"spec": {"size": "greedy"}}`)
		s.AwaitCause(request, api.PipelineFailedReason, `container "script" exited with code 137`)
		s.Patch(request, `{"spec": {"size": "small"}}`)
		s.AwaitReady(request)
	})

	It("takes an evicted pod's run to another, as the same run", func(ctx SpecContext) {
		s.Promise(warmPipeline("echo begun; sleep 5; cat /proc/sys/kernel/hostname >pod"))
		request := s.Request("one", "{}")
		Eventually(logOf(request)).WithArguments(ctx).Should(HavePrefix("begun"))
		running, err := pods(ctx)
		Expect(running, err).To(HaveLen(1))
		Expect(cluster.SubResource("eviction").Create(ctx, &running[0], &policyv1.Eviction{})).To(Succeed())
		Expect(written(request, "pod")).To(And(HavePrefix("warm-"), Not(Equal(running[0].Name))))
		Expect(s.Runs(request)()).To(BeEquivalentTo(1))
		Expect(s.Events(request)()).NotTo(ContainElement(ContainSubstring("failed")))
	})

	It("runs each of 60 requests once, while its leader is killed", func(ctx SpecContext) {
		pipeline := warmPipeline(`echo begun; sleep 0.5; echo $KRATIX_OBJECT_NAME >name`)
		pipeline.Spec.Execution.MaxPods = new(int32(3))
		s.Promise(pipeline)
		burst := crowd{s}
		burst.create(ctx, 60)
		Eventually(burst.ready).WithArguments(ctx).Should(BeNumerically(">", 10))
		Expect(burst.ready(ctx)).To(BeNumerically("<", 60), "the burst is over before the kill")
		killLeader(ctx)
		Eventually(burst.ready).WithArguments(ctx).Should(Equal(60))
		Expect(pods(ctx)).To(HaveLen(3))
		files := git.Files()
		for i := range 60 {
			request := s.NewRequest(fmt.Sprint("r", i), "{}")
			Expect(string(files[s.Folder("dev", request.GetName(), "render")+"name"])).To(Equal(request.GetName() + "\n"))
			Expect(s.Runs(request)()).To(BeEquivalentTo(1))
			Expect(logOf(request)(ctx)).To(Equal("begun\ntroth: exited with code 0\n"), request.GetName())
		}
	})

	It("says that admission refuses its pod, and then that its image is missing, and gives way once the Promise is corrected", func(ctx SpecContext) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}
		s.Patch(namespace, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
		pipeline := warmPipeline("true")
		pipeline.Spec.Containers[0].Image, pipeline.Spec.Containers[0].ImagePullPolicy = "troth.local/absent:1", corev1.PullNever
		promise := s.Promise(pipeline)
		request := s.Request("one", "{}")
		s.AwaitCause(request, api.PipelineFailingReason, "violates PodSecurity")
		Expect(s.Ready(request)()).NotTo(ContainSubstring(`"troth-`), "Troth's own containers fit the restricted level")
		s.Patch(namespace, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}}`)
		s.AwaitCause(request, api.PipelineFailingReason, "cannot start", "troth.local/absent:1")
		promise.Spec.Workflows.Resource.Configure = scene.Steps(warmPipeline("true"))
		s.Respec(promise)
		s.AwaitReady(request)
		Eventually(pods).WithArguments(ctx).Should(HaveLen(1))
	})

	It("reads an image's command from its registry, and where it cannot is a Job and says why", func(ctx SpecContext) {
		served := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			if _, password, _ := request.BasicAuth(); password != "secret" {
				reply.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				reply.WriteHeader(http.StatusUnauthorized)
				return
			}
			served.ServeHTTP(reply, request)
		}))
		listener, err := net.Listen("tcp", net.JoinHostPort(ownAddress(), "0"))
		Expect(err, server.Listener.Close()).NotTo(HaveOccurred())
		server.Listener = listener
		server.Start()
		DeferCleanup(server.Close)
		host := listener.Addr().String()
		image, err := mutate.Config(shellimage.Image(), v1.Config{
			Env: []string{"PATH=/bin"}, WorkingDir: "/kratix/output", Entrypoint: []string{"sh", "-c"}, Cmd: []string{"cat /proc/sys/kernel/hostname >pod"},
		})
		Expect(err).NotTo(HaveOccurred())
		ref, err := name.ParseReference(host + "/app:1")
		Expect(err).NotTo(HaveOccurred())
		Expect(remote.Write(ref, image, remote.WithAuth(&authn.Basic{Username: "shop", Password: "secret"}))).To(Succeed())
		giveNodes(ctx, ref.Name(), image)

		pipeline := warmPipeline("")
		pipeline.Spec.Containers[0].Image, pipeline.Spec.Containers[0].Command = ref.Name(), nil
		promise := s.Promise(pipeline)
		request := s.Request("one", "{}")
		Expect(written(request, "pod")).To(HavePrefix("kratix-"))
		Eventually(s.Condition(promise, api.WarmCondition)).Should(And(HavePrefix("False / RunsAsJob"), ContainSubstring(host+" answers 401")))

		s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "pull"}, Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{
			corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"username": "shop", "password": "secret"}}}`, host),
		}})
		pipeline.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}}
		promise.Spec.Workflows.Resource.Configure = scene.Steps(pipeline)
		s.Respec(promise)
		Eventually(func() string { return written(request, "pod") }).Should(HavePrefix("warm-"))
		Expect(s.Condition(promise, api.WarmCondition)()).To(HavePrefix("True"))
	})
})

var _ = It("passes the conformance cases with warm pods as the default", Label("warm"), func(ctx SpecContext) {
	giveNodes(ctx, shellimage.Busybox, shellimage.Image())
	restart := func(ctx SpecContext) {
		killManager(ctx)
		Expect(install.Apply(ctx, config, install.Options{Progress: GinkgoWriter})).To(Succeed())
	}
	DeferCleanup(restart)
	(&scene.Scene{Client: cluster}).Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: settings.ConfigMapName},
		Data:       map[string]string{settings.ConfigMapKey: "workflows: {defaultExecutionMode: Warm}"},
	})
	restart(ctx)
	before := apiWrites(ctx)["jobs/status"]
	platform := conformance.OnGit(cluster, storeserver.StartGit(reachable))
	platform.AtOnce = casesAtOnce
	platform.Run(ctx, conformance.All()...)
	Expect(apiWrites(ctx)["jobs/status"]).To(Equal(before), "no Job has run")
})
