package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/pipelines/sdk"
)

func TestPipeline(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "PostgreSQL pipeline")
}

const image = "example.com/postgres:17"

type result struct {
	service corev1.Service
	budget  policyv1.PodDisruptionBudget
	set     appsv1.StatefulSet
	sdk.Result
}

func renderText(fields, image string) (sdk.Result, error) {
	GinkgoHelper()
	var wanted request
	Expect(yaml.Unmarshal([]byte("metadata: {namespace: shop, name: orders}\n"+fields), &wanted)).To(Succeed())
	GinkgoT().Setenv("POSTGRES_IMAGE", image)
	return render(context.Background(), sdk.Run{}, wanted)
}

func resultOf(fields string) (r result) {
	GinkgoHelper()
	var err error
	r.Result, err = renderText(fields, image)
	Expect(err).NotTo(HaveOccurred())
	documents := strings.Split(string(r.Files["server.yaml"]), "\n---\n")
	Expect(documents).To(HaveLen(3))
	for i, into := range []any{&r.service, &r.budget, &r.set} {
		Expect(yaml.UnmarshalStrict([]byte(documents[i]), into)).To(Succeed())
	}
	return r
}

var _ = DescribeTable("a request",
	func(fields, memory, storage, environment, whenDeleted string) {
		r := resultOf(fields)
		pod := r.set.Spec.Template
		Expect(pod.Spec.Containers[0].Image).To(Equal(image))
		Expect(pod.Spec.Containers[0].Resources.Limits.Memory().String()).To(Equal(memory))
		Expect(r.set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String()).To(Equal(storage))
		Expect(r.set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted).To(BeEquivalentTo(whenDeleted))
		Expect(r.Destination).To(Equal(map[string]string{"environment": environment}))
		Expect(r.Status).To(And(HaveField("Host", r.service.Name+".postgresql.svc"), HaveField("Port", 5432), HaveField("Storage", storage)))
		const instance = "app.kubernetes.io/instance"
		for _, labels := range []map[string]string{pod.Labels, r.service.Spec.Selector, r.budget.Spec.Selector.MatchLabels} {
			Expect(labels).To(HaveKeyWithValue(instance, r.set.Name))
		}
		Expect(r.budget.Spec.MaxUnavailable.IntValue()).To(BeNumerically(">=", 1))
	},
	Entry("with no spec is small and for dev", "", "256Mi", "1Gi", "dev", "Delete"),
	Entry("for prod keeps its data", "spec: {size: medium, environment: prod}", "1Gi", "10Gi", "prod", "Retain"),
	Entry("that is large", "spec: {size: large}", "4Gi", "100Gi", "dev", "Delete"),
	Entry("that was resized keeps its first storage", "spec: {size: large}\nstatus: {storage: 1Gi}", "4Gi", "1Gi", "dev", "Delete"),
)

var _ = DescribeTable("a bad request or Promise",
	func(fields, image, message string) {
		Expect(renderText(fields, image)).Error().To(MatchError(ContainSubstring(message)))
	},
	Entry(nil, "spec: {size: huge}", image, `spec.size is "huge"`),
	Entry(nil, "spec: {environment: qa}", image, `spec.environment is "qa"`),
	Entry(nil, "", "", "POSTGRES_IMAGE"),
)

var _ = It("makes each server a password once", func() {
	step := resultOf("").set.Spec.Template.Spec.InitContainers[0]
	passwordAt := func(file string) string {
		command := exec.Command(step.Command[0], append(step.Command[1:], step.Args...)...)
		command.Env = append(os.Environ(), step.Env[0].Name+"="+file)
		Expect(command.CombinedOutput()).To(BeEmpty())
		password, err := os.ReadFile(file)
		Expect(password, err).To(MatchRegexp(`^[\w.]{32}\n$`))
		return string(password)
	}
	file := filepath.Join(GinkgoT().TempDir(), "password")
	first := passwordAt(file)
	Expect(passwordAt(file)).To(Equal(first))
	Expect(passwordAt(file + "-other")).NotTo(Equal(first))
})
