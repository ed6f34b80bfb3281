package definition

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/config"
	"github.com/troth-platform/troth/lib/crdschema"
	"github.com/troth-platform/troth/pipelines"
)

type props = apiextensionsv1.JSONSchemaProps

// AppliedAnnotation marks the CRD that a Promise serves, with a hash of it as it was sent, before the API server's defaults.
const AppliedAnnotation = "troth.dev/applied"

// Resource is where a CRD's requests are served: at the storage version if that is served, else at the first that is.
func Resource(crd *apiextensionsv1.CustomResourceDefinition) schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural}
	for _, version := range crd.Spec.Versions {
		if version.Served && (version.Storage || resource.Version == "") {
			resource.Version = version.Name
		}
	}
	return resource
}

// Schema is that of a CRD's Resource, the version at which pipelines read requests. It is nil if crd is.
func Schema(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.JSONSchemaProps {
	if crd == nil {
		return nil
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == Resource(crd).Version && version.Schema != nil {
			return version.Schema.OpenAPIV3Schema
		}
	}
	return nil
}

func hasAPI(written *runtime.RawExtension) bool {
	return written != nil && !slices.Contains([]string{"", "null", "{}"}, string(written.Raw))
}

// readAPI ignores unknown keys, as Kratix does. What the API server checks is left to it.
func readAPI(promise string, written *runtime.RawExtension) (*apiextensionsv1.CustomResourceDefinition, error) {
	if !hasAPI(written) {
		return nil, nil
	}
	var authors apiextensionsv1.CustomResourceDefinition
	if err := json.Unmarshal(written.Raw, &authors); err != nil {
		return nil, err
	}
	if err := checkAPI(&authors); err != nil {
		return nil, err
	}
	status, err := statusSchema()
	if err != nil {
		return nil, err
	}
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: authors.Name, Labels: authors.Labels, Annotations: authors.Annotations},
		Spec:       authors.Spec,
	}
	metav1.SetMetaDataLabel(&crd.ObjectMeta, api.PromiseNameLabel, promise)
	for i := range crd.Spec.Versions {
		complete(&crd.Spec.Versions[i], status)
	}
	return crd, nil
}

func checkAPI(crd *apiextensionsv1.CustomResourceDefinition) error {
	wanted := apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	switch {
	case crd.GroupVersionKind() != wanted:
		return fmt.Errorf("it must have apiVersion %s and kind %s", wanted.GroupVersion(), wanted.Kind)
	case crd.Name == "" || strings.Contains(crd.Name, "/"):
		return errors.New("metadata.name must be <plural>.<group>")
	case crd.Spec.Scope != apiextensionsv1.NamespaceScoped:
		return fmt.Errorf("spec.scope must be Namespaced, not %q", crd.Spec.Scope)
	case crd.Spec.Group == api.GroupVersion.Group || crd.Spec.Group == troth.GroupVersion.Group:
		return fmt.Errorf("the group %s is the platform's own; choose another", crd.Spec.Group)
	case Resource(crd).Version == "":
		return errors.New("spec.versions needs a version with served: true")
	}
	for i, version := range crd.Spec.Versions {
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			return fmt.Errorf("spec.versions[%d] needs schema.openAPIV3Schema", i)
		}
	}
	return nil
}

// complete adds what the platform needs to one version of an API.
func complete(version *apiextensionsv1.CustomResourceDefinitionVersion, status props) {
	version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	root := version.Schema.OpenAPIV3Schema
	// A request's name goes into label values. Any stricter rule of the author's stays.
	name := root.Properties["metadata"].Properties["name"]
	name.Type = "string"
	if limit := int64(validation.LabelValueMaxLength); name.MaxLength == nil || *name.MaxLength > limit {
		name.MaxLength = &limit
	}
	metadata := root.Properties["metadata"]
	metadata.Type, metadata.Properties = "object", with(metadata.Properties, "name", name)
	root.Properties = with(with(root.Properties, "metadata", metadata), "status", status)

	if len(version.AdditionalPrinterColumns) == 0 {
		version.AdditionalPrinterColumns = []apiextensionsv1.CustomResourceColumnDefinition{
			{Name: "message", Type: "string", JSONPath: ".status.message"},
			{Name: "status", Type: "string", JSONPath: `.status.conditions[?(@.type=="Reconciled")].message`},
			{Name: "Ready", Type: "string", JSONPath: ".status.troth.ready.status"},
			{Name: "Destination", Type: "string", JSONPath: ".status.troth.destinationNames"},
			{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
			{Name: "Cause", Type: "string", Priority: 1, JSONPath: ".status.troth.ready.message"},
		}
	}
}

func with(properties map[string]props, key string, value props) map[string]props {
	extended := map[string]props{}
	maps.Copy(extended, properties)
	extended[key] = value
	return extended
}

// statusSchema is that of every request: the part that a Promise's status has
// too, with conditions as loose as pipelines write them, and room for any other key.
var statusSchema = sync.OnceValues(func() (props, error) {
	generated, err := config.Manifests.ReadFile("crd/platform.kratix.io_promises.yaml")
	if err != nil {
		return props{}, err
	}
	var promises apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(generated, &promises); err != nil {
		return props{}, err
	}
	status := props{Type: "object", XPreserveUnknownFields: new(true), Properties: map[string]props{}}
	for _, key := range pipelines.SharedStatusKeys() {
		status.Properties[key] = promises.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties[key]
	}
	delete(status.Properties["troth"].Properties, "rollout")
	// kstatus takes an object with no status for a healthy one.
	status.Default = &apiextensionsv1.JSON{Raw: []byte(`{"conditions":[{"type":"Reconciling","status":"True","reason":"Progressing",` +
		`"message":"Waiting for the platform","lastTransitionTime":"1970-01-01T00:00:00Z"}]}`)}
	text := props{Type: "string"}
	status.Properties["conditions"] = props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &props{
		Type: "object",
		Properties: map[string]props{
			"type": text, "status": text, "reason": text, "message": text,
			"lastTransitionTime": {Type: "string", Format: "date-time"},
			"observedGeneration": {Type: "integer", Format: "int64"},
		},
	}}}
	return status, nil
})

// outlineOf gives nil for a schema that the API server would not take.
func outlineOf(external *props) *structural.Structural {
	if external == nil {
		return nil
	}
	outline, _, _ := crdschema.Convert(external)
	return outline
}

// WithoutUnknown gives a request without the fields that this definition's schema lacks. One at another version of the API is left as it is.
func (d *Definition) WithoutUnknown(request *unstructured.Unstructured) *unstructured.Unstructured {
	if d.outline() == nil || request.GroupVersionKind().Version != Resource(d.CRD).Version {
		return request
	}
	known := request.DeepCopy()
	pruning.Prune(known.Object, d.outline(), true)
	return known
}
