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
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers"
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

// addAdmission serves admission and conversion whether or not this replica leads. It listens, and is
// trusted, before the manager starts, so no probe can find the manager ready without it.
func addAdmission(ctx context.Context, mgr ctrl.Manager, setup controllers.Options, options Options) (err error) {
	if options.AdmissionAddress == "" {
		if options.AdmissionByURL {
			return errors.New("--admission-by-url needs --admission-address, such as 127.0.0.1:9444")
		}
		return nil
	}
	keeper := &trustKeeper{live: setup.Clients.Live, host: serviceHost, conversion: setup.Conversion}
	keeper.address.Service = &apiextensionsv1.ServiceReference{Namespace: api.SystemNamespace, Name: serviceName, Port: new(int32(servicePort))}
	listener, err := tls.Listen("tcp", options.AdmissionAddress, &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: keeper.certificate})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = listener.Close()
		}
	}()
	if options.AdmissionByURL {
		address := listener.Addr().(*net.TCPAddr)
		if address.IP.IsUnspecified() {
			return fmt.Errorf("--admission-by-url needs an address that the API server can call, such as 127.0.0.1:9444, not %q", options.AdmissionAddress)
		}
		keeper.host = address.IP.String()
		keeper.address = apiextensionsv1.WebhookClientConfig{URL: new("https://" + address.String())}
		if err := registerByURL(ctx, keeper.live, *keeper.address.URL); err != nil {
			return err
		}
	}
	if err := keeper.start(ctx, mgr); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/", admission.Handler(keeper.live, setup.Settings.Workflows))
	routes.Handle(conversion.PathPrefix, conversion.Handler(keeper.live))
	return mgr.Add(&manager.Server{
		Name: "admission", Listener: listener, ShutdownTimeout: new(reviewsFinishWithin),
		Server: &http.Server{
			Handler:           routes,
			ReadHeaderTimeout: headerTimeout, ReadTimeout: reviewTimeout, IdleTimeout: bodyTimeout,
		},
	})
}
