// Command pipeline turns a PostgreSQL request into the objects that run it on a
// worker. The same request always gives the same files.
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
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"
)

const (
	// workerNamespace is one of the Promise's dependencies.
	workerNamespace = "postgresql"
	port            = 5432
	dataDir         = "/var/lib/postgresql/data"
	// maxReadable keeps a StatefulSet's name within 52 characters, past which its pods' labels are invalid.
	maxReadable = 36
)

//go:embed server.yaml.tmpl
var manifests string

type request struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct{ Size, Environment string }
	Status   struct{ Storage string }
}

type size struct{ CPU, Memory, Storage string }

var sizes = map[string]size{
	"small":  {"100m", "256Mi", "1Gi"},
	"medium": {"500m", "1Gi", "10Gi"},
	"large":  {"2", "4Gi", "100Gi"},
}

// claimPolicies say what becomes of the data when a server is deleted.
var claimPolicies = map[string]string{"dev": "Delete", "prod": "Retain"}

// server is what the template is given.
type server struct {
	size
	Request, Name, Namespace, Image    string
	DataDir, PasswordFile, WhenDeleted string
	Port                               int
}

type status struct {
	Message string `json:"message"`
	Host    string `json:"host"`
	Port    int    `json:"port"`
	Storage string `json:"storage"`
	// PasswordCommand prints the password of the user postgres, when run against the worker.
	PasswordCommand string `json:"passwordCommand"`
}

func main() {
	if err := run("/kratix", os.Getenv("POSTGRES_IMAGE")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(root, image string) error {
	input, err := os.ReadFile(filepath.Join(root, "input/object.yaml"))
	if err != nil {
		return err
	}
	var wanted request
	if err := yaml.Unmarshal(input, &wanted); err != nil {
		return err
	}
	files, err := render(wanted, image)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(root, name), content, 0o644))
	}
	return err
}

// render returns files by their paths below /kratix.
func render(wanted request, image string) (map[string][]byte, error) {
	sizeName, environment := cmp.Or(wanted.Spec.Size, "small"), cmp.Or(wanted.Spec.Environment, "dev")
	plan := server{
		size: sizes[sizeName], WhenDeleted: claimPolicies[environment],
		Request: wanted.Metadata.Namespace + "/" + wanted.Metadata.Name,
		Name:    serverName(wanted.Metadata.Namespace, wanted.Metadata.Name), Namespace: workerNamespace,
		Image: image, Port: port, DataDir: dataDir, PasswordFile: dataDir + "/password",
	}
	switch {
	case plan.size == size{}:
		return nil, fmt.Errorf("spec.size is %q; use small, medium or large", sizeName)
	case plan.WhenDeleted == "":
		return nil, fmt.Errorf("spec.environment is %q; use dev or prod", environment)
	case image == "":
		return nil, errors.New("POSTGRES_IMAGE is empty; set it on the pipeline's container")
	}
	// A StatefulSet's claim template can never change, so the first run's storage stays.
	plan.Storage = cmp.Or(wanted.Status.Storage, plan.Storage)

	var objects bytes.Buffer
	if err := template.Must(template.New("server").Parse(manifests)).Execute(&objects, plan); err != nil {
		return nil, err
	}
	report, err := yaml.Marshal(status{
		Message:         fmt.Sprintf("A %s server in %s, with %s of storage", sizeName, environment, plan.Storage),
		Host:            plan.Name + "." + workerNamespace + ".svc",
		Port:            port,
		Storage:         plan.Storage,
		PasswordCommand: fmt.Sprintf("kubectl exec -n %s %s-0 -c postgresql -- cat %s", workerNamespace, plan.Name, plan.PasswordFile),
	})
	return map[string][]byte{
		"output/server.yaml":                  objects.Bytes(),
		"metadata/status.yaml":                report,
		"metadata/destination-selectors.yaml": fmt.Appendf(nil, "- matchLabels:\n    environment: %s\n", environment),
	}, err
}

// serverName is valid for a Service, and differs for namesakes in different namespaces.
func serverName(namespace, name string) string {
	readable := strings.ReplaceAll(name, ".", "-")
	readable = strings.TrimRight(readable[:min(len(readable), maxReadable)], "-")
	digest := sha256.Sum256([]byte(namespace + "/" + name))
	return fmt.Sprintf("pg-%s-%x", readable, digest[:6])
}
