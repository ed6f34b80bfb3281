package webhook

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	defaultTimeout = 10 * time.Second
	// A call occupies one of its Promise's reconcilers, so none may take long.
	maxTimeout    = time.Minute
	maxChildTypes = 32

	version1, version2    = "v1", "v2"
	modeLoose, modeStrict = "loose", "strict"
)

// Validate says what is wrong with a pipeline's webhook, without calling it.
func Validate(spec *api.Webhook, at *field.Path) field.ErrorList {
	errs := validateHook(&spec.Sync, at.Child("sync"))
	if spec.Finalize != nil {
		errs = append(errs, validateHook(spec.Finalize, at.Child("finalize"))...)
	}
	if spec.Customize != nil {
		errs = append(errs, validateHook(spec.Customize, at.Child("customize"))...)
	}
	if spec.ResyncPeriodSeconds < 0 {
		errs = append(errs, field.Invalid(at.Child("resyncPeriodSeconds"), spec.ResyncPeriodSeconds, "must be 1 or more; leave it out for no resync"))
	}
	return append(errs, validateChildTypes(spec.ChildResources, at.Child("childResources"))...)
}

func validateHook(hook *api.Hook, at *field.Path) (errs field.ErrorList) {
	if hook.URL == "" {
		errs = append(errs, field.Required(at.Child("url"), "give the hook's address, such as http://hook.my-namespace/sync"))
	} else if problem := addressProblem(hook.URL); problem != "" {
		// The value may hold a password.
		errs = append(errs, field.Invalid(at.Child("url"), field.OmitValueType{}, problem))
	}
	if timeout := hook.Timeout; timeout != nil && (timeout.Duration <= 0 || timeout.Duration > maxTimeout) {
		errs = append(errs, field.Invalid(at.Child("timeout"), timeout.Duration.String(),
			fmt.Sprintf("must be above 0 and at most %.0fs; a slow hook can answer at once, with resyncAfterSeconds", maxTimeout.Seconds())))
	}
	switch {
	case hook.CABundle == "":
	case !x509.NewCertPool().AppendCertsFromPEM([]byte(hook.CABundle)):
		errs = append(errs, field.Invalid(at.Child("caBundle"), field.OmitValueType{}, "holds no certificate; give PEM text, not base64"))
	case strings.HasPrefix(strings.ToLower(hook.URL), "http:"):
		errs = append(errs, field.Forbidden(at.Child("caBundle"), "has no effect on plain HTTP; use an https:// url, or leave it out"))
	}
	if ref := hook.SecretRef; ref != nil {
		errs = append(errs, invalid(at.Child("secretRef", "name"), ref.Name, validation.IsDNS1123Subdomain(ref.Name))...)
		if ref.Namespace != "" {
			errs = append(errs, invalid(at.Child("secretRef", "namespace"), ref.Namespace, validation.IsDNS1123Label(ref.Namespace))...)
		}
	}
	errs = append(errs, oneOf(at.Child("version"), hook.Version, version1, version2)...)
	return append(errs, oneOf(at.Child("responseUnmarshalMode"), hook.ResponseUnmarshalMode, modeLoose, modeStrict)...)
}

func addressProblem(address string) string {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https"):
		return "must start with http:// or https:// and name a host, such as http://hook.my-namespace/sync"
	case parsed.User != nil:
		return "must not hold credentials; put username and password in a Secret, and name it in secretRef"
	}
	return ""
}

func validateChildTypes(types []api.ChildResource, at *field.Path) (errs field.ErrorList) {
	if len(types) > maxChildTypes {
		return field.ErrorList{field.TooMany(at, len(types), maxChildTypes)}
	}
	seen := map[schema.GroupResource]bool{}
	for i, child := range types {
		at := at.Index(i)
		errs = append(errs, validateType(child.APIVersion, child.Resource, at)...)
		// Two versions of one resource are the same objects.
		resource := schema.FromAPIVersionAndKind(child.APIVersion, "").GroupVersion().WithResource(child.Resource).GroupResource()
		if seen[resource] {
			errs = append(errs, field.Duplicate(at.Child("resource"), resource.String()))
		}
		seen[resource] = true

		method, methodAt := child.UpdateStrategy.Method, at.Child("updateStrategy", "method")
		if method == "RollingRecreate" || method == "RollingInPlace" {
			errs = append(errs, field.Invalid(methodAt, string(method), fmt.Sprintf(
				"%s is not supported; use %s and have the hook change one child at a time, or return a Deployment or StatefulSet, which rolls its own pods",
				method, strings.TrimPrefix(string(method), "Rolling"))))
			continue
		}
		errs = append(errs, oneOf(methodAt, method, api.UpdateOnDelete, api.UpdateRecreate, api.UpdateInPlace)...)
	}
	return errs
}

func validateType(apiVersion, resource string, at *field.Path) (errs field.ErrorList) {
	if version, err := schema.ParseGroupVersion(apiVersion); err != nil || len(validation.IsDNS1035Label(version.Version)) > 0 {
		errs = append(errs, field.Invalid(at.Child("apiVersion"), apiVersion, "must be a version or group/version, such as v1 or apps/v1"))
	}
	if len(validation.IsDNS1035Label(resource)) > 0 {
		errs = append(errs, field.Invalid(at.Child("resource"), resource, "must be the type's plural in lower case, such as replicasets"))
	}
	return errs
}

func invalid(at *field.Path, value string, problems []string) field.ErrorList {
	if len(problems) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(at, value, problems[0])}
}

func oneOf[T ~string](at *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(at, string(value), allowed)}
}
