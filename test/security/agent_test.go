//go:build long

package security_test

import (
	"bytes"
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/workers/agent"
	"github.com/troth-platform/troth/workers/join"
)

// worker creates a Destination with an agent, and gives the agent's identity on the platform.
func (s *stage) worker(name string) (*api.Destination, client.Client) {
	GinkgoHelper()
	destination := s.NewDestination(name)
	destination.Spec.Agent = &api.AgentSpec{}
	s.Create(destination)
	s.AwaitReady(destination)
	identity := as(names.AgentNamespace(destination.Name), troth.AgentServiceAccount)
	Eventually(identity.Get).WithArguments(ctx, client.ObjectKeyFromObject(destination), &api.Destination{}).Should(Succeed())
	return destination, identity
}

func agentSpecs() {
	var s *stage
	BeforeEach(func() { s = newStage() })

	It("speaks only for its own Destination, and reads nothing else", func() {
		prod, _ := s.worker("prod")
		stop := s.Agent(prod, cluster.Config, cluster.Config)
		s.Promise(echo())
		request := s.Request("orders", "{text: one}")
		s.AwaitReady(request)
		var reports troth.PlacementReportList
		Expect(s.Client.List(ctx, &reports, client.InNamespace(prod.Status.Agent.Namespace))).To(Succeed())
		var genuine troth.PlacementReport
		Expect(reports.Items).To(ContainElement(HaveField("Report.Placement", Not(BeEmpty())), &genuine))

		edge, intruder := s.worker("edge")
		home := names.AgentNamespace(edge.Name)
		Expect(intruder.Patch(ctx, &genuine, merge("report: {state: Failed}"))).To(beForbidden)
		Expect(intruder.Patch(ctx, edge, merge("metadata: {labels: {environment: prod}}"))).To(beForbidden)
		expectShutOut(intruder, genuine.Namespace, "placementreports.platform.troth.dev", "leases.coordination.k8s.io#troth-agent", "serviceaccounts/token#agent")
		expectShutOut(intruder, s.ID, append(outputKinds, "secrets", "things."+s.ID+".example.com")...)
		expectShutOut(intruder, home, "secrets", "pods", "jobs.batch", "serviceaccounts/token#enrolment")
		expectShutOut(intruder, "", "destinations.platform.kratix.io#"+prod.Name, "gitstatestores.platform.kratix.io")

		before := s.files()
		forged := &troth.PlacementReport{ObjectMeta: named(home, genuine.Name), Report: genuine.Report}
		Expect(intruder.Create(ctx, forged)).To(Succeed())
		for _, state := range []troth.ReportState{troth.ReportFailed, troth.ReportRemoved} {
			Expect(intruder.Patch(ctx, forged, merge("report: {state: "+string(state)+"}"))).To(Succeed())
			Consistently(s.Ready(request), "500ms").Should(HavePrefix("True"))
		}
		Expect(s.files()).To(Equal(before))
		s.Remove(request)
		stop()
	})

	It("renews its token for as long as its account exists", func() {
		edge, identity := s.worker("edge")
		account := client.ObjectKey{Namespace: names.AgentNamespace(edge.Name), Name: troth.AgentServiceAccount}
		renew := func() error {
			_, err := kube.RequestToken(ctx, identity, account, time.Hour)
			return err
		}
		Expect(renew()).To(Succeed())
		s.Delete(&corev1.ServiceAccount{ObjectMeta: named(account.Namespace, account.Name)})
		Eventually(renew).Should(MatchError(apierrors.IsUnauthorized, "is unauthorized"))
	})

	It("that observes can neither write nor run commands on its worker", func() {
		var printed bytes.Buffer
		joining, cancel := context.WithTimeout(ctx, scene.Patience)
		defer cancel()
		Expect(join.Join(joining, join.Clusters{Platform: cluster.Config, Progress: GinkgoWriter}, join.Request{
			Name: s.ID, Image: "troth.local/troth:dev", Labels: []string{scene.Key + "=" + s.ID}, Manifests: &printed,
			Amend: func(settings join.Settings) join.Settings {
				settings.Store, settings.Mode, settings.PlatformURL, settings.NoEncryption = s.Store.Kind+"/"+s.ID, agent.ModeObserve, cluster.Config.Host, true
				return settings
			},
		})).Error().NotTo(HaveOccurred())
		destination := &api.Destination{ObjectMeta: named("", s.ID)}
		DeferCleanup(s.Remove, destination)
		objects, err := manifest.Parse(map[string][]byte{"worker.yaml": printed.Bytes()})
		Expect(err).NotTo(HaveOccurred())
		for _, object := range objects {
			Expect(client.IgnoreAlreadyExists(s.Client.Create(ctx, object.Unstructured))).To(Succeed())
		}

		observer := as(agent.Namespace, "troth-agent")
		Eventually(may).WithArguments(observer, "watch", "deployments.apps", "").Should(BeTrue())
		for _, resource := range []string{"pods/exec", "pods/attach", "pods/portforward", "pods/log", "nodes/proxy", "services/proxy", "configmaps"} {
			for _, verb := range []string{"get", "create", "patch"} {
				Expect(may(observer, verb, resource, s.ID)).To(BeFalse(), "%s %s", verb, resource)
			}
		}

		s.Agent(destination, cluster.Config, scene.As(s.Client, cluster.Config, agent.Namespace, "troth-agent"), func(options *agent.Options) { options.Mode = agent.ModeObserve })
		s.Promise(echo())
		request, flux := s.Request("orders", "{text: one}"), &scene.Flux{Client: s.Client}
		Eventually(s.Ready(request)).Should(ContainSubstring("waiting for Flux or Argo CD to create it"))
		flux.Sync(s.git.Files())
		s.AwaitReady(request)
		s.Delete(request)
		Eventually(s.Ready(request)).Should(ContainSubstring("waiting for Flux or Argo CD to delete it"))
		flux.Sync(s.git.Files())
		s.AwaitGone(request)
	})
}
