package main

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestHook(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "blue-green hook")
}

// side is a Deployment on the worker, with this many of its two pods available.
type side struct {
	image     string
	available int32
}

var _ = DescribeTable("the hook",
	func(image string, last, selected colour, sides map[colour]side, switches int, want ...string) {
		var seen request
		parent := &seen.Parent
		parent.Metadata.Name, parent.Spec.Image, parent.Spec.Replicas, parent.Status.Active = "shop", image, 2, last
		if selected != "" {
			seen.Children.Services = map[string]*corev1.Service{"shop": parent.service(selected)}
		}
		seen.Children.Deployments = map[string]*appsv1.Deployment{}
		for c, has := range sides {
			deployment := parent.deployment(c, release{Image: has.image})
			deployment.Status = appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: has.available}
			seen.Children.Deployments[deployment.Name] = deployment
		}
		answer := sync(&seen)
		var got []string
		for _, child := range answer.Children {
			switch child := child.(type) {
			case *appsv1.Deployment:
				got = append(got, fmt.Sprintf("%s runs %s", child.Name, releaseOf(child).Image))
			case *corev1.Service:
				got = append(got, "traffic to "+child.Spec.Selector[colourLabel])
			}
		}
		Expect(got).To(ConsistOf(want))
		Expect(answer.Status.Switches).To(Equal(switches))
	},
	Entry("starts in blue", "v1", colour(""), colour(""), nil, 0, "shop-blue runs v1", "traffic to blue"),
	Entry("starts a release beside the one that serves", "v2", blue, blue, map[colour]side{blue: {"v1", 2}}, 0,
		"shop-blue runs v1", "shop-green runs v2", "traffic to blue"),
	Entry("waits for every pod", "v2", blue, blue, map[colour]side{blue: {"v1", 2}, green: {"v2", 1}}, 0,
		"shop-blue runs v1", "shop-green runs v2", "traffic to blue"),
	Entry("switches, and keeps the old pods", "v2", blue, blue, map[colour]side{blue: {"v1", 2}, green: {"v2", 2}}, 0,
		"shop-blue runs v1", "shop-green runs v2", "traffic to green"),
	Entry("drops them once the worker has switched", "v2", blue, green, map[colour]side{blue: {"v1", 2}, green: {"v2", 2}}, 1,
		"shop-green runs v2", "traffic to green"),
	Entry("does not switch to a release that is no longer wanted", "v3", blue, blue, map[colour]side{blue: {"v1", 2}, green: {"v2", 2}}, 0,
		"shop-blue runs v1", "shop-green runs v3", "traffic to blue"),
	Entry("gives up a release that is taken back", "v1", blue, blue, map[colour]side{blue: {"v1", 2}, green: {"v2", 0}}, 0,
		"shop-blue runs v1", "traffic to blue"),
	Entry("remembers the colour of a Service that has gone", "v2", green, colour(""), map[colour]side{green: {"v2", 2}}, 0,
		"shop-green runs v2", "traffic to green"),
)
