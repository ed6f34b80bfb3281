package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/bench/internal/scrape"
)

const (
	// writers is how many objects are created at once.
	writers = 8
	// quietTime is longer than the gaps between the last writes that Kubernetes makes for a Job.
	quietTime = 3 * time.Second

	etcdMetric = "apiserver_storage_size_bytes"
)

// manager reaches the manager that leads.
type manager interface {
	metrics(ctx context.Context) ([]byte, error)
	// profiles gives the address of its profiles, which holds until ctx ends.
	profiles(ctx context.Context) (string, error)
	// stop ends every replica, and returns once they have gone. Others start in their place.
	stop(ctx context.Context) error
}

// platform is an API server with Troth.
type platform struct {
	client.Client
	config  *rest.Config
	raw     rest.Interface
	manager manager
	// address is this machine's, as the manager and pods reach it.
	address string
	sandbox bool
	// temporary is true of one that goes when the run ends.
	temporary bool
}

func connect(kubeconfig string) (*platform, error) {
	config, err := kube.LoadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NoWarnings{}
	// Compressing the API server's metrics would cost more than sending them.
	config.DisableCompression = true
	typed, err := client.New(config, client.Options{Scheme: kube.NewScheme()})
	if err != nil {
		return nil, err
	}
	untyped, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	// Discovery's client would cut watches off after half a minute.
	raw := untyped.RESTClient().(*rest.RESTClient)
	raw.Client = &http.Client{Transport: raw.Client.Transport}
	return &platform{Client: typed, config: config, raw: raw}, nil
}

func (p *platform) describe(ctx context.Context) (string, error) {
	var server struct{ GitVersion string }
	text, err := p.raw.Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(text, &server)
	}
	if err != nil {
		return "", fmt.Errorf("the API server at %s does not answer: %w", p.config.Host, err)
	}
	if p.sandbox {
		return "a sandbox with Kubernetes " + server.GitVersion, nil
	}
	return "a cluster with Kubernetes " + server.GitVersion, nil
}

// post creates objects that were encoded beforehand, and reads none of the replies.
func (p *platform) post(ctx context.Context, path string, bodies ...[]byte) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, body := range bodies {
		group.Go(func() error {
			if err := p.raw.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error(); err != nil {
				return fmt.Errorf("creating in %s: %w", path, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// encode gives the JSON of count objects.
func encode(count int, object func(i int) any) (bodies [][]byte, _ error) {
	for i := range count {
		body, err := json.Marshal(object(i))
		if err != nil {
			return nil, err
		}
		bodies = append(bodies, body)
	}
	return bodies, nil
}

func (p *platform) serverMetrics(ctx context.Context) (scrape.Metrics, error) {
	text, err := p.raw.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	return scrape.Parse(text, scrape.CallsMetric, etcdMetric)
}

// quiet waits until nobody writes, and gives the API server's metrics then.
func (p *platform) quiet(ctx context.Context) (scrape.Metrics, error) {
	var last scrape.Calls
	for round := 1; ; round++ {
		metrics, err := p.serverMetrics(ctx)
		if err != nil {
			return nil, err
		}
		calls := metrics.Calls()
		written := calls.Since(last)
		if last != nil && written.Writes() == 0 {
			return metrics, nil
		}
		if round%10 == 0 {
			say("Waiting for writes to stop; the last calls were %v", written)
		}
		last = calls
		if err := pause(ctx, quietTime); err != nil {
			return nil, fmt.Errorf("waiting for writes to stop: %w", err)
		}
	}
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %.200s", url, response.Status, body)
	}
	return body, err
}
