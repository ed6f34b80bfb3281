package warm

import (
	"fmt"
	"math/rand"
	"strings"
	"testing/quick"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/runner"
)

var _ = DescribeTable("the size of a pool of at most 10",
	func(now load, want int) { Expect(now.wanted(10)).To(Equal(want)) },
	Entry("does not grow with no queue", load{running: 2, runTime: time.Minute}, 0),
	Entry("is one pod until a run has been timed", load{waiting: 100}, 1),
	Entry("stays one for a burst of quick runs", load{waiting: 99, running: 1, runTime: 10 * time.Millisecond}, 1),
	Entry("works a longer one off as fast as a pod starts", load{waiting: 999, running: 1, runTime: 10 * time.Millisecond}, 5),
	Entry("gives each slow run a pod", load{waiting: 3, running: 1, runTime: time.Minute}, 4),
	Entry("adds one beside those that are held", load{waiting: 50, occupied: 2, runTime: time.Millisecond}, 3),
	Entry("stops at the limit", load{waiting: 100_000, runTime: 24 * time.Hour}, 10),
)

var _ = It("gives a queue a pod within the limit, none without a run, and no fewer for a longer queue", func() {
	Expect(quick.Check(func(waiting uint16, running, occupied, limit uint8, milliseconds uint16) bool {
		now := load{int(waiting) + 1, int(running % 8), int(occupied % 8), time.Duration(milliseconds) * time.Millisecond}
		longer, most := now, int(limit%100)+1
		longer.waiting *= 2
		pods := now.wanted(most)
		return pods >= min(now.occupied+1, most) && pods <= min(most, now.waiting+now.running+now.occupied) && longer.wanted(most) >= pods
	}, &quick.Config{MaxCount: 2000, Rand: rand.New(rand.NewSource(GinkgoRandomSeed()))})).To(Succeed())
})

var _ = DescribeTable("the pause before a retry",
	func(failures int, want time.Duration) {
		Expect(backoff(failures, firstPause, longestPause)).To(Equal(want))
	},
	Entry(nil, 0, time.Duration(0)), Entry(nil, 1, 10*time.Second), Entry(nil, 3, 40*time.Second), Entry(nil, 1<<30, 5*time.Minute),
)

var _ = DescribeTable("a Promise at v2 that has also v1 retains a pool",
	func(version, hash string, want bool) {
		Expect(retained(pipelines.Revision{Version: version, Hash: hash}, pipelines.Revision{Version: "v2", Hash: "now"}, []string{"v1", "v2"})).To(Equal(want))
	},
	Entry(nil, "v2", "now", true), Entry(nil, "v2", "before", false), Entry(nil, "v1", "any", true), Entry(nil, "v0", "now", false),
)

var _ = It("lets tenants take turns in a queue", func() {
	var q queue
	runs := map[string]*run{}
	for _, name := range []string{"a1", "a2", "a3", "b1", "c1", "b2"} {
		runs[name] = &run{ref: pipelines.Ref{ID: name, Owner: pipelines.Owner{Namespace: name[:1]}}}
		q.push(runs[name])
	}
	q.remove(runs["c1"])
	q.remove(runs["c1"])
	var order []string
	for q.size > 0 {
		order = append(order, q.pop().ref.ID)
	}
	Expect(order).To(Equal([]string{"a1", "b1", "a2", "b2", "a3"}))
	Expect(q.lines).To(BeEmpty())
})

var _ = DescribeTable("what keeps a pipeline from a warm pod",
	func(volume, first, second, want string) {
		why := obstacle(runOf(pipelineOf(fmt.Sprintf("{volumes: [{name: v, %s}], containers: [{name: a, command: [x], %s}, {name: b, %s}]}", volume, first, second)), "any"))
		if want == "" {
			Expect(why).To(BeEmpty())
		} else {
			Expect(why).To(HavePrefix(want))
		}
	},
	Entry(nil, "secret: {secretName: s}", "volumeMounts: [{name: v, mountPath: /a, subPath: key}]", "volumeMounts: [{name: v, mountPath: /b}]", ""),
	Entry(nil, "", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, {name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]", "", ""),
	Entry(nil, "", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]", "", `container "a" reads its pod's metadata.name`),
	Entry(nil, "", "env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]", "", `container "a" reads the variable A from a file`),
	Entry(nil, "downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.labels}}]}", "", "", `volume "v" reads its pod's metadata.labels`),
	Entry(nil, "projected: {sources: [{downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.uid}}]}}]}", "", "", `volume "v" reads its pod's metadata.uid`),
	Entry(nil, "ephemeral: {}", "", "", `volume "v" is made anew`),
	Entry(nil, "csi: {driver: d}", "", "", `volume "v" is made anew`),
	Entry(nil, "", "imagePullPolicy: Never", "", ""),
	Entry(nil, "", "", "imagePullPolicy: Never", `container "b" has no command`),
	Entry(nil, "hostPath: {path: /h}", "volumeMounts: [{name: v, mountPath: /a, subPathExpr: $(KRATIX_OBJECT_NAME)}]", "", `container "a" has a subPathExpr`),
	Entry(nil, "", "volumeMounts: [{name: v, mountPath: /a, subPath: a}]", "volumeMounts: [{name: v, mountPath: /b, subPath: ab}]", ""),
	Entry(nil, "", "volumeMounts: [{name: v, mountPath: /a}]", "volumeMounts: [{name: v, mountPath: /b, subPath: b}]", `container "b" mounts a subPath of volume "v"`),
	Entry(nil, "secret: {secretName: s}", "volumeMounts: [{name: v, mountPath: /kratix/output/s}]", "", `container "a" has a mount within /kratix/output`),
	Entry(nil, "", "volumeMounts: [{name: v, mountPath: /.troth/x}]", "", `container "a" has a mount in /.troth`),
)

var _ = DescribeTable("a pipeline that takes variables from a Secret is a Job if it may write that for a later container",
	func(rule, first, second string, want bool) {
		why := obstacle(runOf(pipelineOf(fmt.Sprintf("{rbac: {permissions: [{apiGroups: [''], %s}]}, containers: [{name: a, %s}, {name: b, %s}]}", rule, first, second)), "any"))
		Expect(strings.Contains(why, `write the Secret "s"`)).To(Equal(want), why)
	},
	Entry(nil, "resources: [secrets], verbs: [patch]", "", "envFrom: [{secretRef: {name: s}}]", true),
	Entry(nil, "resources: ['*'], verbs: ['*'], resourceNames: [s]", "", "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}]", true),
	Entry(nil, "resources: [secrets], verbs: [patch]", "envFrom: [{secretRef: {name: s}}]", "", false),
	Entry(nil, "resources: [secrets], verbs: [get, create]", "", "envFrom: [{secretRef: {name: s}}]", false),
	Entry(nil, "resources: [secrets], verbs: [patch], resourceNames: [other]", "", "envFrom: [{secretRef: {name: s}}]", false),
	Entry(nil, "resources: [configmaps], verbs: [patch]", "", "envFrom: [{secretRef: {name: s}}]", false),
)

var _ = DescribeTable("a new leader waits for a silent pod for as long as that may come back",
	func(namespace, promise string, term time.Duration, want bool) {
		silent := &member{inherited: true, pod: &corev1.Pod{Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		}}}
		e := &Executor{timing: usualTiming, leadingSince: time.Now().Add(-term), pools: map[poolKey]*pool{}}
		e.poolAt(poolKey{"team", "configure"}, charter{Promise: "shop"}).join(silent)
		Expect(e.mustering(e.poolAt(poolKey{namespace, "delete"}, charter{Promise: promise}))).To(Equal(want))
	},
	Entry(nil, "team", "shop", 20*time.Second, true), Entry(nil, "team", "shop", absenceLimit, false),
	Entry(nil, "other", "shop", time.Second, false), Entry(nil, "team", "other", time.Second, false),
)

var _ = It("lets a pipeline of the 2022 format be warm", func() {
	Expect(obstacle(runOf(container.LegacyPipeline([]string{"a", "b"}), "any"))).To(BeEmpty())
})

var _ = Describe("a warm pod", func() {
	pipeline := scriptless()
	podFor := func(name string) *corev1.Pod {
		return build(runOf(pipeline, name), job.Endpoint{Image: "troth"}, "stamp")
	}

	It("holds nothing of the run that it was made for", func() {
		Expect(podFor("one")).To(Equal(podFor("another")))
	})

	It("has its token in Troth's container alone, and lets no other write the runner or the input", func() {
		Expect(podFor("one").Spec.Containers).To(HaveExactElements(
			HaveField("VolumeMounts", ContainElement(HaveField("MountPath", WithTransform(func(dir string) string { return dir + "/token" }, Equal(runner.TokenFile))))),
			HaveField("VolumeMounts", ConsistOf(append(container.ContractMounts(), corev1.VolumeMount{Name: ownVolume, MountPath: "/.troth", ReadOnly: true}))),
		))
	})
})

func scriptless() *api.Pipeline {
	pipeline := &api.Pipeline{}
	pipeline.Spec.Containers = []api.Container{{Name: "c", Image: "i", Command: []string{"x", "$(KRATIX_OBJECT_NAME)"}}}
	return pipeline
}
