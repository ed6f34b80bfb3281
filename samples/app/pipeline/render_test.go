package main

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/pipelines/sdk"
)

func TestPipeline(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "App pipeline")
}

func named(namespace, name string) (wanted app) {
	wanted.Metadata.Namespace, wanted.Metadata.Name = namespace, name
	wanted.Spec.Port, wanted.Spec.Environment = 8080, "dev"
	return wanted
}

var _ = Describe("the service", func() {
	It("waits for a database that has no address, and passes its cause on", func() {
		var failing database
		failing.Troth.Ready.Message = "no \"disk\"\nleft"
		Expect(renderService(named("a", "shop"), failing)).To(Equal(sdk.Result{
			Wait: &sdk.Wait{RetryAfter: 3 * time.Second, Message: "The database has no address yet: no \"disk\"\nleft"},
		}))
	})

	It("is given the database's address, and keeps a requester's text as text", func() {
		wanted := named("a", "shop")
		wanted.Spec.Image = "x\"\n---\nkind: Secret"
		written, err := renderService(wanted, database{Host: "db.svc", Port: 5432})
		Expect(err).NotTo(HaveOccurred())
		documents := strings.Split(string(written.Files["service.yaml"]), "\n---\n")
		Expect(documents).To(HaveLen(2))
		var deployment appsv1.Deployment
		Expect(yaml.UnmarshalStrict([]byte(documents[1]), &deployment)).To(Succeed())
		Expect(deployment.Spec.Template.Spec.Containers).To(ConsistOf(And(
			HaveField("Image", wanted.Spec.Image),
			HaveField("Env", ConsistOf(corev1.EnvVar{Name: "PGHOST", Value: "db.svc"}, corev1.EnvVar{Name: "PGPORT", Value: "5432"})),
		)))
	})
})
