//go:build long

package authoring_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/test/samplekit"
	"github.com/troth-platform/troth/test/scene"
)

var _ = It("renders every sample to the bytes, the status and the Destinations that the platform gives it", func(ctx SpecContext) {
	store, err := images.Default()
	Expect(err).NotTo(HaveOccurred())
	samplekit.LoadImages(ctx, store)
	hook := samplekit.StartHook(ctx)

	s, git := cluster.NewScene()
	fleet := map[string]labels.Set{
		"dev": {"environment": "dev"}, "prod": {"environment": "prod"}, "platform": {"environment": "platform"}, "proxy": {"role": "proxy", "zone": "internal"},
	}
	for name, set := range fleet {
		destination := s.NewDestination(name)
		if destination.Labels = set; name != "dev" {
			s.Create(destination)
			continue
		}
		destination.Spec.StrictMatchLabels, destination.Spec.Agent = false, &api.AgentSpec{}
		s.Create(destination)
		s.Agent(destination, cluster.Config, cluster.Config)
	}
	// stored gives the store's files by their paths below a Destination's root.
	stored := func(destination string) map[string]string {
		files := map[string]string{}
		for name, content := range git.Files() {
			if at, below, _ := strings.Cut(name, "/"); (at == destination || destination == "") && !strings.HasPrefix(below, layout.IndexDir) {
				files[below] = string(content)
			}
		}
		return files
	}

	var promises, requests []*unstructured.Unstructured
	folders := map[*unstructured.Unstructured]string{}
	for _, sample := range samplekit.Names() {
		folder := filepath.Join(samplekit.Dir(), sample)
		for name, text := range scene.FilesIn(folder) {
			if name == render.PromiseFile {
				promises = append(promises, parse(strings.ReplaceAll(text, "http://blue-green-hook.blue-green", hook)))
				folders[promises[len(promises)-1]] = folder
			} else if strings.HasPrefix(name, "request") {
				requests = append(requests, parse(text))
				folders[requests[len(requests)-1]] = folder
			}
		}
		Expect(folders[requests[len(requests)-1]]).To(Equal(folder), "it has no request")
	}
	written := map[*unstructured.Unstructured]*unstructured.Unstructured{}
	for _, object := range slices.Concat(promises, requests) {
		written[object] = object.DeepCopy()
		s.Create(object)
	}

	By("doing for the compound sample what an agent on the platform would")
	const part = "resources/default/app/shop/database/5058f/database.yaml"
	Eventually(stored).WithArguments("platform").Should(HaveKey(part))
	database := parse(stored("platform")[part])
	written[database], folders[database] = database.DeepCopy(), filepath.Join(samplekit.Dir(), "postgresql")
	s.Create(database)
	requests = append(requests, database)
	for _, object := range slices.Concat(promises, requests) {
		s.AwaitReady(object)
	}

	var services corev1.ServiceList
	Expect(cluster.Client.List(ctx, &services, client.InNamespace("default"), client.MatchingLabels{"app.kubernetes.io/name": "web-app"})).To(Succeed())
	Expect(services.Items).To(HaveLen(1))
	// The address is the one value here that a worker chooses.
	worker := fileOf(parse("{apiVersion: v1, kind: Service, metadata: {name: storefront}, spec: {clusterIP: " + services.Items[0].Spec.ClusterIP + "}}"))
	out := GinkgoT().TempDir()
	for _, object := range slices.Concat(promises, requests) {
		args := []string{"render", folders[object], "--out", out, "-o", "json"}
		if object.GetKind() != api.PromiseKind {
			// A hook's children are labelled with it.
			written[object].SetUID(object.GetUID())
			args = append(args, fileOf(written[object]), "--platform", fileOf(current(database)), "--hook", "switch="+hook)
		}
		if object.GetKind() == "WebApp" {
			args = append(args, "--observed", worker)
		}
		var report render.Report
		ended := troth(args...)
		Expect(json.Unmarshal([]byte(ended.Out), &report)).To(Succeed(), ended.Err)
		Expect(report.Outcome).To(Equal(workflow.Succeeded), report.Message)

		var live struct{ Status map[string]any }
		text, err := current(object).MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Unmarshal(text, &live)).To(Succeed())
		for key, value := range report.Status {
			Expect(live.Status).To(HaveKeyWithValue(key, value), object.GetName())
		}
		for _, pipeline := range report.Pipelines {
			for _, group := range pipeline.Groups {
				for _, name := range slices.Sorted(maps.Keys(fleet)) {
					matches := labels.SelectorFromSet(group.MatchLabels).Matches(fleet[name]) && (len(group.MatchLabels) > 0 || name == "dev")
					_, placed := stored(name)[group.Folder+"/"+group.Files[0].Path]
					Expect(placed).To(Equal(matches), "%s on %s", group.Folder, name)
				}
			}
		}
	}
	Expect(len(scene.FilesIn(out))).To(BeNumerically(">", len(requests)))
	Expect(scene.FilesIn(out)).To(Equal(stored("")))

	By("finding no difference in a change that no pipeline reads")
	var relabelled []any
	for _, request := range requests {
		written[request].SetLabels(map[string]string{"unread": "true"})
		relabelled = append(relabelled, written[request])
	}
	Expect(troth("diff", "--kubeconfig", cluster.Kubeconfig, "-f", fileOf(relabelled...), "--hook", "switch="+hook)).To(Equal(outcome{}))
})
