// Command pipeline turns a TeamNamespace request into a namespace with a quota
// and roles. The same request always gives the same files.
package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"
)

const (
	maxName = 63
	// maxReadable leaves room for a hash.
	maxReadable = 44
)

//go:embed namespace.yaml.tmpl
var manifests string

type request struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct {
		Size, Environment        string
		Admins, Editors, Viewers []string
	}
}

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

func main() {
	if err := run("/kratix"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(root string) error {
	input, err := os.ReadFile(filepath.Join(root, "input/object.yaml"))
	if err != nil {
		return err
	}
	var wanted request
	if err := yaml.Unmarshal(input, &wanted); err != nil {
		return err
	}
	files, err := render(wanted)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(root, name), content, 0o644))
	}
	return err
}

// render returns files by their paths below /kratix.
func render(wanted request) (map[string][]byte, error) {
	spec := wanted.Spec
	size, environment := cmp.Or(spec.Size, "small"), cmp.Or(spec.Environment, "dev")
	plan := namespace{
		quota:   quotas[size],
		Request: wanted.Metadata.Namespace + "/" + wanted.Metadata.Name,
		Name:    namespaceName(wanted.Metadata.Namespace, wanted.Metadata.Name),
		Roles:   map[string][]string{"admin": spec.Admins, "edit": spec.Editors, "view": spec.Viewers},
	}
	if plan.quota == (quota{}) {
		return nil, fmt.Errorf("spec.size is %q; use small, medium or large", size)
	}
	if environment != "dev" && environment != "prod" {
		return nil, fmt.Errorf("spec.environment is %q; use dev or prod", environment)
	}
	for _, group := range slices.Concat(spec.Admins, spec.Editors, spec.Viewers) {
		if strings.HasPrefix(group, "system:") {
			return nil, fmt.Errorf("%q stands for far more than a team; name your own group", group)
		}
	}

	var objects bytes.Buffer
	if err := template.Must(template.New("namespace").Parse(manifests)).Execute(&objects, plan); err != nil {
		return nil, err
	}
	report, err := yaml.Marshal(status{Message: fmt.Sprintf("Namespace %s in %s, with a %s quota", plan.Name, environment, size), Namespace: plan.Name})
	return map[string][]byte{
		"output/namespace.yaml":               objects.Bytes(),
		"metadata/status.yaml":                report,
		"metadata/destination-selectors.yaml": fmt.Appendf(nil, "- matchLabels:\n    environment: %s\n", environment),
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
