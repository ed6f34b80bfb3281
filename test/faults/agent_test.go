package faults

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

// startAgent runs a Destination's agent. Its worker takes one write at a time, and is read after each.
func (f *performance) startAgent(d destination, object *api.Destination) {
	program, worker := &process{}, f.workers[d.cluster]
	f.agents[d.name] = program
	config, file := f.agentConfig, filepath.Join(GinkgoT().TempDir(), "agent.yaml")
	config.Destination, config.Path, config.PollInterval.Duration, config.HeartbeatInterval.Duration = object.Name, d.name, time.Second, 2*time.Second
	succeed(os.WriteFile(file, must(yaml.Marshal(config)), 0o600))

	var writing sync.Mutex
	kill := func() { program.kill() }
	onWorker := f.traps.proxy(apiLink{
		actor: agent, link: toWorker, identity: scene.As(worker.Client, worker.Config, workloads, agentAccount), kill: kill,
		around: func(r *http.Request, perform func()) {
			defer GinkgoRecover()
			writing.Lock()
			defer writing.Unlock()
			if perform(); strings.Contains(r.URL.Path, "/namespaces/"+workloads) {
				f.judge.workerHolds(d.name, objectsOn(r.Context(), worker.Client))
			}
		},
	})
	onPlatform := f.traps.proxy(apiLink{
		actor: agent, link: toPlatform, identity: scene.As(f.Client, f.Config, object.Status.Agent.Namespace, troth.AgentServiceAccount), kill: kill,
	})
	program.run(f.journal, f.crashed, "agent", "--config", file, "--kubeconfig", onWorker, "--platform-kubeconfig", onPlatform)
}

// wakeAgents has them pull now. The manager would otherwise repair most damage before an agent's next poll.
func (f *performance) wakeAgents(ctx context.Context) {
	news := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {"agent": {"revision": "%d"}}}`, time.Now().UnixNano()))
	for name := range f.agents {
		if !f.judge.destination(name).deleted {
			succeed(f.Client.Status().Patch(ctx, f.destinationObject(name), news))
		}
	}
}

func objectsOn(ctx context.Context, worker client.Reader) map[string]workerObject {
	objects := map[string]workerObject{}
	add := func(kind string, object metav1.ObjectMeta, data string) {
		marked := object.Annotations[stampKey]
		for s := range stampsIn([]byte(marked)) {
			objects[kind+"/"+object.Name] = workerObject{uid: object.UID, stamp: s, intact: data == marked}
		}
	}
	var configMaps corev1.ConfigMapList
	succeed(worker.List(ctx, &configMaps, client.InNamespace(workloads)))
	for _, item := range configMaps.Items {
		add("ConfigMap", item.ObjectMeta, item.Data[stampKey])
	}
	var secrets corev1.SecretList
	succeed(worker.List(ctx, &secrets, client.InNamespace(workloads)))
	for _, item := range secrets.Items {
		add("Secret", item.ObjectMeta, string(item.Data[stampKey]))
	}
	return objects
}
