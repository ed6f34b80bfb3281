package manager

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/container/warm"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// A warm pod is no Job's. The manager could have had the same pod made through one.
// +kubebuilder:rbac:groups="",resources=pods,verbs=create

const (
	serviceName = "troth-manager"
	uploadPort  = "upload"
	// These variables are set by the Deployment.
	podNameVariable = "POD_NAME"
	podIPVariable   = "POD_IP"

	headerTimeout = 10 * time.Second
	bodyTimeout   = 5 * time.Minute
	// Runners upload again after a restart, so stopping need not wait for them.
	shutdownTimeout = time.Second
)

func (r *replica) addJobExecutor(ctx context.Context) (pipelines.Executor, error) {
	image, err := runnerImage(ctx, r.setup.Clients.Live, r.options.RunnerImage)
	if err != nil {
		return nil, err
	}
	var address atomic.Pointer[string]
	endpoint := func() job.Endpoint {
		return job.Endpoint{Image: image, Address: *address.Load(), Roots: r.trust.Current().Roots()}
	}
	executor, err := job.NewExecutor(ctx, r.setup.Clients, r.GetCache(), r.setup.Hub, job.Options{
		Endpoint: endpoint, MaxStarting: r.setup.Settings.Workflows.Jobs.MaxStarting,
	})
	if err != nil {
		return nil, err
	}
	pools := warm.New(ctx, warm.Options{Cluster: warm.InCluster(r.setup.Clients, executor), Jobs: executor, Sink: r.setup.Hub, Endpoint: endpoint})
	if err := pools.Watch(ctx, r.GetCache()); err != nil {
		return nil, err
	}
	if err := r.followService(ctx, &address, executor.EndpointChanged); err != nil {
		return nil, err
	}
	listener, err := r.listen(r.options.UploadAddress)
	if err != nil {
		return nil, err
	}
	r.trust.replaced = executor.EndpointChanged
	routes := http.NewServeMux()
	routes.Handle(runner.UploadPath, executor.Uploads(r.Elected()))
	routes.Handle("GET "+wire.Path, pools)
	var uploads http.Handler = routes
	if r.term != nil {
		uploads = forwarding(r.term, &r.trust.Keeper, uploads)
	}
	return pools, cmp.Or(r.Add(manager.RunnableFunc(executor.Lead)), r.Add(manager.RunnableFunc(pools.Lead)), r.Add(&manager.Server{
		Name: "upload", Listener: tls.NewListener(listener, r.trust.Serving(runner.ServerName)), ShutdownTimeout: new(shutdownTimeout),
		Server: &http.Server{
			Handler: uploads, ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout,
			BaseContext: func(net.Listener) context.Context { return ctx },
		},
	}))
}

// ownUploadAddress is where other replicas reach this one, or "" if that is not known.
func ownUploadAddress(options Options) string {
	host, port, err := net.SplitHostPort(options.UploadAddress)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = os.Getenv(podIPVariable)
	}
	if err != nil || host == "" || options.Executor != JobExecutor {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// followService keeps address at that which pipelines' pods upload to. A Service that is made again has another.
func (r *replica) followService(ctx context.Context, address *atomic.Pointer[string], changed func(context.Context)) error {
	var service corev1.Service
	if err := r.setup.Clients.Live.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: serviceName}, &service); err != nil {
		return fmt.Errorf("reading the manager's Service, which troth install creates: %w", err)
	}
	if address.Store(new(uploadAddress(&service))); *address.Load() == "" {
		return fmt.Errorf("the Service %s has no port named %s; run troth install again", serviceName, uploadPort)
	}
	informer, err := watchOne(r, "services", serviceName, &corev1.Service{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(kube.AnyChange(func(service *corev1.Service) {
		if now := uploadAddress(service); now != "" && *address.Swap(&now) != now {
			changed(ctx)
		}
	}))
	return err
}

func uploadAddress(service *corev1.Service) string {
	for _, port := range service.Spec.Ports {
		if port.Name == uploadPort {
			return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port)))
		}
	}
	return ""
}

// runnerImage is by default that of the manager's own pod.
func runnerImage(ctx context.Context, live client.Reader, image string) (string, error) {
	if image != "" {
		return image, nil
	}
	var pod corev1.Pod
	if err := live.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: os.Getenv(podNameVariable)}, &pod); err != nil {
		return "", fmt.Errorf("finding the manager's own image; outside its pod, pass --runner-image: %w", err)
	}
	for _, container := range pod.Spec.Containers {
		// A service mesh may have put a container of its own first.
		if container.Name == "manager" {
			return container.Image, nil
		}
	}
	return "", fmt.Errorf("pod %s has no container named manager; pass --runner-image", pod.Name)
}
