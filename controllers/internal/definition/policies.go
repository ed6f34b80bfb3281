package definition

import (
	"cmp"
	"maps"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/expression"
)

// approvalVariable is what an approval's condition reads.
const approvalVariable = "request"

// Approval is a compiled approval policy.
type Approval struct {
	env  *expression.Env
	when *expression.Expression
}

// Wave is a compiled wave of a rollout. A selector that was left out is nil.
type Wave struct {
	Name                   string
	Requests, Destinations labels.Selector
}

func (d *Definition) readPolicies(policies api.Policies) (err error) {
	at := field.NewPath("spec")
	if key := policies.Placement.TopologyKey; key != "" {
		if errs := validation.ValidateLabelName(key, at.Child("placement", "topologyKey")); len(errs) > 0 {
			return errs[0]
		}
	}
	if policies.Approval != nil {
		if d.Approval, err = readApproval(policies.Approval, d.CRD, at.Child("approval", "when")); err != nil {
			return err
		}
	}
	if policies.Rollout == nil {
		return nil
	}
	for i, written := range policies.Rollout.Waves {
		wave, at := Wave{Name: written.Name}, at.Child("rollout", "waves").Index(i)
		if wave.Requests, err = readSelector(written.RequestSelector, at.Child("requestSelector")); err != nil {
			return err
		}
		if wave.Destinations, err = readSelector(written.DestinationSelector, at.Child("destinationSelector")); err != nil {
			return err
		}
		d.Waves = append(d.Waves, wave)
	}
	return nil
}

func readSelector(written *metav1.LabelSelector, at *field.Path) (labels.Selector, error) {
	if written == nil {
		return nil, nil
	}
	if errs := validation.ValidateLabelSelector(written, validation.LabelSelectorValidationOptions{}, at); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return metav1.LabelSelectorAsSelector(written)
}

func readApproval(policy *api.ApprovalPolicy, crd *apiextensionsv1.CustomResourceDefinition, at *field.Path) (*Approval, error) {
	env, err := expression.NewEnv(map[string]*expression.Type{approvalVariable: expression.FromResourceSchema(Schema(crd))})
	if err != nil {
		return nil, err
	}
	when, errs := env.Compile(cmp.Or(policy.When, "true"), at)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if !when.MayBeBool() {
		return nil, field.Invalid(at, policy.When, "must be true or false, and is "+when.TypeName())
	}
	for _, read := range when.References {
		if path := read.Path; len(path) > 0 && path[0] == "status" || len(path) > 1 && path[0] == "metadata" && path[1] != "name" && path[1] != "namespace" {
			return nil, field.Invalid(at, policy.When, "a requester could change "+strings.Join(path, ".")+" with no new generation; read only the spec, the name and the namespace")
		}
	}
	return &Approval{env, when}, nil
}

// Needed reports whether a request has to be approved. It does if the condition fails, and the error then says why.
func (a *Approval) Needed(request *unstructured.Unstructured) (bool, error) {
	shown := maps.Clone(request.Object)
	delete(shown, "status")
	shown["metadata"] = map[string]any{"name": request.GetName(), "namespace": request.GetNamespace()}
	holds, err := a.when.Bool(a.env.NewScope(map[string]any{approvalVariable: shown}))
	return holds || err != nil, err
}
