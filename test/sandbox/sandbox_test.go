//go:build long

package sandbox_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// processCount is the supervisor, etcd, three API servers, the manager, the console and three agents.
const processCount = 10

const compoundPromise = `
apiVersion: platform.kratix.io/v1alpha1
kind: Promise
metadata: {name: compound}
spec:
  destinationSelectors: [{matchLabels: {environment: platform}}]
  dependencies:
    - apiVersion: platform.kratix.io/v1alpha1
      kind: Promise
      metadata: {name: part}
      spec:
        dependencies: [{apiVersion: v1, kind: ConfigMap, metadata: {name: part, namespace: default}}]
`

const noMoreDatabases = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: full}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [services]}]}
  validations: [{expression: "!object.metadata.name.contains('refused')", message: this worker is full}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: full}
spec: {policyName: full, validationActions: [Deny]}
`

func (s sandbox) apply(cluster, manifests string) {
	GinkgoHelper()
	file := filepath.Join(GinkgoT().TempDir(), "manifests.yaml")
	Expect(os.WriteFile(file, []byte("---\n"+manifests), 0o600)).To(Succeed())
	s.kubectl(cluster, "apply", "--filename", file)
}

// refuseServices has a worker reject those with "refused" in their names.
func (s sandbox) refuseServices(worker string) {
	GinkgoHelper()
	s.apply(worker, noMoreDatabases)
	Eventually(func() string {
		output, _ := try(kubectlPath, "--kubeconfig", s.path(worker+".kubeconfig"), "create", "service", "clusterip", "refused", "--tcp=80", "--dry-run=server")
		return output
	}).Should(ContainSubstring("this worker is full"))
}

func sample(name string) string {
	GinkgoHelper()
	path, err := filepath.Abs(filepath.Join(repository, "samples", name))
	Expect(err).NotTo(HaveOccurred())
	return path
}

func (s sandbox) awaitReady(object string) {
	GinkgoHelper()
	s.kubectl("platform", "wait", object, "--for=condition=Ready", "--timeout=3m")
}

func (s sandbox) addresses() map[string]string {
	GinkgoHelper()
	data, err := os.ReadFile(s.path("sandbox.json"))
	Expect(err).NotTo(HaveOccurred())
	var state struct{ Ports map[string]int }
	Expect(json.Unmarshal(data, &state)).To(Succeed())
	addresses := map[string]string{}
	for name, port := range state.Ports {
		addresses[name] = fmt.Sprint("127.0.0.1:", port)
	}
	return addresses
}

// getAnonymously trusts a server's authority, and offers it no credentials.
func (s sandbox) getAnonymously(server, authority, path string) (status int, err error) {
	certificate, err := os.ReadFile(s.path("pki/" + authority + "/ca.crt"))
	if err != nil {
		return 0, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	response, err := client.Get("https://" + s.addresses()[server] + path)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

var _ = Describe("a sandbox", Ordered, func() {
	var s sandbox
	BeforeAll(func() { s = newSandbox() })

	// identities changes if anything is made again or committed.
	identities := func() []string {
		const uids = "--output=jsonpath={.items[*].metadata.uid}"
		return []string{
			s.kubectl("platform", "get", "promises,postgresqls,destinations,works,workplacements", "--all-namespaces", uids),
			s.kubectl("worker-1", "get", "statefulsets,services", "--all-namespaces", uids),
			s.kubectl("worker-2", "get", "statefulsets,services", "--all-namespaces", uids),
			s.git("rev-parse", "HEAD"),
		}
	}
	resize := func(size string) {
		GinkgoHelper()
		before := s.git("rev-parse", "HEAD")
		s.kubectl("platform", "patch", "postgresql/orders-dev", "--type=merge", `--patch={"spec":{"size":"`+size+`"}}`)
		s.awaitReady("postgresql/orders-dev")
		Expect(s.git("rev-list", "--count", before+"..HEAD")).To(Equal("1"))
	}

	It("works as soon as up returns", func() {
		Expect(s.troth("up")).To(ContainSubstring("export KUBECONFIG='" + s.path("platform.kubeconfig") + "'"))
		for worker, environment := range map[string]string{"worker-1": "dev", "worker-2": "prod", "platform": "platform"} {
			s.kubectl(worker, "get", "configmap/kratix-info", "--namespace=kratix-worker-system")
			Expect(s.kubectl("platform", "get", "destinations", "--selector=environment="+environment, "--output=name")).To(HaveSuffix("/" + worker))
		}
		Expect(s.git("symbolic-ref", "--short", "HEAD")).To(Equal("main"))
		Expect(s.troth("status")).To(And(MatchRegexp(`manager +\d+ +127.0.0.1:\d+ +ready`), MatchRegexp(`agent-platform +\d+ +- +running`)))
		refusal, err := try(kubectlPath, "--kubeconfig", s.path("platform.kubeconfig"), "patch", "destination/worker-2", "--type=merge", `--patch={"spec":{"path":"worker-1"}}`)
		Expect(err).To(HaveOccurred())
		Expect(refusal).To(ContainSubstring("is the path of Destination worker-1"))
		Expect(s.processes()).To(HaveLen(processCount))
	})

	It("is not disturbed by a second up", func() {
		before := s.troth("status")
		Expect(s.troth("up")).To(ContainSubstring("up already"))
		Expect(s.troth("status")).To(Equal(before))
	})

	It("wants credentials, and keeps them private", func() {
		Expect(s.getAnonymously("platform", "platform", "/version")).To(Equal(http.StatusUnauthorized))
		Expect(s.getAnonymously("git", "git", "/state.git/info/refs")).To(Equal(http.StatusUnauthorized))
		for _, server := range []string{"etcd", "etcd-peer"} {
			Expect(s.getAnonymously(server, "etcd", "/version")).Error().To(HaveOccurred())
		}
		for _, name := range []string{"pki", "run", "etcd", "logs", "platform.kubeconfig", "pki/platform/client.key"} {
			Expect(os.Stat(s.path(name))).To(WithTransform(func(info fs.FileInfo) fs.FileMode { return info.Mode() & 0o077 }, BeZero()), name)
		}
		Expect(must(kubectlPath, "--kubeconfig", s.path("run/manager.kubeconfig"), "auth", "whoami")).
			To(ContainSubstring("system:serviceaccount:kratix-platform-system:kratix-platform-controller-manager"))
	})

	It("serves a request on the right worker", func() {
		must(trothPath, "image", "load", pipelineImage)
		s.kubectl("platform", "apply", "--filename", sample("postgresql/promise.yaml"))
		s.awaitReady("promise/postgresql")
		s.kubectl("platform", "apply", "--filename", sample("postgresql/request-dev.yaml"))
		s.awaitReady("postgresql/orders-dev")
		Expect(s.kubectl("worker-1", "get", "statefulsets", "--all-namespaces")).To(ContainSubstring("orders-dev"))
		Expect(s.kubectl("worker-2", "get", "statefulsets", "--all-namespaces")).NotTo(ContainSubstring("orders-dev"))
	})

	It("brings back an object that is deleted on a worker, without waiting for a poll", func() {
		uids := func() string {
			return s.kubectl("worker-1", "get", "statefulsets", "--namespace=postgresql", "--output=jsonpath={.items[*].metadata.uid}")
		}
		before := uids()
		s.kubectl("worker-1", "delete", "statefulsets", "--namespace=postgresql", "--all", "--wait=false")
		Eventually(uids, "15s").ShouldNot(BeElementOf("", before))
		s.awaitReady("postgresql/orders-dev")
	})

	It("shows a manifest that a worker rejects on its own request, with the API server's reason", func() {
		s.refuseServices("worker-1")
		s.apply("platform", "{apiVersion: samples.troth.dev/v1alpha1, kind: PostgreSQL, metadata: {name: refused, namespace: default}, spec: {environment: dev}}")
		s.kubectl("platform", "wait", "postgresql/refused", "--for=condition=Ready=False", "--timeout=3m")
		Expect(s.kubectl("platform", "get", "postgresql/refused", `--output=jsonpath={.status.conditions[?(@.type=="Ready")].message}`)).To(
			MatchRegexp("^worker-1: Service postgresql/.*refused.* ValidatingAdmissionPolicy 'full' .*this worker is full"))
		s.kubectl("platform", "wait", "postgresql/orders-dev", "--for=condition=Ready", "--timeout=0")
		s.kubectl("platform", "delete", "postgresql/refused", "--timeout=3m")
	})

	It("installs a compound Promise's parts on the platform, and removes them with it", func() {
		s.apply("platform", compoundPromise)
		s.awaitReady("promise/compound")
		s.awaitReady("promise/part")
		s.kubectl("worker-1", "get", "configmap/part")
		Expect(s.kubectl("platform", "get", "configmaps", "--output=name")).NotTo(ContainSubstring("part"))
		s.kubectl("platform", "delete", "promise/compound", "--timeout=3m")
		s.kubectl("platform", "wait", "promise/part", "--for=delete", "--timeout=3m")
	})

	It("finishes a request whose manager is killed", func() {
		s.kubectl("platform", "apply", "--filename", sample("postgresql/request-prod.yaml"))
		killed := s.kill("manager")
		s.awaitReady("postgresql/orders-prod")
		Eventually(s.pid).WithArguments("manager").ShouldNot(Equal(killed))
		Expect(s.kubectl("worker-2", "get", "statefulsets", "--all-namespaces")).To(ContainSubstring("orders-prod"))
	})

	It("carries on after its servers are killed", func() {
		before := identities()
		for _, name := range []string{"etcd", "platform", "worker-1", "agent-worker-1"} {
			killed := s.kill(name)
			Eventually(s.pid).WithArguments(name).ShouldNot(Equal(killed))
		}
		s.troth("up")
		Expect(identities()).To(Equal(before))
		resize("large")
	})

	It("is as it was after down and up, with the user's edits", func() {
		s.kubectl("platform", "label", "destination/worker-1", "zone=north")
		before, addresses := identities(), s.addresses()
		s.troth("down")
		Expect(s.processes()).To(BeEmpty())
		status, err := try(trothPath, "sandbox", "status", "--dir", string(s))
		Expect(err).To(HaveOccurred())
		Expect(status).To(ContainSubstring("the sandbox is down"))

		Expect(s.troth("up")).NotTo(ContainSubstring("Warning"))
		Consistently(identities, "3s").Should(Equal(before))
		Expect(s.addresses()).To(Equal(addresses))
		Expect(s.kubectl("platform", "get", "destinations", "--selector=zone=north", "--output=name")).To(HaveSuffix("/worker-1"))
		resize("medium")
	})

	It("dies with its supervisor, and comes back although all its ports are taken", func() {
		before := identities()
		s.kill("supervisor")
		Eventually(s.processes).Should(BeEmpty())
		for _, address := range s.addresses() {
			Eventually(func() error {
				listener, err := net.Listen("tcp", address)
				if err == nil {
					DeferCleanup(listener.Close)
				}
				return err
			}).Should(Succeed())
		}

		Expect(s.troth("up")).NotTo(ContainSubstring("Warning"))
		Consistently(identities, "3s").Should(Equal(before))
		resize("large")
	})

	It("follows a Destination to another path", func() {
		s.kubectl("platform", "patch", "destination/worker-1", "--type=merge", `--patch={"spec":{"path":"moved"}}`)
		s.kubectl("platform", "patch", "postgresql/orders-dev", "--type=merge", `--patch={"spec":{"size":"small"}}`)
		s.awaitReady("postgresql/orders-dev")
		Expect(s.git("ls-tree", "-r", "--name-only", "HEAD", "moved")).To(ContainSubstring("orders-dev"))
	})

	It("runs beside another, which stops when its folder is removed", func() {
		other := newSandbox()
		other.troth("up")
		Expect(other.kubectl("platform", "get", "promises", "--output=name")).To(BeEmpty())
		Expect(os.Rename(string(other), string(other)+" removed")).To(Succeed())
		Eventually(other.processes).Should(BeEmpty())
		s.troth("status")
	})

	It("starts with a warning if the user has broken its store", func() {
		s.kubectl("platform", "patch", "gitstatestore/default", "--type=merge", `--patch={"spec":{"secretRef":{"name":"missing"}}}`)
		s.troth("down")
		Expect(s.troth("up")).To(MatchRegexp("Warning: the GitStateStore default is not ready.*missing"))
		s.troth("down")
		Expect(s.processes()).To(BeEmpty())
	})
})

var _ = Describe("a start that does not finish", func() {
	It("names the process that failed, shows its log, and leaves nothing running", func() {
		bin := GinkgoT().TempDir()
		script := "#!/bin/sh\n[ \"$1\" = --version ] && exec echo Kubernetes v1.99.0\necho out of order\nexit 3\n"
		Expect(os.WriteFile(filepath.Join(bin, "kube-apiserver"), []byte(script), 0o755)).To(Succeed())
		GinkgoT().Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))

		s := newSandbox()
		output, err := try(trothPath, "sandbox", "up", "--dir", string(s))
		Expect(err).To(HaveOccurred())
		Expect(output).To(And(MatchRegexp(`(platform|worker-\d) failed: exit status 3`), HaveSuffix("out of order")))
		Expect(s.processes()).To(BeEmpty())
	})

	It("leaves nothing running when it is interrupted", func() {
		s := newSandbox()
		var output strings.Builder
		up := exec.Command(trothPath, "sandbox", "up", "--dir", string(s))
		up.Stderr = &output
		Expect(up.Start()).To(Succeed())
		Eventually(s.pid).WithArguments("platform").ShouldNot(BeZero())
		Expect(up.Process.Signal(os.Interrupt)).To(Succeed())
		Expect(up.Wait()).NotTo(Succeed())
		Expect(output.String()).To(ContainSubstring("interrupted"))
		Expect(s.processes()).To(BeEmpty())
	})
})
