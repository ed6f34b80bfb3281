//go:build long

package commands_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

const shopSchema = `{type: object, description: A shop's settings, properties: {spec: {type: object, properties: {
  size: {type: string, enum: [small, large], default: small},
  environment: {type: string, default: dev, x-kubernetes-validations: [{rule: self == oldSelf, message: a shop stays on its worker}]},
  replicas: {type: integer, minimum: 1}, port: {x-kubernetes-int-or-string: true}, tags: {type: array, items: {type: string}},
  extra: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true},
  script: {type: string, default: "true"}, key: {type: string, default: size}, finalizers: {type: string, default: " "}}}}}`

// shopScript runs the request's own script, and then makes a ConfigMap for the worker of its environment.
const shopScript = `echo "rendering $(field size)"; eval "$(field script | tr -d '"')"
echo "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $KRATIX_OBJECT_NAMESPACE, name: $KRATIX_OBJECT_NAME, finalizers: [$(field finalizers | tr -d "'\"")]}, data: {$(field key): $(field size)}}" > map.yaml
echo "[{matchLabels: {environment: $(field environment)}}]" > /kratix/metadata/destination-selectors.yaml
echo "host: $KRATIX_OBJECT_NAME.example.com" > /kratix/metadata/status.yaml`

// The two people who use the commands: one may do anything, and the other has rights only on one namespace's requests.
var (
	operator  []string
	requester = []string{"--as", "requester"}
)

var _ = Describe("the commands for requests, on a platform", Ordered, ContinueOnFailure, func() {
	var platform *rig.Rig
	var s *scene.Scene
	var git *storeserver.Git
	var promise *api.Promise
	var worker *api.Destination
	var stopAgent func()

	as := func(who []string, args ...string) outcome {
		result := run(append(append([]string{"troth"}, args...), append([]string{"--kubeconfig", platform.Kubeconfig, "-n", s.ID}, who...)...)...)
		GinkgoWriter.Printf("$ troth %s %s\n%s%s[%d]\n", strings.Join(args, " "), strings.Join(who, " "), result.Err, result.Out, result.Code)
		return result
	}
	succeeds := func(who []string, args ...string) string {
		GinkgoHelper()
		result := as(who, args...)
		Expect(result.Code).To(BeZero(), result.Err)
		return result.Out
	}
	thing := func(name string) *unstructured.Unstructured { return s.NewRequest(name, "{}") }
	// firstScreen is what explain shows on a terminal of 80 by 24 before anything scrolls, with its lines joined.
	firstScreen := func(who []string, ref string) string {
		GinkgoHelper()
		result := run(append([]string{"troth", "explain", ref, "-o", "json", "--kubeconfig", platform.Kubeconfig, "-n", s.ID}, who...)...)
		var view trace.View
		Expect(json.Unmarshal([]byte(result.Out), &view)).To(Succeed(), result.Err)
		var drawn strings.Builder
		draw.Explainer{Screen: terminal.Screen{Writer: &drawn, Width: 80}, Now: time.Now()}.Explain(&view)
		GinkgoWriter.Printf("$ troth explain %s %s\n%s", ref, strings.Join(who, " "), drawn.String())
		var shown []string
		rows := 0
		for line := range strings.Lines(drawn.String()) {
			if rows += 1 + max(terminal.Columns(line)-2, 0)/80; rows < 24 {
				shown = append(shown, strings.Fields(line)...)
			}
		}
		return strings.Join(shown, " ")
	}
	bothSee := func(ref string, fragments ...string) {
		GinkgoHelper()
		for _, who := range [][]string{operator, requester} {
			screen := firstScreen(who, ref)
			for _, fragment := range fragments {
				Expect(screen).To(ContainSubstring(fragment), "%v", who)
			}
		}
	}

	BeforeAll(func(ctx context.Context) {
		SetDefaultEventuallyTimeout(scene.Patience)
		SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
		DeferCleanup(SetDefaultEventuallyTimeout, time.Second)
		platform = rig.Start(ctx)
		s, git = platform.NewPlatform()
		worker = s.NewDestination("dev")
		worker.Spec.Agent = &api.AgentSpec{}
		s.Create(worker)
		s.Destination("prod")
		stopAgent = s.Agent(worker, platform.Config, platform.Config)

		promise = s.NewPromise(scene.Pipeline("check", "echo checking"), scene.Pipeline("render", shopScript))
		promise.Spec.API = new(scene.Raw(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.%[1]s.example.com},
  spec: {group: %[1]s.example.com, scope: Namespaced, names: {kind: Thing, plural: things, shortNames: [th]},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: %[2]s}}]}}`, s.ID, shopSchema)))
		promise.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("archive", `test $KRATIX_OBJECT_NAME != precious || { echo "the archive is full"; exit 4; }`))
		s.Create(promise)
		s.AwaitReady(promise)

		meta := metav1.ObjectMeta{Namespace: s.ID, Name: "requester"}
		s.Create(&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{s.ID + ".example.com"}, Resources: []string{"things"}, Verbs: []string{"get", "list", "watch", "create", "patch", "delete"},
		}}})
		s.Create(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "requester"}}})
		Eventually(func() string { return as(requester, "catalog").Out }).Should(ContainSubstring("Thing"))
	})

	It("shows the same fields to someone who may not read the Promise", func() {
		var whole, partial struct{ Fields json.RawMessage }
		Expect(json.Unmarshal([]byte(succeeds(operator, "catalog", s.ID, "-o", "json")), &whole)).To(Succeed())
		Expect(json.Unmarshal([]byte(succeeds(requester, "catalog", "th", "-o", "json")), &partial)).To(Succeed())
		Expect(string(whole.Fields)).To(ContainSubstring("spec.size"))
		Expect(succeeds(operator, "catalog")).To(MatchRegexp(s.ID + ` +Thing +v1 +Available +A shop's settings`))
		Expect(as(requester, "catalog").Err).To(ContainSubstring("you may not read"))
		Expect(succeeds(requester, "catalog", "thing")).To(ContainSubstring("size  string; one of small, large; default small"))
		// The server adds fields of its own to an embedded object.
		for line := range strings.SplitSeq(string(whole.Fields), "\n") {
			Expect(string(partial.Fields)).To(ContainSubstring(strings.TrimSuffix(line, ",")))
		}
		Expect(as([]string{"--as", "stranger"}, "catalog", "thing").Err).To(ContainSubstring("that you may use in namespace " + s.ID))
	})

	It("sends no request that does not fit the schema", func() {
		for _, who := range [][]string{operator, requester} {
			Expect(as(who, "request", "thing", "typo", "--set", "szie=large", "--set", "size=lage", "--set", "replicas=many")).To(And(HaveField("Code", 1), HaveField("Err", And(
				ContainSubstring("spec.szie: unknown field; did you mean size?"), ContainSubstring("did you mean large?"), ContainSubstring("spec.replicas: must be a whole number")))))
		}
		Expect(succeeds(requester, "request", "thing", "typo", "--set", "tags=a,1", "--dry-run", "-o", "yaml")).To(And(
			ContainSubstring("size: small"), ContainSubstring(`- "1"`), Not(ContainSubstring("status"))))
		Expect(as(requester, "get", "thing/typo").Err).To(ContainSubstring("does not exist"))
	})

	It("makes a request, follows it to its worker, and changes it", func(ctx context.Context) {
		made := as(requester, "request", "thing", "shop", "--set", "replicas=2", "--set", "metadata.labels.team=1", "--wait")
		Expect(made.Code).To(BeZero())
		Expect(made.Out).To(MatchRegexp(`^thing/shop created\nthing/shop is ready: Healthy on .*\nstatus.host +shop.example.com\n$`))
		Expect(made.Err).To(MatchRegexp(`(?s)● Pipeline.*✓ Pipeline.*✓ Store .*Written at \w+.*✓ Worker .*1 of 1 objects healthy`))

		Expect(succeeds(requester, "request", "thing", "shop", "--set", "size=large", "--wait")).To(HavePrefix("thing/shop configured\n"))
		var delivered corev1.ConfigMap
		Expect(platform.Client.Get(ctx, client.ObjectKey{Namespace: s.ID, Name: "shop"}, &delivered)).To(Succeed())
		Expect(delivered.Data).To(HaveKeyWithValue("size", "large"))
		Expect(succeeds(requester, "request", "thing", "shop", "--set", "size=large", "-o", "yaml")).To(ContainSubstring("replicas: 2"))
		Expect(succeeds(requester, "request", "thing", "shop", "--unset", "environment")).To(Equal("thing/shop unchanged\n"))
		Expect(as(requester, "request", "thing", "shop", "--set", "environment=prod").Err).To(ContainSubstring("a shop stays on its worker"))

		Expect(succeeds(requester, "get", "-l", "team=1")).To(MatchRegexp(`thing/shop +True +Healthy +` + worker.Name))
		Expect(succeeds(operator, "get", "-A")).To(MatchRegexp(s.ID + " +" + s.ID + "/shop"))
		Expect(as(requester, "get", "thing", "-A")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("forbidden"))))
		Expect(succeeds(operator, "explain", "thing/shop")).To(And(
			ContainSubstring("Written at "+git.Tip()[:12]), ContainSubstring("✓ ConfigMap "+s.ID+"/shop"), ContainSubstring("it has environment=prod, not dev")))
		Expect(succeeds(requester, "explain", "thing", "shop")).To(And(
			ContainSubstring("Written at "+git.Tip()[:12]), ContainSubstring("Left out, since you may not read them: runs, Works, Destinations.")))
		Expect(as(requester, "explain", "thing/shpo").Err).To(ContainSubstring("did you mean shop?"))
	})

	It("completes kinds, names, fields and values", func() {
		completed := func(args ...string) string {
			return run(append([]string{"kubectl_complete-troth", args[0], "--kubeconfig", platform.Kubeconfig, "-n", s.ID, "--as", "requester"}, args[1:]...)...).Out
		}
		Expect(completed("explain", "th")).To(HavePrefix("thing/\tA shop's settings\n:"))
		Expect(completed("logs", "thing/s")).To(HavePrefix("thing/shop\n:"))
		Expect(completed("logs", "thing/shop", "--pipeline", "")).To(HavePrefix("check\nrender\n:"))
		Expect(completed("request", "thing", "")).To(HavePrefix("shop\n:"))
		Expect(completed("request", "thing", "shop", "--set", "si")).To(HavePrefix("size=\n:"))
		Expect(completed("request", "thing", "shop", "--set", "spec.size=")).To(HavePrefix("spec.size=small\nspec.size=large\n:"))
	})

	It("runs a workflow again, pauses it and resumes it", func() {
		shop := thing("shop")
		before := s.Runs(shop)()
		succeeds(requester, "rerun", "thing/shop", "--wait")
		Expect(s.Runs(shop)()).To(Equal(before + 2))

		Expect(succeeds(requester, "pause", "thing/shop")).To(Equal("thing/shop paused\n"))
		Expect(as(requester, "request", "thing", "shop", "--set", "size=small", "--wait")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("troth resume thing/shop -n "+s.ID))))
		Expect(as(requester, "rerun", "thing/shop").Err).To(ContainSubstring("is paused"))
		Expect(s.Runs(shop)()).To(Equal(before + 2))
		succeeds(requester, "resume", "thing/shop")
		succeeds(requester, "request", "thing", "shop", "--wait")

		succeeds(operator, "rerun", "promise/"+s.ID, "--requests")
		Eventually(s.Runs(shop)).Should(Equal(before + 6))
		s.AwaitReady(shop)

		succeeds(operator, "pause", "promise/"+s.ID)
		Eventually(s.Ready(shop)).Should(ContainSubstring("from its Promise"))
		Expect(as(requester, "rerun", "thing/shop")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("troth resume promise/"+s.ID))))
		succeeds(operator, "resume", "promise/"+s.ID)
		succeeds(operator, "request", "thing", "shop", "--wait")
	})

	It("uses the storage version for someone who may not read the Promise", func() {
		group, versioned := "versioned."+s.ID+".example.com", s.NewPromise()
		versioned.Name += "-versioned"
		versioned.Spec.API = new(scene.Raw(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: boxes.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: Box, plural: boxes}, versions: [
    {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {old: {type: string}}}}}}},
    {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}}]}}`, group)))
		s.Create(versioned)
		s.AwaitReady(versioned)
		meta, packer := metav1.ObjectMeta{Namespace: s.ID, Name: "packer"}, []string{"--as", "packer"}
		s.Create(&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{"boxes"}, Verbs: []string{"get", "create"}}}})
		s.Create(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "packer"}}})
		Eventually(func() string { return as(packer, "catalog", "box").Out }).Should(ContainSubstring(group + "/v1"))
		Expect(succeeds(packer, "request", "box", "one", "--set", "old=kept", "--dry-run", "-o", "yaml")).To(And(ContainSubstring(group+"/v1"), ContainSubstring("old: kept")))
	})

	It("waits for someone who may not watch", func() {
		meta := metav1.ObjectMeta{Namespace: s.ID, Name: "blind"}
		s.Create(&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"things"}, Verbs: []string{"get", "patch"}}}})
		s.Create(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "blind"}}})
		Eventually(func() string { return as([]string{"--as", "blind"}, "rerun", "thing/shop", "--wait").Out }).Should(ContainSubstring("is ready"))
	})

	It("follows the logs through every pipeline, and ends with the workflow", func() {
		succeeds(operator, "request", "thing", "slow", "--set", `script=echo one; sleep 1; echo two`)
		followed := as(operator, "logs", "thing/slow", "-f", "--local-dir", platform.ManagerOptions().LocalDir)
		Expect(followed).To(And(HaveField("Code", 0), HaveField("Out", "checking\nrendering small\none\ntwo\n")))
		Expect(followed.Err).To(ContainSubstring("==> pipeline check, container script\n==> pipeline render, container script\n"))
		Expect(succeeds(operator, "logs", "thing/slow", "--pipeline", "check", "--local-dir", platform.ManagerOptions().LocalDir)).To(Equal("checking\n"))
	})

	Describe("names the cause on its first screen", func() {
		It("for a failing container", func() {
			failed := as(requester, "request", "thing", "failing", "--wait", "--set", `script=seq 100; printf \\033[2J; echo no such table; exit 3`)
			Expect(failed.Code).To(Equal(1))
			Expect(failed.Err).To(And(ContainSubstring("no such table"), Not(ContainSubstring("\x1b"))))
			bothSee("thing/failing", `pipeline "render" failed: container "script" exited with code 3`, `\x1b[2Jno such table`, "troth rerun")
			Expect(succeeds(operator, "logs", "thing/failing", "--local-dir", platform.ManagerOptions().LocalDir)).To(ContainSubstring("rendering small\n1\n2\n"))
			Expect(as(requester, "logs", "thing/failing")).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("no such table\n")), HaveField("Err", ContainSubstring("forbidden"))))
			Expect(succeeds(requester, "get", "--not-ready")).To(And(ContainSubstring("thing/failing"), Not(ContainSubstring("thing/shop"))))
		})

		It("for no matching Destination", func() {
			succeeds(requester, "request", "thing", "homeless", "--set", "environment=staging")
			s.AwaitCause(thing("homeless"), "NoDestination")
			bothSee("thing/homeless", "No Destination has the labels environment=staging")
			Expect(firstScreen(operator, "thing/homeless")).To(ContainSubstring(worker.Name + ": it has environment=dev, not staging"))
			Expect(as(requester, "request", "thing", "homeless", "--wait", "--timeout", "300ms")).To(And(HaveField("Code", 1), HaveField("Err", And(
				ContainSubstring("No Destination has the labels"), ContainSubstring("gave up after 300ms")))))
		})

		It("for a store that is down", func() {
			git.SetDown(true)
			defer git.SetDown(false)
			succeeds(requester, "request", "thing", "unwritten")
			s.AwaitCause(thing("unwritten"), "WriteFailed")
			bothSee("thing/unwritten", "The files cannot be written", "the server closed the connection", "state store")
			Eventually(func() string { return firstScreen(operator, "thing/unwritten") }).WithPolling(time.Second).Should(ContainSubstring("kubectl describe gitstatestore " + s.ID))
			git.SetDown(false)
			succeeds(requester, "request", "thing", "unwritten", "--wait")
		})

		It("for a manifest that a worker rejects", func() {
			succeeds(requester, "request", "thing", "rejected", "--set", "key=no/slashes")
			s.AwaitCause(thing("rejected"), "Unhealthy")
			bothSee("thing/rejected", "ConfigMap "+s.ID+"/rejected", "no/slashes", "If the object is wrong")
			Expect(succeeds(operator, "explain", "thing/rejected")).To(ContainSubstring("✗ ConfigMap " + s.ID + "/rejected"))
		})

		It("for a deletion that its pipeline blocks", func() {
			succeeds(requester, "request", "thing", "precious", "--wait")
			precious := thing("precious")
			s.Delete(precious)
			defer s.Patch(precious, `{"metadata": {"annotations": {"troth.dev/skip-delete-workflow": "true"}}}`)
			s.AwaitCause(precious, api.PipelineFailedReason)
			bothSee("thing/precious", "is being deleted", `delete pipeline "archive" failed`, "the archive is full", "troth.dev/skip-delete-workflow=true")
			Expect(as(requester, "request", "thing", "precious").Err).To(ContainSubstring("is being deleted"))
		})

		It("for a deletion that a finalizer on the worker blocks", func() {
			succeeds(requester, "request", "thing", "held", "--set", "finalizers=example.com/backup", "--wait")
			s.Delete(thing("held"))
			defer s.Patch(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "held"}}, `{"metadata": {"finalizers": null}}`)
			Eventually(s.Ready(thing("held"))).Should(ContainSubstring("finalizer"))
			bothSee("thing/held", "is being deleted", "ConfigMap "+s.ID+"/held: is being deleted, and is held by finalizer example.com/backup", "Worker "+worker.Name)
		})

		It("for a deletion that a finalizer of its own blocks, of which the status says nothing", func() {
			succeeds(requester, "request", "thing", "pinned", "--wait")
			pinned := thing("pinned")
			s.Patch(pinned, `{"metadata": {"finalizers": ["troth.dev/cleanup", "example.com/billing"]}}`)
			s.Delete(pinned)
			defer s.Patch(pinned, `{"metadata": {"finalizers": null}}`)
			Eventually(func() []string { s.Status(pinned); return pinned.GetFinalizers() }).Should(HaveLen(1))
			bothSee("thing/pinned", "held by the finalizer example.com/billing", "kubectl edit")
			Expect(firstScreen(requester, "thing/pinned")).NotTo(ContainSubstring(worker.Name))
		})

		It("for a Promise whose deletion waits for an agent that is away", func() {
			stopAgent()
			s.Delete(promise)
			defer s.Patch(worker, `{"metadata": {"annotations": {"troth.dev/abandon": "true"}}}`)
			Eventually(s.Ready(thing("shop"))).Should(ContainSubstring("Waiting for the agent to delete"))
			bothSee("thing/shop", "Waiting for the agent to delete the objects", "lost for good")
			Expect(firstScreen(operator, "promise/"+s.ID)).To(And(ContainSubstring("Waiting for request "+s.ID+"/"), ContainSubstring("troth explain "+s.ID+"/")))
		})
	})
})
