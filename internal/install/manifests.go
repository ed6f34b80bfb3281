package install

import (
	"io/fs"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/troth-platform/troth/config"
)

// Manifests are what `kubectl apply -k config/default` applies, in that order.
func Manifests() ([]*unstructured.Unstructured, error) { return manifests(Options{}) }

// ManifestsWith are Manifests with another image.
func ManifestsWith(image string) ([]*unstructured.Unstructured, error) {
	return manifests(Options{Image: image})
}

func manifests(options Options) ([]*unstructured.Unstructured, error) {
	all, err := kustomized()
	var objects []*unstructured.Unstructured
	for _, object := range all {
		// With nothing behind them, the webhooks would refuse every Promise.
		if options.WithoutDeployment && (isDeployment(object) || strings.HasSuffix(object.GetKind(), "WebhookConfiguration")) {
			continue
		}
		if object = object.DeepCopy(); isDeployment(object) && options.Image != "" {
			soleContainer(object)["image"] = options.Image
		}
		objects = append(objects, object)
	}
	return objects, err
}

// kustomized is built once, and never changed.
var kustomized = sync.OnceValues(func() ([]*unstructured.Unstructured, error) {
	files := filesys.MakeFsInMemory()
	if err := fs.WalkDir(config.Manifests, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := config.Manifests.ReadFile(name)
		if err != nil {
			return err
		}
		return files.WriteFile("/"+name, content)
	}); err != nil {
		return nil, err
	}
	settings := krusty.MakeDefaultOptions()
	settings.Reorder = krusty.ReorderOptionLegacy // As kubectl orders them: the namespace and CRDs first.
	built, err := krusty.MakeKustomizer(settings).Run(files, "/default")
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, resource := range built.Resources() {
		object := &unstructured.Unstructured{}
		encoded, err := resource.MarshalJSON()
		if err == nil {
			err = object.UnmarshalJSON(encoded)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
})

func isDeployment(object *unstructured.Unstructured) bool { return object.GetKind() == "Deployment" }

// soleContainer is part of an embedded Deployment, so a change to it is one to that.
func soleContainer(deployment *unstructured.Unstructured) map[string]any {
	containers, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "template", "spec", "containers")
	return containers.([]any)[0].(map[string]any)
}
