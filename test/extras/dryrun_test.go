//go:build long

package extras_test

import (
	"context"
	"fmt"
	"maps"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

const (
	dryRunsOn = "featureFlags: {dryRun: true}"
	written   = "True / SummaryWritten"
)

func previewDestination(s *scene.Scene) {
	GinkgoHelper()
	destination := s.NewDestination("preview")
	destination.Labels[api.DryRunLabel] = "true"
	s.Create(destination)
}

func dryRun(s *scene.Scene, name, request, spec string) *api.DryRun {
	GinkgoHelper()
	run := &api.DryRun{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: name}, Spec: api.DryRunSpec{
		PromiseRef: api.PromiseReference{Name: s.ID}, ResourceRequestRef: api.DryRunTarget{Name: request}, Resource: scene.Raw(spec),
	}}
	s.Create(run)
	return run
}

func temporaryName(run string) string { return names.Hashed("kratix-dry-run-" + run) }

func summaryPath(s *scene.Scene, run, file string) string {
	return fmt.Sprintf("preview/resources/%[1]s/%[1]s/%s/bbee8/%s", s.ID, temporaryName(run), file)
}

func summaryOf(s *scene.Scene, git *storeserver.Git, run *api.DryRun) string {
	GinkgoHelper()
	Eventually(s.Condition(run, "Completed")).Should(HavePrefix(written))
	return string(git.Files()[summaryPath(s, run.Name, "kratix-dry-run-summary.md")])
}

func filesUnder(git *storeserver.Git, folder string) map[string]string {
	files := rig.Texts(git.Files)()
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.HasPrefix(name, folder) })
	return files
}

func worksIn(s *scene.Scene) []api.Work {
	GinkgoHelper()
	var works api.WorkList
	Expect(s.Client.List(context.Background(), &works, client.InNamespace(s.ID))).To(Succeed())
	return works.Items
}

var _ = It("a dry run says what it lacks, and then previews a request that does not exist", scene.Scenario(49), func() {
	stop := cluster.StartManager()
	s, git := cluster.NewScene()
	name := strings.Repeat("long-", 15) + "name"
	run := dryRun(s, name, "fresh", "{size: small}")
	completed := s.Condition(run, "Completed")
	Eventually(completed).Should(scene.Mentions("False / FeatureDisabled", "featureFlags.dryRun"))

	stop()
	cluster.Configure(dryRunsOn)
	cluster.StartManager()
	// Clean-up runs in reverse, and the store needs this manager.
	DeferCleanup(s.Remove, &api.GitStateStore{ObjectMeta: metav1.ObjectMeta{Name: s.ID}})
	Eventually(completed).Should(scene.Mentions("False / NoDestination", api.DryRunLabel))
	previewDestination(s)
	Eventually(completed).Should(HavePrefix("False / PromiseUnavailable"))
	s.Promise(scene.Pipeline("render", `echo "$(field name) is $(field size), $KRATIX_DRY_RUN" > a.txt`))

	Expect(summaryOf(s, git, run)).To(And(HavePrefix("# Kratix Dry Run Summary\n"), scene.Mentions("**1 added · 0 modified · 0 removed**", "fresh is small, true")))
	Expect(s.Condition(run, "ComponentsSucceeded")()).To(Equal("absent"))
	temporary := s.NewRequest(temporaryName(name), "{}")
	Expect(s.Condition(temporary, "Reconciled")()).To(HavePrefix("True / DryRunSucceeded"))
	Expect(s.Status(temporary).Message).To(Equal("Dry run executed"))
	Expect(metav1.IsControlledBy(temporary, run)).To(BeTrue())
	s.Remove(run)
})

var _ = Describe("a dry run", func() {
	var s *scene.Scene
	var git *storeserver.Git
	BeforeEach(func() {
		cluster.Configure(dryRunsOn)
		s, git = cluster.NewPlatform()
		previewDestination(s)
	})

	It("compares with the live request, runs once, and goes without touching it", func() {
		s.Destination("dev")
		promise := s.NewPromise(scene.Pipeline("render", `
echo same > same.txt; echo "size: $(field size)" > size.txt; echo only > "$(field size).txt"
echo "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: hunter-$(field size)}}" > login.yaml`),
			scene.Pipeline("bulk", `if [ "$KRATIX_DRY_RUN" ]; then echo less > note.txt; else echo more > note.txt; head -c 600000 /dev/urandom > blob; fi`))
		// A deletion that ran this would never finish.
		promise.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("undo", `[ "$(field size)" = small ]`))
		s.Create(promise)
		live := s.Request("orders", "{size: small}")
		s.AwaitReady(live)
		liveFiles, liveWorks, liveVersion := filesUnder(git, "dev/"), worksIn(s), live.GetResourceVersion()
		Expect(liveWorks).To(ContainElement(HaveField("Spec.WorkloadGroups", ContainElement(HaveField("Chunks", Not(BeEmpty()))))))

		run := dryRun(s, "grow", "orders", "{size: large}")
		Expect(summaryOf(s, git, run)).To(And(Not(ContainSubstring("hunter")), Not(ContainSubstring("same.txt")), scene.Mentions(
			"`bulk`\n\n**0 added · 1 modified · 1 removed**", "-more\n+less\n",
			"`render`\n\n**1 added · 2 modified · 1 removed**", "Added: `large.txt`", "Removed: `small.txt`", "-size: small\n+size: large\n", "(redacted, changed)",
		)))
		Expect(filesUnder(git, "preview/")).To(HaveKeyWithValue(s.Folder("preview", temporaryName("grow"), "render")+"size.txt", "size: large\n"))

		s.Patch(run, `{"spec": {"resource": {"size": "huge"}, "promiseRef": {"name": "another"}}}`)
		tip := git.Tip()
		Consistently(git.Tip).Should(Equal(tip))
		Expect(s.Condition(run, "Completed")()).To(HavePrefix("outdated: " + written))

		s.Remove(run)
		Expect(s.Ready(s.NewRequest(temporaryName("grow"), "{}"))()).Error().To(MatchError(ContainSubstring("not found")))
		Expect(filesUnder(git, "preview/")).To(BeEmpty())
		Expect(maps.Equal(filesUnder(git, "dev/"), liveFiles)).To(BeTrue())
		Expect(worksIn(s)).To(Equal(liveWorks))
		s.Status(live)
		Expect(live.GetResourceVersion()).To(Equal(liveVersion))
	})

	It("reports a failing pipeline or a refused spec, and leaves a namesake alone", func() {
		promise := s.NewPromise(scene.Pipeline("render", `
case $(field size) in huge) echo "no room" >&2; exit 3;; slow) echo "suspend: true" > /kratix/metadata/workflow-control.yaml;; esac; echo "is $(field size)" > a.txt`))
		promise.Spec.API.Raw = []byte(strings.Replace(string(promise.Spec.API.Raw), `"x-kubernetes-preserve-unknown-fields":true`, `"properties":{"size":{"type":"string"}}`, 1))
		s.Create(promise)
		namesake := s.Request(temporaryName("clash"), "{size: small}")
		failing, misspelt, clash := dryRun(s, "fail", "one", "{size: huge}"), dryRun(s, "typo", "one", "{sise: small}"), dryRun(s, "clash", "one", "{}")
		Eventually(s.Condition(failing, "Completed")).Should(scene.Mentions("False / PipelineFailed", `"render"`, "no room"))

		Eventually(s.Condition(clash, "Completed")).Should(scene.Mentions("False", "another name"))
		s.Remove(clash)
		s.Status(namesake)
		Expect(namesake.GetDeletionTimestamp()).To(BeNil())

		By("starting again when the spec is edited before there is a result")
		Eventually(s.Condition(misspelt, "Completed")).Should(scene.Mentions("False / InvalidRequest", "spec.sise"))
		s.Patch(misspelt, `{"spec": {"resource": {"sise": null, "size": "slow"}}}`)
		Eventually(s.Condition(misspelt, "Completed")).Should(scene.Mentions("Unknown / InProgress", "is waiting"))
		s.Patch(misspelt, `{"spec": {"resource": {"size": "small"}}}`)
		Expect(summaryOf(s, git, misspelt)).To(ContainSubstring("is small"))
	})

	It("previews components, to a limited depth, and removes them with their parent", func() {
		s.Promise(scene.Pipeline("render", fmt.Sprintf(`
part() { echo "{apiVersion: %s.example.com/v1, kind: Thing, metadata: {name: $1, labels: {kratix.io/parent-resource-name: x}}, spec: {role: $2}}" > $1.yaml; }
case $(field role) in
  app) part db leaf; part cache leaf;;
  broken) part db leaf; part bad failing;;
  endless) part again endless;;
  failing) echo "no luck" >&2; exit 1;;
  leaf) echo "leaf $(field name)" > leaf.txt;;
esac`, s.ID)))
		app, broken, endless := dryRun(s, "app", "shop", "{role: app}"), dryRun(s, "broken", "shop", "{role: broken}"), dryRun(s, "endless", "shop", "{role: endless}")
		component := func(request, phase, message string) OmegaMatcher {
			return And(HaveField("Promise", s.ID), HaveField("Namespace", s.ID), HaveField("Request", request), HaveField("Phase", phase), HaveField("Message", ContainSubstring(message)))
		}
		children := func() []api.DryRun {
			var all api.DryRunList
			Expect(s.Client.List(context.Background(), &all, client.InNamespace(s.ID), client.HasLabels{api.DryRunParentLabel})).To(Succeed())
			return all.Items
		}

		Expect(summaryOf(s, git, app)).To(scene.Mentions("**2 added", "leaf db", "leaf cache"))
		Expect(s.Condition(app, "ComponentsSucceeded")()).To(HavePrefix("True / AllComponentsSucceeded"))
		Expect(app.Status.Components).To(HaveExactElements(component("cache", "Succeeded", ""), component("db", "Succeeded", "")))
		child := app.Status.Components[0].DryRun
		Expect(rig.Texts(git.Files)()).To(HaveKeyWithValue(summaryPath(s, child, "kratix-dry-run-summary-"+child+".md"), ContainSubstring("leaf cache")))

		Expect(summaryOf(s, git, broken)).To(And(scene.Mentions("**Failed**", "leaf db"), Not(ContainSubstring("no luck"))))
		Expect(s.Condition(broken, "ComponentsSucceeded")()).To(HavePrefix("False / ComponentDryRunFailed"))
		Expect(broken.Status.Components).To(HaveExactElements(component("bad", "Failed", "no luck"), component("db", "Succeeded", "")))

		Expect(summaryOf(s, git, endless)).To(ContainSubstring("not previewed"))
		Expect(s.Condition(endless, "ComponentsSucceeded")()).To(HavePrefix("False"))
		Expect(children()).To(And(HaveLen(2+2+5), ContainElement(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("5 levels deep")))))))

		for _, run := range []*api.DryRun{app, broken, endless} {
			s.Remove(run)
		}
		Expect(children()).To(BeEmpty())
		Expect(worksIn(s)).To(BeEmpty())
		Expect(filesUnder(git, "preview/")).To(BeEmpty())
	})
})
