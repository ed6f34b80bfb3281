package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	agentconfig "github.com/troth-platform/troth/workers/agent"
)

// performance is one history as it is played.
type performance struct {
	*platform
	history
	// id names the store and its Secret, and starts the names of the Destinations.
	id    string
	judge *judge
	store *watchedStore
	// storeObject is the GitStateStore or the BucketStateStore, and agentConfig leads to the same server.
	storeObject client.Object
	storeRef    api.StateStoreReference
	agentConfig agentconfig.Config
	agents      map[string]*process
}

func (p *platform) play(ctx context.Context, h history) {
	f := &performance{platform: p, history: h, id: fmt.Sprint("h", h.seed), judge: newJudge(newModel(p.versions), p.journal), agents: map[string]*process{}}
	f.judge.policies = h.staged
	p.judge.Store(f.judge)
	p.journal.take()
	DeferCleanup(f.clearUp)
	f.openStore(ctx)
	for _, promise := range promiseNames {
		f.applyPromise(ctx, promise)
	}
	for i, s := range h.steps {
		p.journal.note("step %d: %s", i+1, s)
		f.take(ctx, s)
	}
	p.traps.disarm()
	f.await(func() []breach { return f.leftovers(ctx) })
	Expect(f.store.recorded()).To(BeTrue(), "the store has had a write that the campaign missed")
}

func (f *performance) openStore(ctx context.Context) {
	f.store = &watchedStore{judge: f.judge, states: []state{{files: map[string][]byte{}}}}
	interceptor := f.store.intercept(f.traps, func() { f.manager.kill() })
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: f.id}}
	reference, named := &corev1.SecretReference{Namespace: secret.Namespace, Name: secret.Name}, metav1.ObjectMeta{Name: f.id}
	if f.bucket {
		server := f.minio.Another()
		server.Intercept(interceptor)
		server.Spec.SecretRef, secret.Data, f.store.bucket, f.agentConfig.Bucket = reference, server.Secret, server, &server.Spec
		f.storeObject, f.storeRef.Kind = &api.BucketStateStore{ObjectMeta: named, Spec: server.Spec}, api.BucketStateStoreKind
	} else {
		server := storeserver.StartGit()
		server.Intercept(interceptor)
		server.Spec.SecretRef, secret.Data, f.store.git, f.agentConfig.Git = reference, server.Secret, server, &server.Spec
		f.storeObject, f.storeRef.Kind = &api.GitStateStore{ObjectMeta: named, Spec: server.Spec}, api.GitStateStoreKind
	}
	f.storeRef.Name, f.agentConfig.CredentialsDir = f.id, GinkgoT().TempDir()
	for key, value := range secret.Data {
		succeed(os.WriteFile(f.agentConfig.CredentialsDir+"/"+key, value, 0o600))
	}
	for _, object := range []client.Object{secret, f.storeObject} {
		succeed(f.Client.Create(ctx, object))
	}
}

func (f *performance) destinationObject(name string) *api.Destination {
	return &api.Destination{ObjectMeta: metav1.ObjectMeta{Name: f.id + "-" + name}}
}

func (f *performance) take(ctx context.Context, s step) {
	if s.verb == create {
		f.await(func() []breach { return f.lingering(ctx, f.Client, s.request.object()) })
	}
	f.judge.locked(func() { f.judge.ask(s) })
	patch := func(object client.Object, format string, value any) {
		succeed(f.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, must(json.Marshal(value))))))
	}
	switch s.verb {
	case create:
		object := s.request.object()
		object.Object["spec"] = must(runtime.DefaultUnstructuredConverter.ToUnstructured(&s.spec))
		succeed(f.Client.Create(ctx, object))
	case update:
		patch(s.request.object(), `{"spec": %s}`, s.spec)
	case remove:
		succeed(f.Client.Delete(ctx, s.request.object()))
	case upgrade:
		if s.rename {
			f.renames[s.promise]++
		}
		f.applyPromise(ctx, s.promise)
	case addDestination:
		f.addDestination(ctx, s.destination)
	case relabel:
		patch(f.destinationObject(s.destination.name), `{"metadata": {"labels": {"zone": %s}}}`, s.destination.zone)
	case removeDestination:
		succeed(f.Client.Delete(ctx, f.destinationObject(s.destination.name)))
	case inject:
		f.inject(ctx, s.fault)
	case settle:
		f.await(func() []breach { return f.unsettled(ctx) })
	case proceed:
		enough := f.traps.wrote(0) + s.writes
		f.await(func() []breach {
			if f.traps.wrote(0) >= enough {
				return nil
			}
			return f.unsettled(ctx)
		})
	default:
		f.takeOfFleet(ctx, s)
	}
}

func (f *performance) addDestination(ctx context.Context, d destination) {
	object := f.destinationObject(d.name)
	object.Labels = map[string]string{"zone": d.zone, "composes": strconv.FormatBool(d.suits(mix))}
	object.Spec = api.DestinationSpec{
		Path: d.name, StateStoreRef: f.storeRef, Filepath: api.Filepath{Mode: d.layout}, Cleanup: api.CleanupAll, InitWorkloads: api.InitWorkloads{Enabled: new(false)},
	}
	if d.cluster != "" {
		object.Spec.Agent = &api.AgentSpec{}
	}
	if d.encrypted {
		object.Spec.Encryption = &api.Encryption{AgentKey: &api.AgentKey{}}
	}
	succeed(f.Client.Create(ctx, object))
	f.await(func() []breach {
		if f.cache.Get(ctx, client.ObjectKeyFromObject(object), object) != nil || len(object.Finalizers) == 0 || d.cluster != "" && object.Status.Agent == nil {
			return []breach{broke(converges, "Destination %s is not taken up: %+v", d.name, object.Status)}
		}
		return nil
	})
	if d.cluster != "" {
		f.startAgent(d, object)
	}
}

func (f *performance) inject(ctx context.Context, injected fault) {
	hit, fleet := true, f.judge.destinations
	switch injected.kind {
	case killManager:
		hit = f.manager.kill()
	case killAgent:
		served := slices.DeleteFunc(slices.Clone(fleet), func(d *destination) bool { return d.cluster == "" || d.deleted })
		hit = len(served) > 0 && f.agents[served[injected.choice%len(served)].name].kill()
	case rewind:
		hit = f.store.rewind(injected.choice)
		f.wakeAgents(ctx)
	case rivalWrite:
		f.store.addRival(fleet[injected.choice%len(fleet)].name + "/")
	case rivalDelete:
		hit = f.store.deleteOne(injected.choice)
		f.wakeAgents(ctx)
	default:
		f.traps.arm(injected)
		return
	}
	if hit {
		f.traps.count(injected.kind)
	}
}

// unsettled is how the store, the workers and the platform's own objects differ from the model.
func (f *performance) unsettled(ctx context.Context) []breach {
	gaps := f.judge.gaps()
	for key, r := range f.judge.requests {
		object := key.object()
		if r.deleted {
			gaps = append(gaps, f.lingering(ctx, f.cache, object)...)
		} else if f.judge.placeable(r) {
			succeed(client.IgnoreNotFound(f.cache.Get(ctx, client.ObjectKeyFromObject(object), object)))
			if claim := readinessOf(object); !claim.ready || claim.rev != r.spec().Rev || claim.version != f.versions[key.promise] {
				gaps = append(gaps, broke(converges, "%s is not Ready: %+v", key, claim))
			}
		}
	}
	for _, d := range f.judge.destinations {
		if !d.deleted {
			continue
		}
		left := f.lingering(ctx, f.cache, f.destinationObject(d.name))
		if gaps = append(gaps, left...); len(left) == 0 && d.cluster != "" {
			f.agents[d.name].stop()
		}
	}
	return gaps
}

// lingering is a breach for an object that was deleted and is still there.
func (f *performance) lingering(ctx context.Context, reader client.Reader, object client.Object) []breach {
	err := reader.Get(ctx, client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	succeed(err)
	return []breach{broke(converges, "the deletion of %s does not finish", kube.Clients{Client: f.Client}.Describe(object))}
}

// await waits until there are no gaps. It fails at once if the judge has recorded a breach.
func (f *performance) await(gaps func() []breach) {
	for deadline := time.Now().Add(scene.Patience); ; time.Sleep(pollInterval) {
		open := gaps()
		var breaches []breach
		if f.judge.locked(func() { breaches = slices.Clone(f.judge.breaches) }); len(breaches) == 0 && time.Now().After(deadline) {
			breaches = open
		}
		if len(breaches) > 0 {
			lines := make([]string, len(breaches))
			for i, b := range breaches {
				lines[i] = b.String()
			}
			slices.Sort(lines)
			Fail(strings.Join(slices.Compact(lines), "\n"))
		}
		if len(open) == 0 {
			return
		}
	}
}
