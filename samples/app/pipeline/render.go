package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"text/template"
	"time"

	"github.com/troth-platform/troth/pipelines/sdk"
)

const (
	// platform is the environment of the Destination that is the platform itself.
	platform = "platform"
	// maxName leaves room for a suffix in a Service's name.
	maxName = 57
)

//go:embed manifests.yaml.tmpl
var manifests string

type app sdk.Object[struct {
	Image, DatabaseSize, Environment string
	Port                             int
}, struct{}]

type status struct {
	Message  string `json:"message"`
	Host     string `json:"host"`
	Database string `json:"database"`
}

// plan is what the templates are given.
type plan struct {
	App      app
	Name     string
	Database database
}

// partName names everything made for an app.
func (a app) partName() string { return a.Metadata.UniqueName("app", maxName) }

func renderDatabase(wanted app) (sdk.Result, error) {
	request, err := fill("database", plan{App: wanted, Name: wanted.partName()})
	return sdk.Result{Files: map[string][]byte{"database.yaml": request}, Destination: selecting(platform)}, err
}

func renderService(wanted app, found database) (sdk.Result, error) {
	if found.Host == "" {
		message := "The database has no address yet: " + cmp.Or(found.Troth.Ready.Message, "its request is on its way to the platform")
		return sdk.Result{Wait: &sdk.Wait{Message: message, RetryAfter: 3 * time.Second}}, nil
	}
	name := wanted.partName()
	objects, err := fill("service", plan{App: wanted, Name: name, Database: found})
	return sdk.Result{
		Files:       map[string][]byte{"service.yaml": objects},
		Destination: selecting(wanted.Spec.Environment),
		Status:      status{Message: "Served at " + name + ".apps.svc", Host: name + ".apps.svc", Database: name},
	}, err
}

func fill(name string, values plan) ([]byte, error) {
	var text bytes.Buffer
	err := template.Must(template.New("").Parse(manifests)).ExecuteTemplate(&text, name, values)
	return text.Bytes(), err
}

func selecting(environment string) map[string]string {
	return map[string]string{"environment": environment}
}
