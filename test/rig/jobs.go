package rig

import (
	"context"
	"net"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/test/scene"
)

// UploadAudience is that of the token with which a pod uploads its result.
const UploadAudience = "troth.dev/upload"

// Jobs plays the Job controller and the kubelet, which a bare API server lacks, for one scene.
type Jobs struct {
	scene   *scene.Scene
	address string
}

// StartJobManager runs a manager that makes Jobs, until the calling Ginkgo node ends or stop is called.
func (r *Rig) StartJobManager() (address string, stop func()) {
	GinkgoHelper()
	options := r.JobManagerOptions()
	return options.UploadAddress, StartManagerWith(r.ManagerConfig(), options)
}

// JobManagerOptions are those of a replica that makes Jobs, with a port of its own for their uploads.
func (r *Rig) JobManagerOptions() manager.Options {
	GinkgoHelper()
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	Expect(probe.Close()).To(Succeed())
	options := r.ManagerOptions()
	options.Executor, options.RunnerImage, options.UploadAddress, options.LeaderElection = manager.JobExecutor, "troth.local/troth:dev", probe.Addr().String(), true
	return options
}

// PlayJobs handles a scene's Jobs, for the manager that receives uploads at address.
func PlayJobs(s *scene.Scene, address string) *Jobs { return &Jobs{scene: s, address: address} }

// All lists the Jobs of the scene's Promise.
func (j *Jobs) All() []batchv1.Job {
	GinkgoHelper()
	var list batchv1.JobList
	Expect(j.scene.Client.List(context.Background(), &list, client.MatchingLabels{api.PromiseNameLabel: j.scene.ID})).To(Succeed())
	return list.Items
}

// Of waits for the Job of an object's run, counted from 1.
func (j *Jobs) Of(object client.Object, run int64) (job batchv1.Job) {
	GinkgoHelper()
	Eventually(j.scene.Runs(object)).Should(Equal(run))
	Eventually(j.All).Should(ContainElement(HaveField("Labels", HaveKeyWithValue(api.RunLabel, j.scene.Status(object).Troth.Workflow.Run)), &job))
	return job
}

// Pod creates a Job's pod.
func (j *Jobs) Pod(job batchv1.Job) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{ObjectMeta: *job.Spec.Template.ObjectMeta.DeepCopy(), Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.GenerateName = job.Namespace, job.Name+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	j.scene.Create(pod)
	return pod
}

// Uploader is a pod's own, with a token for audience.
func (j *Jobs) Uploader(pod *corev1.Pod, audience string) runner.Uploader {
	GinkgoHelper()
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{audience}, BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
	Expect(j.scene.Client.SubResource("token").Create(context.Background(), account, token)).To(Succeed())
	var authority corev1.EnvVar
	Expect(pod.Spec.Containers[0].Env).To(ContainElement(HaveField("Name", runner.AuthorityVariable), &authority))
	uploader := runner.Uploader{Address: j.address, Authority: []byte(authority.Value), TokenFile: filepath.Join(GinkgoT().TempDir(), "token")}
	Expect(os.WriteFile(uploader.TokenFile, []byte(token.Status.Token), 0o600)).To(Succeed())
	return uploader
}

// Upload sends a pod's result: the file out with content, and a status.yaml.
func (j *Jobs) Upload(pod *corev1.Pod, content, status string) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(context.Background(), scene.Patience)
	defer cancel()
	result := &bundle.Bundle{Output: map[string][]byte{"out": []byte(content)}, Metadata: map[string][]byte{bundle.StatusFile: []byte(status)}}
	Expect(j.Uploader(pod, UploadAudience).Upload(ctx, result)).To(Succeed())
}

// Succeed completes an object's run, and gives its Job.
func (j *Jobs) Succeed(object client.Object, run int64) batchv1.Job {
	GinkgoHelper()
	job := j.Of(object, run)
	j.Upload(j.Pod(job), job.Name, "")
	return job
}

// Fail gives up on a Job, as Kubernetes does past its backoffLimit.
func (j *Jobs) Fail(job batchv1.Job) {
	GinkgoHelper()
	j.SetStatus(&job, `{conditions: [{type: FailureTarget, status: "True", reason: BackoffLimitExceeded}]}`)
}

// SetStatus merges YAML into an object's status.
func (j *Jobs) SetStatus(object client.Object, status string) {
	GinkgoHelper()
	Expect(j.scene.Client.Status().Patch(context.Background(), object, client.RawPatch(types.MergePatchType, scene.Raw("status: "+status).Raw))).To(Succeed())
}
