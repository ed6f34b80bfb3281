package scaffold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	celnames "k8s.io/apiserver/pkg/cel"

	"github.com/troth-platform/troth/internal/offline"
)

// wrapped is the operator's object that a request becomes.
type wrapped struct {
	APIVersion, Kind string
	Namespaced       bool
	// Fields are its top-level ones, each with the expression that copies the request's.
	Fields []wrappedField
}

type wrappedField struct{ Name, Value string }

// fromCRD serves the schema of an operator's kind under another name, and delivers the rest of the file as dependencies.
func (p *plan) fromCRD(ctx context.Context, options Options) error {
	documents, problems := offline.ReadFile(options.CRDFile, options.Stdin)
	if err := problems.Err(); err != nil {
		return err
	}
	chosen, err := chooseCRD(documents, options.CRDKind, p.Kind)
	if err != nil {
		return fmt.Errorf("%s %w", options.CRDFile, err)
	}
	served, problems := offline.AdmitCRD(ctx, chosen)
	if served == nil {
		return problems.Err()
	}
	kind := served.Kind()
	switch {
	case kind.Version == "":
		return fmt.Errorf("the CRD %s serves no version; set served: true on one", served.CRD.Name)
	case kind.Group == p.Group:
		return fmt.Errorf("the group %s is the operator's, and one cluster can be both platform and worker; choose another", p.Group)
	}
	at := slices.IndexFunc(served.CRD.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return version.Name == kind.Version
	})
	p.Output, p.Schema = "resource.yaml", requestSchema(served.CRD.Spec.Versions[at].Schema.OpenAPIV3Schema)
	p.Wrapped = &wrapped{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespaced: served.CRD.Spec.Scope == apiextensionsv1.NamespaceScoped}
	for _, name := range keys(p.Schema.Properties) {
		value := "${request.?" + name + "}"
		if escaped, _ := celnames.Escape(name); escaped != name {
			value = fmt.Sprintf("${dyn(request)[?%q]}", name)
		}
		p.Wrapped.Fields = append(p.Wrapped.Fields, wrappedField{name, value})
	}
	p.Example = exampleObject(p.Schema)
	if spec, has := p.Schema.Properties["spec"]; has {
		p.Example["spec"] = example(&spec)
	}
	p.addDependencies(documents)
	return nil
}

func isCRD(d *offline.Document) bool {
	return d.GroupVersionKind().GroupKind() == apiextensionsv1.Kind("CustomResourceDefinition")
}

// chooseCRD takes the one that is asked for, or the only one, or that of the Promise's kind.
func chooseCRD(documents []*offline.Document, asked, own string) (*offline.Document, error) {
	byKind := map[string]*offline.Document{}
	for _, d := range documents {
		if kind, _, _ := unstructured.NestedString(d.Object, "spec", "names", "kind"); isCRD(d) {
			byKind[kind] = d
		}
	}
	kinds := keys(byKind)
	at := slices.IndexFunc(kinds, func(kind string) bool {
		return strings.EqualFold(kind, asked) || asked == "" && (len(kinds) == 1 || strings.EqualFold(kind, own))
	})
	switch {
	case len(kinds) == 0:
		return nil, errors.New("holds no CustomResourceDefinition; give the operator's, such as that of kubectl get crd NAME -o yaml")
	case at < 0:
		return nil, fmt.Errorf("defines %s; name one of them with --crd-kind", strings.Join(kinds, ", "))
	}
	return byKind[kinds[at]], nil
}

// requestSchema leaves out what belongs to the operator's object and not to a request: its identity and its status.
func requestSchema(operators *props) *props {
	schema := operators.DeepCopy()
	own := []string{"apiVersion", "kind", "metadata", "status"}
	for _, name := range own {
		delete(schema.Properties, name)
	}
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return slices.Contains(own, name) })
	schema.XValidations = slices.DeleteFunc(schema.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		return strings.Contains(rule.Rule+rule.MessageExpression+rule.FieldPath, "status")
	})
	if _, has := schema.Properties["spec"]; !has && schema.XPreserveUnknownFields != nil {
		setProperty(schema, "spec", openObject())
	}
	// Only the fields that are named reach the operator.
	schema.XPreserveUnknownFields = nil
	return schema
}

// addDependencies leaves out what was read from a cluster. That is installed already, and the Promise would take it over and delete it with itself.
func (p *plan) addDependencies(documents []*offline.Document) {
	var installed []string
	for _, d := range documents {
		if d.GetUID() != "" {
			installed = append(installed, d.GetKind()+" "+d.GetName())
			continue
		}
		object := d.DeepCopy().Object
		delete(object, "status")
		unstructured.RemoveNestedField(object, "metadata", "creationTimestamp")
		p.Dependencies = append(p.Dependencies, object)
	}
	if len(installed) > 0 {
		p.note("the Promise does not deliver %s, which came from a cluster; each worker needs it in another way", some(installed))
	}
	if slices.ContainsFunc(documents, func(d *offline.Document) bool { return isCRD(d) && d.GetUID() == "" }) {
		p.note("the Promise gives every worker the CRDs in spec.dependencies, and deleting it deletes them with all their objects; remove those that are installed in another way")
	}
}

func some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
