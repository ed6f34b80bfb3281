// Command pipeline turns a PostgreSQL request into the objects that run it on a
// worker. The same request always gives the same files.
package main

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"text/template"

	"github.com/troth-platform/troth/pipelines/sdk"
)

const (
	// workerNamespace is one of the Promise's dependencies.
	workerNamespace = "postgresql"
	port            = 5432
	dataDir         = "/var/lib/postgresql/data"
	// maxName is a StatefulSet's, past which its pods' labels are invalid.
	maxName = 52
)

//go:embed server.yaml.tmpl
var manifests string

type request = sdk.Object[struct{ Size, Environment string }, struct{ Storage string }]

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

func main() { sdk.Main(render) }

func render(_ context.Context, _ sdk.Run, wanted request) (sdk.Result, error) {
	sizeName, environment := cmp.Or(wanted.Spec.Size, "small"), cmp.Or(wanted.Spec.Environment, "dev")
	plan := server{
		size: sizes[sizeName], WhenDeleted: claimPolicies[environment],
		Request: wanted.Metadata.String(), Name: wanted.Metadata.UniqueName("pg", maxName), Namespace: workerNamespace,
		Image: os.Getenv("POSTGRES_IMAGE"), Port: port, DataDir: dataDir, PasswordFile: dataDir + "/password",
	}
	switch {
	case plan.size == size{}:
		return sdk.Result{}, fmt.Errorf("spec.size is %q; use small, medium or large", sizeName)
	case plan.WhenDeleted == "":
		return sdk.Result{}, fmt.Errorf("spec.environment is %q; use dev or prod", environment)
	case plan.Image == "":
		return sdk.Result{}, errors.New("POSTGRES_IMAGE is empty; set it on the pipeline's container")
	}
	// A StatefulSet's claim template can never change, so the first run's storage stays.
	plan.Storage = cmp.Or(wanted.Status.Storage, plan.Storage)
	fmt.Printf("Writing %s with %s of CPU, %s of memory and %s of storage\n", plan.Name, plan.CPU, plan.Memory, plan.Storage)

	var objects bytes.Buffer
	err := template.Must(template.New("server").Parse(manifests)).Execute(&objects, plan)
	return sdk.Result{
		Files:       map[string][]byte{"server.yaml": objects.Bytes()},
		Destination: map[string]string{"environment": environment},
		Status: status{
			Message:         fmt.Sprintf("A %s server in %s, with %s of storage", sizeName, environment, plan.Storage),
			Host:            plan.Name + "." + workerNamespace + ".svc",
			Port:            port,
			Storage:         plan.Storage,
			PasswordCommand: fmt.Sprintf("kubectl exec -n %s %s-0 -c postgresql -- cat %s", workerNamespace, plan.Name, plan.PasswordFile),
		},
	}, err
}
