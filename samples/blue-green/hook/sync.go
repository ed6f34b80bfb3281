package main

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type colour string

const blue, green colour = "blue", "green"

func (c colour) other() colour {
	if c == blue {
		return green
	}
	return blue
}

type request struct {
	Parent   blueGreen `json:"parent"`
	Children struct {
		Deployments map[string]*appsv1.Deployment `json:"Deployment.apps/v1"`
		Services    map[string]*corev1.Service    `json:"Service.v1"`
	} `json:"children"`
}

type blueGreen struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		release
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
	Status status `json:"status"`
}

// release is what a pod runs.
type release struct {
	Image   string   `json:"image"`
	Command []string `json:"command"`
	Port    int32    `json:"port"`
}

func (r release) equals(other release) bool {
	return r.Image == other.Image && r.Port == other.Port && slices.Equal(r.Command, other.Command)
}

type status struct {
	Message  string `json:"message"`
	Active   colour `json:"active"`
	Image    string `json:"image"`
	Switches int    `json:"switches"`
}

type reply struct {
	Status   status `json:"status"`
	Children []any  `json:"children"`
}

// sync goes by what the worker has, so that no step is taken before the one before it has happened.
func sync(seen *request) reply {
	parent := &seen.Parent
	wanted, active := parent.Spec.release, cmp.Or(parent.Status.Active, blue)
	switches := parent.Status.Switches
	if service := seen.Children.Services[parent.Metadata.Name]; service != nil && colour(service.Spec.Selector[colourLabel]) == active.other() {
		active, switches = active.other(), switches+1
	}
	serving := wanted
	if deployment := seen.Children.Deployments[parent.nameOf(active)]; deployment != nil {
		serving = releaseOf(deployment)
	}
	answer := reply{
		Status:   status{Message: fmt.Sprintf("Serving %s from %s", serving.Image, active), Active: active, Image: serving.Image, Switches: switches},
		Children: []any{parent.deployment(active, serving)},
	}
	target := active
	if !serving.equals(wanted) {
		next := active.other()
		answer.Status.Message += fmt.Sprintf("; starting %s in %s", wanted.Image, next)
		answer.Children = append(answer.Children, parent.deployment(next, wanted))
		if isAvailable(seen.Children.Deployments[parent.nameOf(next)], wanted, parent.Spec.Replicas) {
			target = next
		}
	}
	answer.Children = append(answer.Children, parent.service(target))
	return answer
}

// isAvailable is true once a Deployment has all the pods of a release, and no others.
func isAvailable(deployment *appsv1.Deployment, wanted release, replicas int32) bool {
	if deployment == nil || deployment.DeletionTimestamp != nil || !releaseOf(deployment).equals(wanted) {
		return false
	}
	pods := deployment.Status
	return pods.ObservedGeneration == deployment.Generation && pods.Replicas == replicas && pods.UpdatedReplicas == replicas && pods.AvailableReplicas == replicas
}
