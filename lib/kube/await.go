package kube

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Await shows on progress what pending says is left, until that is nothing. If ctx ends first, the error says what it was.
func Await(ctx context.Context, interval time.Duration, progress io.Writer, pending func() (string, error)) error {
	var shown, last string
	// A count of thousands changes with every look.
	lines := rate.NewLimiter(rate.Every(5*time.Second), 10)
	err := wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) {
		left, err := pending()
		// A look that the deadline cut short says nothing about the cause.
		if err == nil && ctx.Err() == nil && left != "" {
			if last = left; left != shown && lines.Allow() {
				shown = left
				fmt.Fprintln(progress, "Waiting for", left)
			}
		}
		return left == "" && err == nil, err
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("gave up waiting for %s", cmp.Or(last, "the cluster to answer"))
	}
	return err
}

// RolloutCause says what keeps a Deployment's pods from running, if that is known.
func RolloutCause(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return condition.Message
		}
	}
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return condition.Message
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if end := container.LastTerminationState.Terminated; end != nil && !container.Ready {
				return fmt.Sprintf("it exited with code %d: %s", end.ExitCode, strings.TrimSpace(end.Message))
			}
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return waiting.Message
			}
		}
	}
	return ""
}
