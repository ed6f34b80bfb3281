package offline

import (
	"io/fs"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/config"
)

var (
	promiseAPI = sync.OnceValue(func() *API { return embeddedAPI("crd/" + api.GroupVersion.Group + "_promises.yaml") })

	// platformAPIs are those of Troth's own kinds.
	platformAPIs = sync.OnceValue(func() map[schema.GroupKind]*API {
		apis := map[schema.GroupKind]*API{}
		files, _ := fs.Glob(config.Manifests, "crd/platform.*.yaml")
		for _, file := range files {
			one := embeddedAPI(file)
			apis[one.Kind().GroupKind()] = one
		}
		return apis
	})
)

// embeddedAPI panics, since the file is generated and compiled in.
func embeddedAPI(file string) *API {
	var crd apiextensionsv1.CustomResourceDefinition
	content, err := config.Manifests.ReadFile(file)
	if err == nil {
		err = yaml.Unmarshal(content, &crd)
	}
	if err != nil {
		panic(err)
	}
	return NewAPI(&crd)
}
