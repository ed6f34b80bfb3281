// Command pipeline turns a TeamNamespace request into a namespace with a quota
// and roles. The same request always gives the same files.
package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/troth-platform/troth/pipelines/sdk"
)

const (
	maxName = 63
	// maxReadable leaves room for a hash.
	maxReadable = 44
)

//go:embed namespace.yaml.tmpl
var manifests string

type request = sdk.Object[struct {
	Size, Environment        string
	Admins, Editors, Viewers []string
}, struct{}]

type quota struct {
	CPU, Pods       int
	Memory, Storage string
}

var quotas = map[string]quota{
	"small":  {CPU: 2, Memory: "4Gi", Storage: "20Gi", Pods: 20},
	"medium": {CPU: 8, Memory: "16Gi", Storage: "100Gi", Pods: 100},
	"large":  {CPU: 32, Memory: "64Gi", Storage: "500Gi", Pods: 400},
}

// namespace is what the template is given.
type namespace struct {
	quota
	Request, Name string
	// Roles maps ClusterRoles to the groups that get them.
	Roles map[string][]string
}

type status struct {
	Message   string `json:"message"`
	Namespace string `json:"namespace"`
}

func main() { sdk.Main(render) }

func render(_ context.Context, _ sdk.Run, wanted request) (sdk.Result, error) {
	spec := wanted.Spec
	size, environment := cmp.Or(spec.Size, "small"), cmp.Or(spec.Environment, "dev")
	plan := namespace{
		quota:   quotas[size],
		Request: wanted.Metadata.String(),
		Name:    namespaceName(wanted.Metadata.Namespace, wanted.Metadata.Name),
		Roles:   map[string][]string{"admin": spec.Admins, "edit": spec.Editors, "view": spec.Viewers},
	}
	if plan.quota == (quota{}) {
		return sdk.Result{}, fmt.Errorf("spec.size is %q; use small, medium or large", size)
	}
	if environment != "dev" && environment != "prod" {
		return sdk.Result{}, fmt.Errorf("spec.environment is %q; use dev or prod", environment)
	}
	for _, group := range slices.Concat(spec.Admins, spec.Editors, spec.Viewers) {
		if strings.HasPrefix(group, "system:") {
			return sdk.Result{}, fmt.Errorf("%q stands for far more than a team; name your own group", group)
		}
	}

	var objects bytes.Buffer
	err := template.Must(template.New("namespace").Parse(manifests)).Execute(&objects, plan)
	return sdk.Result{
		Files:       map[string][]byte{"namespace.yaml": objects.Bytes()},
		Destination: map[string]string{"environment": environment},
		Status:      status{Message: fmt.Sprintf("Namespace %s in %s, with a %s quota", plan.Name, environment, size), Namespace: plan.Name},
	}, err
}

// namespaceName differs for every request, so no request can claim a system's
// namespace or another team's. A plain name splits at its last two dashes.
// Any other ends in three dashes and a hash, as no plain name can.
func namespaceName(team, name string) string {
	plain := "team-" + team + "--" + name
	if len(plain) <= maxName && !strings.Contains(name, "--") && !strings.Contains(name, ".") {
		return plain
	}
	readable := strings.ReplaceAll(plain[:min(len(plain), maxReadable)], ".", "-")
	digest := sha256.Sum256([]byte(team + "/" + name))
	return fmt.Sprintf("%s---%x", readable, digest[:8])
}
