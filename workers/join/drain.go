package join

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/phrase"
)

// Draining is how to drain a worker.
type Draining struct {
	// MaxUnavailable is a number or a percentage.
	MaxUnavailable intstr.IntOrString
	// Lost waits for no confirmation from the worker.
	Lost bool
}

// Cordon keeps further requests off a worker. It gives what to tell the user.
func Cordon(ctx context.Context, clusters Clusters, name string) (string, error) {
	_, err := editDestination(ctx, clusters, name, func(destination *api.Destination) { destination.Spec.Unschedulable = true })
	return fmt.Sprintf("Worker %s is cordoned. Its requests stay, and it gets no further ones.", name), err
}

// Uncordon also ends a drain, and takes back that the worker is lost.
func Uncordon(ctx context.Context, clusters Clusters, name string) (string, error) {
	outcome := fmt.Sprintf("Worker %s takes requests again.", name)
	_, err := editDestination(ctx, clusters, name, func(destination *api.Destination) {
		if destination.Spec.Drain != nil {
			outcome += " Its drain has ended, and what has moved stays where it is."
			delete(destination.Annotations, api.AbandonAnnotation)
		}
		destination.Spec.Unschedulable, destination.Spec.Drain = false, nil
	})
	return outcome, err
}

// Drain cordons a worker, and waits until all its requests that can move have.
func Drain(ctx context.Context, clusters Clusters, name string, how Draining) (string, error) {
	s, err := editDestination(ctx, clusters, name, func(destination *api.Destination) {
		if destination.Spec.Unschedulable, destination.Spec.Drain = true, (&api.Drain{MaxUnavailable: &how.MaxUnavailable}); how.Lost {
			metav1.SetMetaDataAnnotation(&destination.ObjectMeta, api.AbandonAnnotation, "true")
		}
	})
	if err != nil {
		return "", err
	}
	var destination *api.Destination
	if err := s.await(ctx, func() (string, error) {
		if destination, err = findDestination(ctx, s.platform, name); err != nil {
			return "", err
		}
		return drainPending(destination)
	}); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("%w\nThe drain goes on. Run the command again to wait for it, with --lost if the worker will not answer, or end it with troth worker uncordon %s", err, name)
		}
		return "", err
	}
	if left := destination.Status.Drain; left.Staying > 0 {
		lines := []string{fmt.Sprintf("worker %s is cordoned, and keeps %s:", name, phrase.Count(int(left.Staying), "request"))}
		for _, one := range left.Requests {
			lines = append(lines, fmt.Sprintf("  %s %s: %s", one.Promise, one.Name, one.Message))
		}
		if more := int(left.Staying) - len(left.Requests); more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more", more))
		}
		return "", errors.New(strings.Join(append(lines, "Each moves once it may and can, until you uncordon the worker. To place them afresh without their data, see troth worker remove --help"), "\n"))
	}
	return fmt.Sprintf("Worker %s is drained, and stays cordoned. It keeps the Promises' dependencies until it is removed.", name), nil
}

func drainPending(destination *api.Destination) (string, error) {
	switch drained := apimeta.FindStatusCondition(destination.Status.Conditions, api.DrainedCondition); {
	case destination.Spec.Drain == nil:
		return "", errors.New("someone has ended the drain, or removed the worker")
	case drained == nil || drained.ObservedGeneration != destination.Generation || destination.Status.Drain == nil:
		return "the manager to begin", nil
	case drained.Status == metav1.ConditionUnknown:
		return "requests to move: " + drained.Message, nil
	}
	return "", nil
}

func editDestination(ctx context.Context, clusters Clusters, name string, change func(*api.Destination)) (*session, error) {
	s, err := clusters.open()
	if err != nil {
		return nil, err
	}
	destination, err := findDestination(ctx, s.platform, name)
	if err != nil {
		return nil, err
	} else if destination.UID == "" {
		return nil, noSuchWorker(name)
	}
	patch := client.MergeFrom(destination.DeepCopy())
	change(destination)
	if err := s.platform.Patch(ctx, destination, patch); err != nil {
		return nil, fmt.Errorf("changing the Destination %s: %w", name, err)
	}
	return s, nil
}
