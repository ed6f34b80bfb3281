package commands_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/shellimage"
)

// draft is the folder of a Promise for the kind Thing, with a request.yaml.
type draft string

const draftPromise = `apiVersion: platform.kratix.io/v1alpha1
kind: Promise
metadata: {name: thing}
spec:
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: things.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Thing, plural: things}
      versions:
      - name: v1
        served: true
        storage: true
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                default: {}
                properties:
                  size: {type: string, enum: [small, large], default: small}
                  extra: {type: boolean, default: false}
`

// thingFolder is where the output for a draft's request goes.
const thingFolder = "resources/default/thing/one/"

func thing(rest string) string {
	return "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: one}\n" + rest
}

// newDraft has these pipelines in the requests' configure workflow.
func newDraft(pipelines ...string) draft {
	GinkgoHelper()
	return draftWith("workflows: {resource: {configure: [" + strings.Join(pipelines, ", ") + "]}}")
}

// draftWith has these lines in the Promise's spec.
func draftWith(spec ...string) draft {
	GinkgoHelper()
	d := draft(GinkgoT().TempDir())
	d.write("promise.yaml", draftPromise+"  "+strings.Join(spec, "\n  ")+"\n")
	d.write("request.yaml", thing(""))
	return d
}

func (d draft) path(name string) string { return filepath.Join(string(d), name) }

func (d draft) write(name, content string) string {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(d.path(name)), 0o755)).To(Succeed())
	Expect(os.WriteFile(d.path(name), []byte(content), 0o644)).To(Succeed())
	return d.path(name)
}

// files gives all that are below a folder.
func (d draft) files(folder string) map[string]string {
	GinkgoHelper()
	return scene.FilesIn(d.path(folder))
}

func (d draft) render(flags ...string) outcome {
	return run(append([]string{"troth", "render", string(d), d.path("request.yaml")}, flags...)...)
}

// report renders as JSON, and gives the files by PIPELINE/PATH too.
func (d draft) report(flags ...string) (report render.Report, files map[string]string) {
	GinkgoHelper()
	ended := d.render(append(flags, "-o", "json")...)
	Expect(json.Unmarshal([]byte(ended.Out), &report)).To(Succeed(), ended.Err)
	files = map[string]string{}
	for _, pipeline := range report.Pipelines {
		for _, group := range pipeline.Groups {
			for _, file := range group.Files {
				files[pipeline.Name+"/"+file.Path] = *file.Content
			}
		}
	}
	return report, files
}

// stepOf is a pipeline with a spec in YAML, as one line.
func stepOf(name, spec string) string {
	GinkgoHelper()
	return fmt.Sprintf("{apiVersion: platform.kratix.io/v1alpha1, kind: Pipeline, metadata: {name: %s}, spec: %s}", name, scene.Raw(spec).Raw)
}

var draftImage sync.Once

// scriptOf is a pipeline that runs a script, with further fields of its container.
func scriptOf(name, script string, container ...string) string {
	GinkgoHelper()
	needContainers()
	draftImage.Do(func() {
		store, err := images.Default()
		Expect(err).NotTo(HaveOccurred())
		shellimage.Load(store)
	})
	spec, err := json.Marshal(scene.Pipeline(name, script).Spec)
	Expect(err).NotTo(HaveOccurred())
	return stepOf(name, strings.Replace(string(spec), `"name":"script"`, strings.Join(append(container, `"name":"script"`), ", "), 1))
}

func needContainers() {
	if runtime.GOOS != "linux" {
		Skip("the pipelines run on bubblewrap")
	}
	GinkgoT().Setenv("TROTH_RUNTIME", "bubblewrap")
}
