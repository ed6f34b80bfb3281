package offline

import (
	"context"
	"regexp"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
)

// The server's own form of a CRD lifts what all versions share out of them, and its errors name that form.
var (
	lifted = regexp.MustCompile(`^spec\.(validation|subresources|additionalPrinterColumns|selectableFields)\b`)
	named  = strings.NewReplacer("spec.versions[0].validation", "spec.versions[0].schema", ".JSONPath", ".jsonPath",
		"spec.conversion.webhookClientConfig", "spec.conversion.webhook.clientConfig",
		"spec.conversion.conversionReviewVersions", "spec.conversion.webhook.conversionReviewVersions")
)

// checkCRD judges a new CRD, which is written at the path prefix, as the API server does. It gives nil for one that would be refused.
func (f *findings) checkCRD(ctx context.Context, written *apiextensionsv1.CustomResourceDefinition, prefix string) *API {
	crd := written.DeepCopy()
	crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd.DeepCopy(), &internal, nil); err != nil {
		f.refuse(strings.TrimSuffix(prefix, "."), "%v", err)
		return nil
	}
	faults := validation.ValidateCustomResourceDefinition(ctx, &internal)
	for i, fault := range faults {
		// These follow from spec.versions, which has its own error.
		if len(faults) > 1 && (fault.Field == "spec.version" || strings.HasPrefix(fault.Field, "status.")) {
			continue
		}
		fault.Field = prefix + named.Replace(lifted.ReplaceAllString(fault.Field, "spec.versions[0].$1"))
		f.refuseAll(faults[i : i+1])
	}
	if len(faults) > 0 {
		return nil
	}
	return NewAPI(crd)
}

// AdmitCRD judges a CustomResourceDefinition. The API is nil if there is an error.
func AdmitCRD(ctx context.Context, d *Document) (*API, Problems) {
	f, object := &findings{document: d}, d.DeepCopy()
	if want := apiextensionsv1.SchemeGroupVersion.String(); d.GetAPIVersion() != want {
		f.refuse("apiVersion", "Kubernetes no longer serves %s; write the CRD at %s", d.GetAPIVersion(), want)
		return nil, f.problems
	}
	conform[apiextensionsv1.CustomResourceDefinition](f, object.Object, "", Error)
	crd, err := decode[apiextensionsv1.CustomResourceDefinition](object.Object)
	if err != nil {
		f.refuse("", "%v", err)
		return nil, f.problems.sorted()
	}
	crd.Namespace, crd.ManagedFields = "", nil
	served := f.checkCRD(ctx, crd, "")
	if f.refused() {
		served = nil
	}
	return served, f.problems.sorted()
}
