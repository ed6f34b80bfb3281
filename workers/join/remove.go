package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/workers/agent"
)

// Fate is what becomes of a removed worker's workloads.
type Fate int

// The fates of workloads.
const (
	// Keep leaves them running, and their files in the store.
	Keep Fate = iota
	// Delete waits until the agent confirms that they have gone.
	Delete
	// Lost removes their files, and waits for no agent.
	Lost
)

// Remove deletes a Destination and revokes its agent. If clusters has a worker, the agent is uninstalled from it.
// It gives what to tell the user.
func Remove(ctx context.Context, clusters Clusters, name string, fate Fate) (string, error) {
	s, err := clusters.open()
	if err != nil {
		return "", err
	}
	destination, err := findDestination(ctx, s.platform, name)
	if err != nil {
		return "", err
	}
	var home *corev1.Namespace
	if s.worker != nil {
		if home, err = s.agentHome(ctx); err != nil {
			return "", err
		}
		if home.Labels[partLabel] != names.Label(name) {
			return "", fmt.Errorf("the cluster at %s was not joined as %s; check --worker-kubeconfig, or leave out --uninstall", s.Worker.Host, name)
		}
	}

	var outcome []string
	switch {
	case destination.UID != "":
		placements, err := s.placements(ctx, client.MatchingLabels{api.TargetDestinationLabel: names.Label(name)})
		if err != nil {
			return "", err
		}
		if err := s.deleteDestination(ctx, destination, fate); err != nil {
			return "", err
		}
		outcome = consequences(destination, fate, loadOf(placements).Requests, home != nil)
	case home == nil:
		return "", noSuchWorker(name)
	case fate != Keep:
		return "", errors.Join(noSuchWorker(name), errors.New("without one its workloads cannot be deleted from here; give only --uninstall"))
	}
	if home != nil {
		if err := s.uninstall(ctx, name, home); err != nil {
			return "", fmt.Errorf("the Destination has gone, but the agent is not uninstalled: %w; run troth worker remove %s --uninstall again", err, name)
		}
		outcome = append(outcome, fmt.Sprintf("The agent is uninstalled, and its keys go with the namespace %s.", agent.Namespace))
	}
	return strings.Join(outcome, "\n"), nil
}

func (s *session) deleteDestination(ctx context.Context, destination *api.Destination, fate Fate) error {
	name, patch := destination.Name, client.MergeFrom(destination.DeepCopy())
	if destination.Spec.Cleanup = api.CleanupNone; fate != Keep {
		destination.Spec.Cleanup = api.CleanupAll
		// The manager would add this too late for a deletion that follows at once.
		if destination.DeletionTimestamp == nil && !slices.Contains(destination.Finalizers, api.DestinationCleanupFinalizer) {
			destination.Finalizers = append(destination.Finalizers, api.DestinationCleanupFinalizer)
		}
	}
	if fate == Lost {
		metav1.SetMetaDataAnnotation(&destination.ObjectMeta, api.AbandonAnnotation, "true")
	}
	if err := s.platform.Patch(ctx, destination, patch); err != nil {
		return fmt.Errorf("changing the Destination %s: %w", name, err)
	}
	if err := s.platform.Delete(ctx, destination); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the Destination %s: %w", name, err)
	}
	// An agent that has nothing to confirm is revoked even if the manager or the store is down.
	if fate != Delete && destination.Spec.Agent != nil {
		if err := s.revoke(ctx, name); err != nil {
			return err
		}
	}
	if err := s.await(ctx, func() (string, error) { return s.removalPending(ctx, name, fate) }); err != nil {
		return fmt.Errorf("%w\nThe removal goes on. Run the command again to wait for it, with --lost if the worker will not answer, or with neither flag to leave what is left", err)
	}
	return nil
}

func (s *session) removalPending(ctx context.Context, name string, fate Fate) (string, error) {
	destination, err := findDestination(ctx, s.platform, name)
	if err != nil || destination.UID == "" {
		return "", err
	}
	var left []api.WorkPlacement
	if fate != Keep {
		if left, err = s.placements(ctx, client.MatchingLabels{api.TargetDestinationLabel: names.Label(name)}); err != nil {
			return "", err
		}
	}
	return whyNotRemoved(destination, left, fate), nil
}

func whyNotRemoved(destination *api.Destination, left []api.WorkPlacement, fate Fate) string {
	connected := apimeta.FindStatusCondition(destination.Status.Conditions, api.AgentConnectedCondition)
	if fate == Delete && len(left) > 0 && connected != nil && connected.Status != metav1.ConditionTrue {
		return "the agent to delete the workloads: " + connected.Message
	}
	for _, placement := range left {
		going := placement.DeletionTimestamp != nil && placement.Status.ObservedGeneration == placement.Generation
		if cause := placement.Status.Delivery.Message; going && cause != "" {
			return fmt.Sprintf("%s to go, first %s/%s: %s", phrase.Count(len(left), "placement"), placement.Namespace, placement.Name, cause)
		}
	}
	if len(left) > 0 {
		return "the manager to remove " + phrase.Count(len(left), "placement")
	}
	return "the manager to release the Destination" + notReady(destination)
}

// consequences says what a removal has left behind.
func consequences(destination *api.Destination, fate Fate, requests int, uninstalled bool) []string {
	name, hasAgent := destination.Name, destination.Spec.Agent != nil
	lines := []string{fmt.Sprintf("Worker %s is removed.", name)}
	if hasAgent {
		lines[0] = fmt.Sprintf("Worker %s is removed, and its agent's identity is revoked.", name)
	}
	switch {
	case fate == Keep:
		lines = append(lines, "Its workloads keep running, and its files stay in the store, where they are no longer updated.")
	case fate == Delete && hasAgent:
		lines = append(lines, "Its workloads are deleted, and its files have left the store.")
	default:
		lines = append(lines, "Its files have left the store. Nothing has confirmed that its workloads have gone; whatever still reads the store may delete them.")
	}
	if requests > 0 && fate == Keep {
		lines = append(lines, fmt.Sprintf("It held %s. To have them placed on other workers, run: kubectl delete workplacements -A -l %s=%s",
			phrase.Count(requests, "request"), api.TargetDestinationLabel, names.Label(name)))
	} else if requests > 0 {
		lines = append(lines, fmt.Sprintf("It held %s. Each is placed afresh on another worker that matches, or waits for one.", phrase.Count(requests, "request")))
	}
	if was, _ := recordOf(destination); was.Mode == agent.ModeDirectory {
		lines = append(lines, fmt.Sprintf("To stop the agent, run on the machine: systemctl disable --now %s.service", unitName(name)))
	} else if hasAgent && !uninstalled && fate != Lost {
		lines = append(lines, fmt.Sprintf("The agent is still installed. To change that, run: troth worker remove %s --uninstall --worker-kubeconfig FILE", name))
	}
	if hasAgent {
		lines = append(lines, fmt.Sprintf("Its credential for %s still works; revoke that at the store.", destination.Spec.StateStoreRef))
	}
	return lines
}
