package local_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/local"
	"github.com/troth-platform/troth/test/shellimage"
)

// loadVariant loads the shell image with another configuration.
func loadVariant(tag string, config v1.Config) string {
	GinkgoHelper()
	image, err := mutate.Config(shellimage.Image(), config)
	Expect(err).NotTo(HaveOccurred())
	ref, err := name.NewTag(tag)
	Expect(err).NotTo(HaveOccurred())
	archive := filepath.Join(GinkgoT().TempDir(), "image.tar")
	Expect(tarball.WriteToFile(archive, ref, image)).To(Succeed())
	Expect(store.Load(context.Background(), archive)).To(ConsistOf(tag))
	return tag
}

var _ = Describe("a container", func() {
	var executor *rig
	BeforeEach(func() { executor = newRig(local.Options{}) })

	It("gets the contract's files and variables, and hands over to the next", func() {
		run := executor.start(with(newRun(`
			env | grep ^KRATIX_ | sort >env
			ls -A /kratix/input >input
			touch /kratix/input/extra 2>/dev/null || echo read-only >>input
			cp /kratix/input/object.yaml object
			ls -A /kratix/metadata >metadata
			echo note >/kratix/metadata/note
			echo draft >draft`, `
			mkdir -p deep/er empty
			echo "$(cat /kratix/metadata/note), $GREETING, $0" >deep/er/handover
			rm draft
			echo 'message: done' >/kratix/metadata/status.yaml`),
			"", `{args: ["for $(GREETING)"], env: [{name: GREETING, value: "hello $(KRATIX_OBJECT_NAME)"}]}`))

		Expect(executor.output(run)).To(Equal(map[string]string{
			"env": strings.Join([]string{
				"KRATIX_CLUSTER_SCOPED=false", "KRATIX_CRD_PLURAL=probes", "KRATIX_OBJECT_GROUP=example.com",
				"KRATIX_OBJECT_KIND=Probe", "KRATIX_OBJECT_NAME=orders", "KRATIX_OBJECT_NAMESPACE=default",
				"KRATIX_OBJECT_VERSION=v1", "KRATIX_PIPELINE_NAME=inspect", "KRATIX_PROMISE_NAME=probe",
				"KRATIX_WORKFLOW_ACTION=configure", "KRATIX_WORKFLOW_TYPE=resource",
			}, "\n"),
			"input":            "object.yaml\nread-only",
			"object":           "apiVersion: example.com/v1\nkind: Probe\nmetadata:\n  name: orders",
			"metadata":         "",
			"deep/er/handover": "note, hello orders, for hello orders",
		}))
		Expect(executor.result(run).Dirs).To(ConsistOf("deep", "empty"))
		Expect(executor.result(run).Metadata).To(Equal(map[string][]byte{"status.yaml": []byte("message: done\n")}))
		Expect(executor.State(context.Background(), run.Ref)).To(Equal(pipelines.State{Phase: pipelines.Active}))
	})

	It("delivers no output on delete", func() {
		run := newRun("echo x >file; echo 'a: b' >/kratix/metadata/status.yaml")
		run.Action = api.ActionDelete
		result := executor.result(executor.start(run))
		Expect(result.Output).To(BeEmpty())
		Expect(result.Metadata).To(HaveKey("status.yaml"))
	})

	It("has output that links out of its folder refused", func() {
		Expect(executor.result(executor.start(newRun("ln -s /etc/hosts link"))).Refusal).To(ContainSubstring("symbolic link"))
	})

	It("takes its entrypoint, variables, folder and named user from its image", func() {
		image := loadVariant("troth.local/configured:1", v1.Config{
			Entrypoint: []string{"sh", "-c", `echo "$0 $(id -u):$(id -g) $PWD $HOME $KEPT $REPLACED" >/kratix/output/seen`},
			Cmd:        []string{"cmd"}, Env: []string{"KEPT=image", "REPLACED=image"}, WorkingDir: "/not/there", User: "nonroot:staff",
		})
		plain := executor.start(with(newRun(""), "", "{command: null, image: '"+image+"'}"))
		Expect(executor.output(plain)).To(HaveKeyWithValue("seen", "cmd 65532:50 /not/there /tmp image image"))

		overridden := executor.start(with(newRun(""), "", "{command: null, image: '"+image+"', args: [arg], "+
			"env: [{name: REPLACED, value: pod}], securityContext: {runAsUser: 1234, runAsGroup: 99}}"))
		Expect(executor.output(overridden)).To(HaveKeyWithValue("seen", "arg 1234:99 /not/there / image pod"))
	})

	It("writes to a root of its own, unless that is read-only", func() {
		run := executor.start(with(newRun("echo x >/etc/added; rm /bin/sed", "ls /etc/added /bin/sed >seen 2>/dev/null || true",
			"touch /tmp/x 2>/dev/null || echo read-only >>seen"), "", "securityContext: {readOnlyRootFilesystem: true}"))
		Expect(executor.output(run)).To(HaveKeyWithValue("seen", "/bin/sed\nread-only"))
	})

	It("sees the host's name service, and nothing of its environment", func() {
		GinkgoT().Setenv("OF_THE_HOST", "1")
		hosts, err := os.ReadFile("/etc/hosts")
		Expect(err).NotTo(HaveOccurred())
		files := executor.output(executor.start(newRun("cp /etc/hosts hosts; env >env")))
		Expect(files).To(HaveKeyWithValue("hosts", strings.TrimSpace(string(hosts))))
		Expect(files).To(HaveKeyWithValue("env", Not(ContainSubstring("OF_THE_HOST"))))
	})

	It("has its variables on no command line", func() {
		run, marker := sleeper()
		value := rand.Text()
		executor.start(with(run, "", "env: [{name: PASSWORD, value: "+value+"}]"))
		Eventually(executor.log("first")).Should(Equal("started\n"))
		Expect(processesWith(marker)()).NotTo(BeEmpty())
		Expect(processesWith(value)()).To(BeEmpty())
	})

	It("leaves no background process behind", func() {
		marker := rand.Text()
		executor.result(executor.start(newRun("(sleep 600; : " + marker + ") &")))
		Eventually(processesWith(marker)).Should(BeEmpty())
	})

	It("mounts emptyDirs, sub-paths and the downward API, also inside each other", func() {
		run := with(newRun("echo kept >/data/file", `
			cat /part/file /part/info/labels/pipeline /limit >seen
			echo " $POD_NAMESPACE $ACCOUNT" >>seen
			touch /part/new 2>/dev/null || echo read-only >>seen`), `
volumes:
- {name: data, emptyDir: {}}
- name: info
  downwardAPI:
    items:
    - {path: labels/pipeline, fieldRef: {fieldPath: "metadata.labels['kratix.io/pipeline-name']"}}
    - {path: limit, resourceFieldRef: {containerName: first, resource: limits.memory, divisor: 1Mi}}`, `
env:
- {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
- {name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
volumeMounts:
- {name: info, mountPath: /part/info}
- {name: info, mountPath: /limit, subPath: limit}
- {name: data, mountPath: /part, subPathExpr: $(POD_NAMESPACE), readOnly: true}`)
		first := &run.Pipeline.Spec.Containers[0]
		first.VolumeMounts = append(first.VolumeMounts, run.Pipeline.Spec.Containers[1].VolumeMounts[2])
		first.VolumeMounts[0].MountPath, first.VolumeMounts[0].ReadOnly, first.VolumeMounts[0].SubPathExpr = "/data", false, "default"
		Expect(executor.output(executor.start(run))).To(HaveKeyWithValue("seen", "kept\ninspect256 default probe-resource-configure-inspect\nread-only"))
	})

	It("mounts nothing through a link that leaves a volume", func() {
		outside := GinkgoT().TempDir()
		volumes := "volumes: [{name: data}]"
		asSubPath := executor.start(with(newRun("ln -s "+outside+" link", "true"), volumes,
			"volumeMounts: [{name: shared-output, mountPath: /mnt, subPath: link/made}]"))
		asTarget := executor.start(with(newRun("ln -s "+outside+" link", "true"), volumes,
			"volumeMounts: [{name: data, mountPath: /kratix/output/link/made}]"))
		Eventually(executor.stateOf(asSubPath)).Should(haveState(pipelines.Failed, `subPath "link/made"`))
		Eventually(executor.stateOf(asTarget)).Should(haveState(pipelines.Active, "cannot mount /kratix/output/link/made"))
		Expect(os.ReadDir(outside)).To(BeEmpty())
	})

	DescribeTable("that can never run here fails at once",
		func(spec, container, cause string) {
			run := executor.start(with(with(newRun("true"), spec, container), "jobOptions: {backoffLimit: 100}", ""))
			Eventually(executor.stateOf(run)).Should(haveState(pipelines.Failed, cause))
		},
		Entry(nil, "volumes: [{name: v, hostPath: {path: /srv}}]", "", `volume "v": the local executor cannot provide a hostPath volume`),
		Entry(nil, "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]", "", "a persistentVolumeClaim volume"),
		Entry(nil, "volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: p}}]}}]", "volumeMounts: [{name: v, mountPath: /v}]", "a projected clusterTrustBundle"),
		Entry(nil, "volumes: [{name: v, downwardAPI: {items: [{path: ../x, fieldRef: {fieldPath: metadata.name}}]}}]", "volumeMounts: [{name: v, mountPath: /v}]", `a file at "../x"`),
		Entry(nil, "volumes: [{name: ../v}]", "", `volume "../v" needs a name`),
		Entry(nil, "", "name: ../log", `container "../log" needs a name`),
		Entry(nil, "", "volumeMounts: [{name: v, mountPath: /v}]", `mounts the volume "v", which the pipeline does not have`),
		Entry(nil, "", "volumeMounts: [{name: shared-output, mountPath: /v, subPath: ../..}]", "no subPath that leaves it"),
		Entry(nil, "", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.typo}}}]", `the field "spec.typo"`),
		Entry(nil, "", "envFrom: [{secretRef: {name: login}}]", `Secret "login" without a cluster`),
	)
})
