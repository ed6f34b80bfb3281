package faults

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/test/rig"
)

// inputAnnotation holds a pod's object.yaml.
const inputAnnotation = "troth.dev/object"

// playKubelet stands in for the Job controller, the kubelet and the author's container. The upload is the runner's own.
func (p *platform) playKubelet(ctx context.Context) {
	var running sync.Map
	tokens := GinkgoT().TempDir()
	must(must(p.cache.GetInformer(ctx, &batchv1.Job{})).AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(item any) {
			defer GinkgoRecover()
			job := item.(*batchv1.Job).DeepCopy()
			result := p.begin(job)
			ctx, cancel := context.WithCancel(ctx)
			running.Store(job.UID, cancel)
			go func() {
				for p.runPod(ctx, job, result, filepath.Join(tokens, string(job.UID))) != nil && ctx.Err() == nil {
					time.Sleep(pollInterval)
				}
			}()
		},
		DeleteFunc: func(item any) {
			if job, known := item.(*batchv1.Job); known {
				if cancel, found := running.LoadAndDelete(job.UID); found {
					cancel.(context.CancelFunc)()
				}
			}
		},
	}))
}

// begin tells the judge of a Job, and gives what its container would leave.
func (p *platform) begin(job *batchv1.Job) *bundle.Bundle {
	var input struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     spec              `json:"spec"`
	}
	pod := job.Spec.Template
	succeed(yaml.Unmarshal([]byte(pod.Annotations[inputAnnotation]), &input))
	command := pod.Spec.InitContainers[slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == "make" })].Command
	what := run{input.Spec.Rev, must(strconv.Atoi(command[1])), must(strconv.Atoi(command[2]))}
	p.journal.note("Job %s: %+v", job.Name, what)
	p.judge.Load().started(job.Name, what)
	return resultOf(requestKey{job.Labels[api.PromiseNameLabel], input.Metadata.Namespace, input.Metadata.Name}, input.Spec, what.version, what.stage)
}

func (p *platform) runPod(ctx context.Context, job *batchv1.Job, result *bundle.Bundle, tokenFile string) error {
	pod := &corev1.Pod{ObjectMeta: *job.Spec.Template.ObjectMeta.DeepCopy(), Spec: *job.Spec.Template.Spec.DeepCopy()}
	pod.Namespace, pod.GenerateName = job.Namespace, job.Name+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	// A creation that was cut short could still leave a pod.
	lasting := context.WithoutCancel(ctx)
	if err := p.Client.Create(lasting, pod); err != nil {
		return err
	}
	defer func() { _ = p.Client.Delete(lasting, pod) }()

	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{rig.UploadAudience}, BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
	if err := p.Client.SubResource("token").Create(ctx, account, token); err != nil {
		return err
	}
	if err := os.WriteFile(tokenFile, []byte(token.Status.Token), 0o600); err != nil {
		return err
	}
	env := pod.Spec.Containers[0].Env
	authority := env[slices.IndexFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == runner.AuthorityVariable })].Value
	if err := (runner.Uploader{Address: p.uploadAddress, Authority: []byte(authority), TokenFile: tokenFile}).Upload(ctx, result); err != nil {
		return err
	}
	if _, sprung := p.traps.spring(call{link: toKubelet, what: job.Name}, sweep); sprung {
		return client.IgnoreNotFound(p.Client.Delete(lasting, job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	return nil
}
