package standin_test

import (
	"context"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	containers  = `containers: [{name: c, image: example}]`
	podTemplate = `selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {` + containers + `}}`
	jobTemplate = `template: {spec: {restartPolicy: Never, ` + containers + `}}`
)

func workload(version, kind, spec string) string {
	return `{apiVersion: ` + version + `, kind: ` + kind + `, metadata: {generateName: w-}, spec: {` + spec + `}}`
}

var workloads = []struct{ name, manifest, edit string }{
	{"Deployment", workload("apps/v1", "Deployment", podTemplate), `{"spec":{"replicas":3}}`},
	{"StatefulSet", workload("apps/v1", "StatefulSet", "replicas: 3, "+podTemplate), `{"spec":{"replicas":0}}`},
	{"DaemonSet", workload("apps/v1", "DaemonSet", podTemplate), `{"spec":{"minReadySeconds":5}}`},
	{"ReplicaSet", workload("apps/v1", "ReplicaSet", podTemplate), `{"spec":{"replicas":2}}`},
	{"Job", workload("batch/v1", "Job", jobTemplate), ""},
	{"indexed Job", workload("batch/v1", "Job", "completionMode: Indexed, completions: 3, "+jobTemplate), ""},
	{"Pod", workload("v1", "Pod", containers), `{"spec":{"activeDeadlineSeconds":600}}`},
	{"Pod on a node", workload("v1", "Pod", "nodeName: node, "+containers), ""},
	{"PodDisruptionBudget", workload("policy/v1", "PodDisruptionBudget", "maxUnavailable: 1"), `{"spec":{"maxUnavailable":2}}`},
	{"volume claim", workload("v1", "PersistentVolumeClaim", "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"), ""},
}

func awaitSimulated(ctx context.Context, obj *unstructured.Unstructured) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
		g.Expect(status.Compute(obj)).To(HaveField("Status", status.CurrentStatus))
		g.Expect(yaml.Marshal(obj.Object["status"])).To(ContainSubstring("simulated"))
	}).Should(Succeed())
}

var _ = Describe("workloads", func() {
	for _, each := range workloads {
		It("keeps a "+each.name+" Current, and lets it be deleted", func(ctx SpecContext) {
			obj := create(ctx, each.manifest)
			awaitSimulated(ctx, obj)
			if each.edit != "" {
				patch(ctx, obj, each.edit)
				awaitSimulated(ctx, obj)
			}
			Expect(cluster.Client.Delete(ctx, obj)).To(Succeed())
			Eventually(exists(ctx, obj)).Should(BeFalse())
		})
	}

	It("writes nothing once they have settled, also after a restart", func(ctx SpecContext) {
		for _, each := range workloads {
			awaitSimulated(ctx, create(ctx, each.manifest))
		}
		stopStandIn()
		settled := writes.Load()
		marker := create(ctx, workloads[0].manifest)
		startStandIn()
		awaitSimulated(ctx, marker)
		Consistently(writes.Load, 2*time.Second).Should(Equal(settled + 1))
	})
})
