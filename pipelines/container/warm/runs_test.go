//go:build linux

package warm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

const onePod = "execution: {mode: Warm, maxPods: 1}\n"

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("r", i))
	}
	return names
}

func isGone(pid string) bool { return syscall.Kill(must(strconv.Atoi(pid)), 0) != nil }

func failed(cause string) pipelines.State {
	return pipelines.State{Phase: pipelines.Failed, Cause: cause}
}

var _ = Describe("a warm run", func() {
	var p *platform
	BeforeEach(func() { p = newPlatform() })

	It("costs no pod and no review of a token, and has its containers in order on its own input", func() {
		pipeline := scripts(onePod, `grep name: ../input/object.yaml >order; echo $NAME >../metadata/note; echo hello`, `cat ../metadata/note >>order; echo "message: $NAME" >../metadata/status.yaml`)
		p.request(pipeline, numbered(40)...)
		for _, name := range numbered(40) {
			Expect(p.output(name)).To(Equal(map[string]string{"order": "name: " + name + "\n" + name}))
		}
		p.with(func() {
			Expect(p.results["r7"][0].Metadata).To(Equal(map[string][]byte{bundle.StatusFile: []byte("message: r7\n")}))
		})
		Expect(p.costs()).To(Equal([2]int{1, 1}))
		Eventually(func() string {
			var log strings.Builder
			for line := range strings.Lines(string(p.log.Contents())) {
				if own, marked := strings.CutPrefix(line, nameOf(runOf(pipeline, "r7").Ref).LogPrefix()); marked {
					log.WriteString(own)
				}
			}
			return log.String()
		}).Should(And(ContainSubstring("hello\n"), HaveLen(len("hello\n")+2*len("troth: exited with code 0\n"))))
	})

	It("finds nothing of the one before: no file, and no process", func() {
		pipeline := scripts(onePod+"volumes: [{name: work, emptyDir: {}}, {name: kept, hostPath: {path: /kept}}]", `
			found=$(cd $ROOT && find kratix work tmp kept -mindepth 1 | sort && cat tmp/from-image); echo $found >found
			for dir in kratix/output kratix/metadata work tmp; do mkdir -p $ROOT/$dir/.a/b; touch $ROOT/$dir/.a/b/c; chmod 555 $ROOT/$dir/.a/b; done
			touch $ROOT/kept/file; ln -s $ROOT/kept $ROOT/work/link; echo changed >$ROOT/tmp/from-image
			sleep 600 & note $!
			setsid sh -c 'trap "" TERM HUP; sleep 600 & echo $! >>$SHARED/notes; touch $SHARED/$0; wait' $NAME & await $NAME`,
			`for pid in $(cat $SHARED/notes); do if kill -0 $pid 2>/dev/null; then echo $pid >>survivors; fi; done`)
		pipeline.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "work", MountPath: "/work"}, {Name: "kept", MountPath: "/kept"}}
		p.request(pipeline, "a", "b")
		const fresh = "kratix/input kratix/input/object.yaml kratix/metadata kratix/output tmp/from-image original"
		Expect(p.output("a")).To(Equal(map[string]string{"found": fresh, ".a/b/c": ""}))
		Expect(p.output("b")).To(Equal(map[string]string{"found": "kept/file " + fresh, ".a/b/c": ""}))
		Expect(p.notes()).To(And(HaveLen(4), HaveEach(Satisfy(isGone))))
		Expect(p.costs()[0]).To(Equal(1))
	})

	DescribeTable("finds the $HOME that its pipeline sets as the image has it", func(home string) {
		Expect(os.MkdirAll(filepath.Join(p.dir, "home", "app", "kept"), 0o755)).To(Succeed())
		Expect(os.Symlink("app", filepath.Join(p.dir, "home", "link"))).To(Succeed())
		// Each run succeeds at its second try.
		pipeline := scripts(onePod, `[ ! -e $HOME/.aws ] || exit 0; echo $(cd $SHARED/home; find . | sort) >found; mkdir -p $HOME/.aws; rm -rf $HOME/kept; false`)
		pipeline.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "HOME", Value: p.dir + "/home/" + home}}
		p.request(pipeline, "a", "b")
		Expect(p.output("a")).To(HaveKeyWithValue("found", ". ./app ./app/kept ./link"))
		Expect(p.output("b")).To(Equal(p.output("a")))
		Expect(p.costs()[0]).To(Equal(1))
	},
		Entry("one that is there", "app"), Entry("a link", "link"), Entry("one that is missing", "new/tf"), Entry("one for each request", "$(KRATIX_OBJECT_NAME)"),
	)

	It("starts in its working directory, though the one before replaced that", func() {
		p.request(scripts(onePod, `[ $NAME = a ] || { echo $NAME >out; exit; }; cd /; rmdir $ROOT/kratix/output; mkdir $ROOT/kratix/output`), "a", "b")
		Expect(p.output("b")).To(Equal(map[string]string{"out": "b"}))
		Expect(p.costs()[0]).To(Equal(1))
	})

	DescribeTable("that fails sees a corrected Secret at its next try", func(policy string) {
		p.locked(func() { p.secrets["s"] = map[string]string{"PASSWORD": "wrong"} })
		p.request(fromSecret(scripts(onePod+"jobOptions: {backoffLimit: 1}\nrestartPolicy: "+policy, `note $PASSWORD; await go; [ $PASSWORD = right ]`), 0), "a")
		Eventually(p.notes).Should(HaveLen(1))
		p.locked(func() { p.secrets["s"] = map[string]string{"PASSWORD": "right"} })
		p.touch("go")
		p.output("a")
		Expect(p.notes()).To(Equal([]string{"wrong", "right"}))
	},
		Entry(nil, "OnFailure"), Entry(nil, "Never"),
	)

	It("is a Job while a Secret is missing that an earlier container might make for a later one", func() {
		pipeline := fromSecret(scripts("", "true", "true"), 1)
		p.request(pipeline, "first")
		p.locked(func() { p.secrets["s"] = map[string]string{} })
		p.request(pipeline, "second")
		p.output("second")
		Expect(p.ranAsJobs()).To(Equal([]string{"first"}))
	})

	It("has the environment that the kubelet would give it, with a Secret as it is now", func() {
		p.locked(func() { p.secrets["s"] = map[string]string{"REGION": "north", "key": "$(REGION)"} })
		pipeline := pipelineOf(onePod + `
containers:
  - name: c
    command: [sh, -ec, 'echo "$0" >argument; env | grep -E "^(A|B|C|D|KRATIX_DRY_RUN|REGION|FROM_IMAGE|TROTH.*)=" | sort >env']
    args: ["$(A) $$(A) $(REGION) $(FROM_IMAGE)"]
    envFrom: [{secretRef: {name: s}}]
    env:
      - {name: A, value: "$(KRATIX_OBJECT_NAME) $(REGION) $(B)"}
      - {name: B, valueFrom: {secretKeyRef: {name: s, key: key}}}
      - {name: C, valueFrom: {secretKeyRef: {name: s, key: missing, optional: true}}}
      - {name: D, value: "$(B) $(C)"}
      - {name: REGION, value: "far $(REGION)"}`)
		dry := runOf(pipeline, "a")
		dry.DryRun = true
		p.launch(dry)
		Expect(p.output("a")).To(Equal(map[string]string{
			"argument": "a north $(B) $(A) far north $(FROM_IMAGE)",
			"env":      "A=a north $(B)\nB=$(REGION)\nD=$(REGION) $(C)\nFROM_IMAGE=image\nKRATIX_DRY_RUN=true\nREGION=far north",
		}))
		p.request(pipeline, "b")
		Expect(p.output("b")["env"]).To(And(HavePrefix("A=b north"), Not(ContainSubstring("DRY_RUN"))))
		Expect(p.costs()[0]).To(Equal(1))

		p.locked(func() { p.secrets["s"] = map[string]string{"REGION": "south"} })
		p.request(pipeline, "c")
		Expect(p.output("c")["env"]).To(HavePrefix("A=c south"))
		Eventually(p.list).Should(ConsistOf(HaveField("Status.Phase", corev1.PodSucceeded), HaveField("Status.Phase", BeEmpty())))
	})

	It("leaves out the output of a delete workflow", func() {
		run := runOf(scripts("", "touch file"), "a")
		run.Action = api.ActionDelete
		p.launch(run)
		Expect(p.output("a")).To(BeEmpty())
	})

	DescribeTable("that fails is tried again as a Job's would be",
		func(policy, notes string) {
			p.request(scripts("{jobOptions: {backoffLimit: 2}, restartPolicy: "+policy+"}", `note first`, `note second$(ls); touch x; seq 30; echo no room; exit 3`, `note third`), "a")
			Eventually(p.stateOf("a")).Should(And(HaveField("Phase", pipelines.Failed),
				HaveField("Cause", And(HavePrefix("container \"c1\" exited with code 3: 12\n13\n"), HaveSuffix("30\nno room")))))
			Expect(p.notes()).To(Equal(strings.Fields(notes)))
			Expect(p.costs()[0]).To(Equal(1))
		},
		Entry("on failure, from that container and on the same folders", "OnFailure", "first second secondx secondx"),
		Entry("or else from the start", "Never", "first second first second first second"),
	)

	DescribeTable("says why it failed, and leaves its pod to the next", func(rest, script, cause string) {
		pipeline := scripts("jobOptions: {backoffLimit: 0}\n"+rest, `if [ $NAME = a ]; then `+script+`; fi`, `[ $NAME = b ] || { echo own; exit 1; }`)
		p.request(pipeline, "a", "b", "c")
		Eventually(p.stateOf("a")).Should(Equal(failed(cause)))
		Eventually(p.stateOf("c")).Should(Equal(failed(`container "c1" exited with code 1: own`)))
		Expect(p.output("b")).To(BeEmpty())
		Expect(p.costs()[0]).To(Equal(1))
	},
		Entry("a termination message", onePod, "echo log; echo message >$ROOT/message; exit 2", `container "c0" exited with code 2: message`),
		Entry("a signal to its whole group", onePod, "kill -9 0", `container "c0" exited with code 137 and logged nothing`),
		Entry("its time limit, however it exits", "execution: {mode: Warm, maxPods: 1, timeout: 2s}", "trap 'exit 0' TERM; echo slow >&2; sleep 600 & wait",
			`container "c0" was stopped at the execution.timeout of 2s: slow`),
	)

	It("names a command that is not there", func() {
		p.request(pipelineOf("{jobOptions: {backoffLimit: 0}, containers: [{name: c, command: [no-such-program]}]}"), "a")
		Eventually(p.stateOf("a")).Should(Equal(failed(`container "c" exited with code 128: exec: "no-such-program": executable file not found in $PATH`)))
	})

	It("shows its failure between tries, and then gives up the only pod to one that waits", func() {
		p.timing.firstPause = longestPause
		p.restart()
		pipeline := scripts(onePod, `[ $NAME = b ]`)
		p.request(pipeline, "a")
		Eventually(p.stateOf("a")).Should(Equal(pipelines.State{Phase: pipelines.Active, Cause: `container "c0" exited with code 1 and logged nothing`}))
		p.request(pipeline, "b")
		Expect(p.output("b")).To(BeEmpty())
		Expect(p.stateOf("a")().Phase).To(Equal(pipelines.Active))
	})

	It("ends when it is stopped, whether it runs or waits", func(ctx SpecContext) {
		pipeline := scripts(onePod, `[ $NAME = c ] || { sleep 600 & note $!; wait; }`)
		p.request(pipeline, "a", "b", "c")
		Eventually(p.notes).Should(HaveLen(1))
		Expect(p.executor.Load().Prune(ctx, runOf(pipeline, "b").Owner, 0)).To(Succeed())
		Expect(p.executor.Load().Stop(ctx, runOf(pipeline, "a").Ref)).To(Succeed())
		Expect(p.output("c")).To(BeEmpty())
		Expect(p.notes()).To(ConsistOf(Satisfy(isGone)))
		Expect(p.executor.Load().State(ctx, runOf(pipeline, "a").Ref)).To(HaveField("Phase", pipelines.Interrupted))
		Expect(p.offered()).To(Equal(1))
	})

	It("is not repeated for an owner whose status is out of date", func() {
		pipeline := scripts(onePod, `note $NAME`)
		p.request(pipeline, "a")
		p.output("a")
		Eventually(p.executor.Load().State).WithArguments(context.Background(), runOf(pipeline, "a").Ref).Should(Equal(stored))
		Expect(p.executor.Load().Start(context.Background(), runOf(pipeline, "a"))).To(Succeed())
		p.request(pipeline, "b")
		p.output("b")
		Expect(p.notes()).To(Equal([]string{"a", "b"}))
	})

	Describe("whose pod is lost", func() {
		const noRetries = "jobOptions: {backoffLimit: 0}"

		It("takes place in another, and that is not its failure", func(ctx SpecContext) {
			p.request(scripts(noRetries, `note try; case $(grep -c . $SHARED/notes) in 1) kill -9 $PPID;; 2) await never;; esac`), "a")
			Eventually(p.notes).Should(HaveLen(2))
			for _, pod := range p.list() {
				Expect(p.DeletePod(ctx, pod.Namespace, pod.Name)).Error().NotTo(HaveOccurred())
			}
			Expect(p.output("a")).To(BeEmpty())
			Expect(p.costs()[0]).To(Equal(3))
		})

		It("fails if it brings down one pod after another", func() {
			p.request(scripts(noRetries, `note try; kill -9 $PPID`), "a")
			Eventually(p.stateOf("a")).Should(Equal(failed(`container "c0" exited with code 137 and logged nothing`)))
			Expect(p.notes()).To(HaveLen(toleratedLosses + 1))
		})

		It("fails, with those that wait beside it, if no pod survives its start", func() {
			p.locked(func() { p.crashing = true })
			p.request(scripts("jobOptions: {backoffLimit: 1}", "true"), "a", "b")
			for _, name := range []string{"a", "b"} {
				Eventually(p.stateOf(name)).Should(Equal(failed(`container "c0" exited with code 128: no such user`)))
			}
			Expect(p.costs()[0]).To(BeNumerically(">=", toleratedLosses+2))
		})

		It("fails at once if it ran out of memory", func() {
			p.touch("out-of-memory")
			p.request(scripts(noRetries, `note try; kill -9 $PPID`), "a")
			Eventually(p.stateOf("a")).Should(Equal(failed(`container "c0" exited with code 137: it ran out of memory; raise its resources.limits.memory`)))
			Expect(p.notes()).To(HaveLen(1))
		})
	})
})
