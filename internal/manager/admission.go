package manager

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/controllers/conversion"
)

const (
	// serviceHost is the name that the API server expects in the certificate. It finds the Service without DNS.
	serviceHost = serviceName + "." + api.SystemNamespace + ".svc"
	servicePort = 443

	// reviewTimeout is the longest that the API server waits for a webhook.
	reviewTimeout       = 30 * time.Second
	reviewsFinishWithin = 5 * time.Second
)

// addAdmission serves admission and conversion whether or not this replica leads. It listens
// before the manager starts, so no probe can find the manager ready without it.
func (r *replica) addAdmission(ctx context.Context) error {
	if r.options.AdmissionAddress == "" {
		if r.options.AdmissionByURL {
			return errors.New("--admission-by-url needs --admission-address, such as 127.0.0.1:9444")
		}
		return nil
	}
	listener, err := r.listen(r.options.AdmissionAddress)
	if err != nil {
		return err
	}
	host := serviceHost
	r.trust.webhooks = &apiextensionsv1.WebhookClientConfig{
		Service: &apiextensionsv1.ServiceReference{Namespace: api.SystemNamespace, Name: serviceName, Port: new(int32(servicePort))},
	}
	live := r.setup.Clients.Live
	if r.options.AdmissionByURL {
		address := listener.Addr().(*net.TCPAddr)
		if address.IP.IsUnspecified() {
			return fmt.Errorf("--admission-by-url needs an address that the API server can call, such as 127.0.0.1:9444, not %q", r.options.AdmissionAddress)
		}
		host, r.trust.webhooks = address.IP.String(), &apiextensionsv1.WebhookClientConfig{URL: new("https://" + address.String())}
		if err := registerByURL(ctx, live, *r.trust.webhooks.URL); err != nil {
			return err
		}
	}
	routes := http.NewServeMux()
	routes.Handle("/", admission.Handler(live, r.setup.Settings.Workflows))
	routes.Handle(conversion.PathPrefix, conversion.Handler(live))
	return r.Add(&manager.Server{
		Name: "admission", Listener: tls.NewListener(listener, r.trust.Serving(host)), ShutdownTimeout: new(reviewsFinishWithin),
		Server: &http.Server{
			Handler:           routes,
			ReadHeaderTimeout: headerTimeout, ReadTimeout: reviewTimeout, IdleTimeout: bodyTimeout,
		},
	})
}
