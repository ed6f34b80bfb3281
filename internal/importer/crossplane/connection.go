package crossplane

import (
	"cmp"
	"slices"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/source"
)

// nameSecret reads the name that a function's input gives the Secret.
func (r *run) nameSecret(input *functionInput, at source.Place) {
	ref := input.WriteConnectionSecretToRef
	if ref == nil {
		return
	}
	fields := newObject()
	for key, value := range map[string]string{"name": ref.Name, "namespace": ref.Namespace} {
		if value != "" {
			fields.fields[key] = value
		}
	}
	var tree node = fields
	own := party{write: writer(&tree)}
	routes := map[string]route{"FromCompositeFieldPath": {r.composite(), own, false}, "CombineFromComposite": {r.composite(), own, true}}
	for i := range ref.Patches {
		ref.Patches[i].apply(routes, at.Child("patches").Index(i))
	}
	if r.secretName = get(tree, path{"name"}); get(tree, path{"namespace"}) != nil {
		at.Warn("its namespace is left out, as the Secret goes beside the request")
	}
}

func (r *run) connectionDetails() *api.ConnectionDetails {
	values := map[string]*term{}
	for _, c := range r.composed {
		var secret *term
		lookUpSecret := func() *term {
			if secret == nil {
				secret = r.secretOf(c)
			}
			return secret
		}
		for _, m := range c.mentions {
			for i, detail := range m.ConnectionDetails {
				name, at := cmp.Or(detail.Name, detail.FromConnectionSecretKey), m.at.Child("connectionDetails").Index(i)
				if len(r.xr.secretKeys) > 0 && !slices.Contains(r.xr.secretKeys, name) {
					at.Warn("is left out, as the XRD's connectionSecretKeys lack %s", name)
				} else if value := detail.value(c, lookUpSecret, at); value != nil {
					values[name] = value.or(values[name])
				}
			}
		}
	}
	if len(values) == 0 {
		return nil
	}
	details := &api.ConnectionDetails{Data: map[string]string{}}
	for name, value := range values {
		details.Data[name] = value.template()
	}
	// A legacy composite that names no Secret gets none. Any other gets one by default.
	name := get(certain("request", &r.xr.schema), path{"spec", secretField, "name"}).or(r.secretName)
	if name != nil && r.xr.scope != scopeLegacy {
		name = name.or(certain(`request.metadata.name + "-connection"`, nil).ofKind(kindString))
	}
	if name != nil {
		details.SecretName = name.template()
	}
	return details
}

// value infers a type that is not given, as the mode Resources does. A detail that is not there is left out of the Secret.
func (d *connectionDetail) value(c *resource, secret func() *term, at source.Place) *term {
	switch is := func(kind string) bool { return d.Type == "" || d.Type == kind }; {
	case is("FromValue") && d.Value != nil:
		return constant(*d.Value)
	case is("FromConnectionSecretKey") && d.FromConnectionSecretKey != "":
		if encoded := secret().field(d.FromConnectionSecretKey); encoded != nil {
			return encoded.within(kindString, "string(base64.decode(", "))")
		}
		at.Warn("is left out, as the resource has no spec.%s to read it from", secretField)
	case is("FromFieldPath") && d.FromFieldPath != "":
		if field := c.party().readField(d.FromFieldPath, false, at.Child("fromFieldPath")); field != nil {
			return asText(field)
		}
	default:
		at.Refuse("needs the type FromConnectionSecretKey, FromFieldPath or FromValue, and the field for that type")
	}
	return nil
}

// secretOf adds an externalRef to the Secret that a resource's provider writes, and gives its data.
func (r *run) secretOf(c *resource) *term {
	name := get(c.tree, path{"spec", secretField, "name"})
	if name == nil {
		return nil
	}
	secret := api.ComposedResource{ID: r.ids.Take(c.id + "Secret"), ExternalRef: &api.ExternalRef{APIVersion: "v1", Kind: "Secret"}}
	if secret.ExternalRef.Metadata.Name = name.required().template(); name.isOptional() {
		secret.IncludeWhen = []string{"${" + name.maybe() + ".hasValue()}"}
	}
	if namespace := get(c.tree, path{"spec", secretField, "namespace"}); namespace != nil {
		secret.ExternalRef.Metadata.Namespace = namespace.template()
	}
	r.externals = append(r.externals, external{secret, c.at})
	return certain(secret.ID+".data", nil)
}
