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
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/runner"
)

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
	endpoint, err := locate(ctx, r.setup.Clients.Live, r.options.RunnerImage)
	if err != nil {
		return nil, err
	}
	executor, err := job.NewExecutor(ctx, r.setup.Clients, r.GetCache(), r.setup.Hub, job.Options{
		Endpoint: func() job.Endpoint {
			return job.Endpoint{Image: endpoint.Image, Address: endpoint.Address, Roots: r.trust.Current().Roots()}
		},
		MaxStarting: r.setup.Settings.Workflows.Jobs.MaxStarting,
	})
	if err != nil {
		return nil, err
	}
	listener, err := r.listen(r.options.UploadAddress)
	if err != nil {
		return nil, err
	}
	r.trust.replaced = executor.EndpointChanged
	uploads := executor.Uploads(r.Elected())
	if r.term != nil {
		uploads = forwarding(r.term, &r.trust.Keeper, uploads)
	}
	return executor, cmp.Or(r.Add(manager.RunnableFunc(executor.Lead)), r.Add(&manager.Server{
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

// locate finds the address and the image that pipelines' pods are given.
func locate(ctx context.Context, live client.Reader, image string) (job.Endpoint, error) {
	var service corev1.Service
	if err := live.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: serviceName}, &service); err != nil {
		return job.Endpoint{}, fmt.Errorf("reading the manager's Service, which troth install creates: %w", err)
	}
	if image == "" {
		var pod corev1.Pod
		if err := live.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: os.Getenv(podNameVariable)}, &pod); err != nil {
			return job.Endpoint{}, fmt.Errorf("finding the manager's own image; outside its pod, pass --runner-image: %w", err)
		}
		for _, container := range pod.Spec.Containers {
			// A service mesh may have put a container of its own first.
			if container.Name == "manager" {
				image = container.Image
			}
		}
	}
	for _, port := range service.Spec.Ports {
		if port.Name == uploadPort {
			return job.Endpoint{Image: image, Address: net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port)))}, nil
		}
	}
	return job.Endpoint{}, fmt.Errorf("the Service %s has no port named %s; run troth install again", serviceName, uploadPort)
}
