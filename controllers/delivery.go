package controllers

import (
	"cmp"
	"context"

	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/troth-platform/troth/controllers/destination"
	"github.com/troth-platform/troth/controllers/metrics"
	"github.com/troth-platform/troth/controllers/placement"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/controllers/work"
)

// setupDelivery adds the controllers that take a Work to its state stores.
func setupDelivery(ctx context.Context, mgr ctrl.Manager, options Options, recorder events.EventRecorder, measured *metrics.Metrics) error {
	stores, err := statestore.Setup(mgr, options.Clients, recorder, options.Settings, options.StorePollInterval, measured.Timed)
	if err != nil {
		return err
	}
	destinations, err := destination.Setup(ctx, mgr, options.Clients, stores, recorder)
	if err != nil {
		return err
	}
	return cmp.Or(
		work.Setup(mgr, options.Clients, recorder),
		placement.Setup(ctx, mgr, options.Clients, stores, recorder, destinations.Written),
	)
}
