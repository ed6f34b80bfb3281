//go:build e2e

package e2e_test

import (
	"encoding/json"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/trace"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = Describe("troth logs", func() {
	const script = `echo "$KRATIX_OBJECT_NAME begins"; sleep 3; echo "$KRATIX_OBJECT_NAME ends"`
	var s *scene.Scene
	BeforeEach(func() {
		s = scene.New(cluster)
		s.UseGit(storeserver.StartGit(reachable))
		s.Destination("dev")
	})
	about := func(ctx SpecContext, verb, name string, flags ...string) string {
		GinkgoHelper()
		return runTroth(ctx, append([]string{verb, s.ID + "/" + name, "-n", s.ID}, flags...)...)
	}
	// followAndRead holds both ways of reading to all of one request's lines, once each. It gives the pipeline as explain has it.
	followAndRead := func(ctx SpecContext, pipeline *api.Pipeline) trace.Pipeline {
		GinkgoHelper()
		s.AwaitReady(s.Promise(pipeline))
		s.AwaitReady(s.Request("other", "{}"))
		request := s.Request("one", "{}")
		// Standard error has a pipe in common with standard output, so the order holds.
		whole := And(ContainSubstring("==> pipeline render, container script\none begins\none ends\n"), Not(MatchRegexp(`(?s)other begins|begins.*begins`)))
		Expect(about(ctx, "logs", "one", "-f", "-c", "script")).To(whole)
		s.AwaitReady(request)
		Expect(about(ctx, "logs", "one")).To(whole)

		var view trace.View
		Expect(json.Unmarshal([]byte(about(ctx, "explain", "one", "-o", "json")), &view)).To(Succeed())
		Expect(view.LeftOut).To(BeEmpty())
		Expect(view.Pipelines).To(ConsistOf(HaveField("State", trace.Done)))
		return view.Pipelines[0]
	}

	It("follows and reads a Job, which explain names", func(ctx SpecContext) {
		Expect(followAndRead(ctx, scene.Pipeline("render", script)).Runs).To(ConsistOf(And(HaveField("Number", int64(1)), HaveField("Job", HavePrefix(s.ID+"/")))))
	})

	It("follows and reads a warm run, which leaves no Job for explain to name", Label("warm"), func(ctx SpecContext) {
		Expect(followAndRead(ctx, warmPipeline(script)).Runs).To(BeEmpty())
	})

	It("says why a pod cannot start, and follows the run that replaces it", func(ctx SpecContext) {
		pipeline := scene.Pipeline("render", script)
		pipeline.Spec.Containers[0].Image, pipeline.Spec.Containers[0].ImagePullPolicy = "troth.local/absent:1", corev1.PullNever
		promise := s.Promise(pipeline)
		s.AwaitCause(s.Request("one", "{}"), api.PipelineFailingReason, "cannot start")
		output := gbytes.NewBuffer()
		follower := exec.CommandContext(ctx, "../../bin/troth", "logs", s.ID+"/one", "-n", s.ID, "-f")
		follower.Stdout, follower.Stderr = output, output
		Expect(follower.Start()).To(Succeed())
		Eventually(output).Should(gbytes.Say("cannot start"))
		promise.Spec.Workflows.Resource.Configure = scene.Steps(scene.Pipeline("render", script))
		s.Respec(promise)
		Eventually(output).Should(gbytes.Say("one ends"))
		Expect(follower.Wait()).To(Succeed())
	})
})
