package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/lib/settings"
)

const (
	scope = "troth"
	// flushTimeout keeps a collector that is down from holding up the manager's exit.
	flushTimeout = 3 * time.Second
)

// collector is where signals go.
type collector struct {
	address url.URL
	http    bool
	headers map[string]string
}

// Start gives a context that carries the signals which options turn on. options may be nil.
// Sending happens in the background, until stop flushes what is left.
func Start(ctx context.Context, options *settings.Telemetry) (_ context.Context, stop func(), err error) {
	var shutdowns []func(context.Context) error
	stop = func() {
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		for _, shutdown := range shutdowns {
			_ = shutdown(flushing) // What cannot be sent now is lost either way.
		}
	}
	if options == nil {
		return ctx, stop, nil
	}
	to, err := locate(options)
	if err != nil {
		return nil, nil, err
	}
	// The library would print these as plain text, in the middle of a structured log.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Log.Error(err, "Sending telemetry") }))
	// Dashboards made for Kratix select this name. OTEL_SERVICE_NAME replaces it.
	source, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "kratix")), resource.WithFromEnv())
	if err != nil {
		return nil, nil, err
	}
	on := signals{counters: map[Counter]metric.Int64Counter{}}
	if ptr.Deref(options.Traces.Enabled, true) {
		exporter, err := to.traces(ctx)
		if err != nil {
			return nil, nil, err
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(source), sdktrace.WithIDGenerator(journeyIDs{}))
		on.tracer, shutdowns = provider.Tracer(scope), append(shutdowns, provider.Shutdown)
	}
	if ptr.Deref(options.Metrics.Enabled, true) {
		exporter, err := to.metrics(ctx)
		if err != nil {
			return nil, nil, err
		}
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)), sdkmetric.WithResource(source))
		shutdowns = append(shutdowns, provider.Shutdown)
		for _, name := range []Counter{Writes, Outcomes} {
			if on.counters[name], err = provider.Meter(scope).Int64Counter(string(name)); err != nil {
				return nil, nil, err
			}
		}
	}
	return context.WithValue(ctx, signalsKey{}, on), stop, nil
}

func locate(options *settings.Telemetry) (collector, error) {
	to, port := collector{headers: options.Headers}, "4317"
	switch strings.ToLower(options.Protocol) {
	case "", "grpc":
	case "http", "http/protobuf":
		to.http, port = true, "4318"
	default:
		return to, fmt.Errorf("telemetry.protocol must be grpc or http, not %q", options.Protocol)
	}
	for name, value := range options.Headers {
		if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+value, unicode.IsControl) {
			// Neither is quoted, since a mistyped name may hold the value.
			return to, errors.New("telemetry.headers holds a line break, or a name with a space or a colon; write each header as name: value, on one line")
		}
	}
	endpoint := cmp.Or(options.Endpoint, os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "localhost:"+port)
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	address, err := url.Parse(endpoint)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		// The endpoint is not quoted, since it may hold credentials.
		return to, errors.New("telemetry.endpoint must be host:port or an http or https URL; credentials go in telemetry.headers")
	}
	if to.address = *address; options.Insecure {
		to.address.Scheme = "http"
	}
	return to, nil
}

// route refuses a request for any server but the collector, since net/http repeats headers after a redirect.
// It stands in for the choice of a proxy, because a client of our own would ignore OTEL_EXPORTER_OTLP_CERTIFICATE and its kin.
func (c collector) route(request *http.Request) (*url.URL, error) {
	if request.URL.Scheme != c.address.Scheme || request.URL.Host != c.address.Host {
		return nil, errors.New("the collector redirects to another server; set telemetry.endpoint to the final address")
	}
	return http.ProxyFromEnvironment(request)
}

func (c collector) traces(ctx context.Context) (sdktrace.SpanExporter, error) {
	if c.http {
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(c.address.JoinPath("v1/traces").String()), otlptracehttp.WithHeaders(c.headers),
			otlptracehttp.WithProxy(c.route))
	}
	return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(c.address.String()), otlptracegrpc.WithHeaders(c.headers))
}

func (c collector) metrics(ctx context.Context) (sdkmetric.Exporter, error) {
	if c.http {
		return otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(c.address.JoinPath("v1/metrics").String()), otlpmetrichttp.WithHeaders(c.headers),
			otlpmetrichttp.WithProxy(c.route))
	}
	return otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithEndpointURL(c.address.String()), otlpmetricgrpc.WithHeaders(c.headers))
}
