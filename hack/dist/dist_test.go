//go:build long

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/programs"
	"github.com/troth-platform/troth/lib/version"
)

func TestDist(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "dist")
}

const image = "registry.example.com/troth:1"

var _ = Describe("a release", Ordered, func() {
	var out, helm, binary string
	const chartFile = "troth-" + version.Number + ".tgz"
	execute := func(program string, args ...string) ([]byte, error) {
		command := exec.Command(program, args...)
		command.Dir, command.Stderr = out, GinkgoWriter
		return command.Output()
	}
	parse := func(text []byte, err error) (objects []*unstructured.Unstructured) {
		GinkgoHelper()
		Expect(err).NotTo(HaveOccurred())
		parsed, err := manifest.Parse(map[string][]byte{"all.yaml": text})
		Expect(err).NotTo(HaveOccurred())
		for _, object := range parsed {
			objects = append(objects, object.Unstructured)
		}
		return objects
	}
	pick := func(objects []*unstructured.Unstructured, kind string, into any) {
		GinkgoHelper()
		at := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == kind })
		Expect(at).NotTo(BeNumerically("<", 0), kind)
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[at].Object, into, true)).To(Succeed())
	}
	BeforeAll(func(ctx SpecContext) {
		var err error
		helm, err = programs.Find(ctx, programs.Helm, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		out, binary = GinkgoT().TempDir(), filepath.Join(GinkgoT().TempDir(), "linux_arm64", "troth")
		Expect(os.Mkdir(filepath.Dir(binary), 0o755)).To(Succeed())
		Expect(os.WriteFile(binary, []byte("#!/bin/sh\necho it runs"), 0o644)).To(Succeed())
		Expect(run("../..", out, image, []string{binary})).To(Succeed())
	})

	It("has checksums that hold, and are the same each time", func() {
		Expect(execute("sha256sum", "-c", "checksums.txt")).To(MatchRegexp(`^(\S+: OK\n){3}$`))
		again := GinkgoT().TempDir()
		Expect(run("../..", again, image, []string{binary})).To(Succeed())
		Expect(execute("cmp", "checksums.txt", filepath.Join(again, "checksums.txt"))).To(BeEmpty())
	})

	It("has an archive with the command, also as kubectl's plugin", func() {
		unpacked := GinkgoT().TempDir()
		Expect(execute("tar", "-xzf", "troth_"+version.Number+"_linux_arm64.tar.gz", "-C", unpacked)).To(BeEmpty())
		Expect(execute(filepath.Join(unpacked, "kubectl-troth"))).To(BeEquivalentTo("it runs\n"))
	})

	It("has a manifest and a chart that give what troth install applies", func() {
		want, err := install.ManifestsWith(image)
		Expect(err).NotTo(HaveOccurred())
		Expect(parse(os.ReadFile(filepath.Join(out, "install.yaml")))).To(Equal(want))

		Expect(execute(helm, "lint", "--strict", chartFile)).To(ContainSubstring("0 chart(s) failed"))
		for _, object := range want {
			if kind := object.GetKind(); kind == "CustomResourceDefinition" || kind == "Namespace" {
				Expect(unstructured.SetNestedField(object.Object, "keep", "metadata", "annotations", "helm.sh/resource-policy")).To(Succeed())
			}
		}
		Expect(parse(execute(helm, "template", chartFile))).To(ConsistOf(want))
		Expect(parse(execute(helm, "template", chartFile, "--namespace", api.SystemNamespace))).To(ConsistOf(want[1:]))
	})

	It("has a chart that takes values, and refuses unknown ones", func() {
		values := filepath.Join(GinkgoT().TempDir(), "values.yaml")
		Expect(os.WriteFile(values, []byte(`{replicas: 3, resources: {limits: {memory: 4Gi}}, env: [{name: HTTPS_PROXY, value: "{{ a }}"}], nodeSelector: {pool: system},
  podAnnotations: {a: b}, serviceAccountAnnotations: {role: writer}, settings: {numberOfJobsToKeep: 2}}`), 0o644)).To(Succeed())
		objects := parse(execute(helm, "template", chartFile, "--values", values))
		var deployment appsv1.Deployment
		var account corev1.ServiceAccount
		var settings corev1.ConfigMap
		pick(objects, "Deployment", &deployment)
		pick(objects, "ServiceAccount", &account)
		pick(objects, "ConfigMap", &settings)
		pod := deployment.Spec.Template
		Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))
		Expect(pod.Spec.NodeSelector).To(HaveKeyWithValue("pool", "system"))
		Expect(pod.Annotations).To(And(HaveKeyWithValue("a", "b"), HaveKey("troth.dev/settings")))
		Expect(pod.Spec.Containers[0].Env).To(ContainElements(HaveField("Name", "POD_NAME"), corev1.EnvVar{Name: "HTTPS_PROXY", Value: "{{ a }}"}))
		Expect(pod.Spec.Containers[0].Resources.Limits.Memory().String()).To(Equal("4Gi"))
		Expect(pod.Spec.Containers[0].Resources.Requests).NotTo(BeEmpty())
		Expect(account.Annotations).To(HaveKeyWithValue("role", "writer"))
		Expect(settings.Data["config"]).To(MatchYAML("numberOfJobsToKeep: 2"))
		_, err := execute(helm, "template", chartFile, "--set", "replicaCount=3")
		Expect(err).To(HaveOccurred())
	})
})
