package main

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	colourLabel             = "samples.troth.dev/colour"
	containerName, portName = "web", "http"
	// drainSeconds keeps an old pod serving until every node has heard of the switch.
	drainSeconds = 5
)

func (b *blueGreen) nameOf(c colour) string { return b.Metadata.Name + "-" + string(c) }

func (b *blueGreen) podLabels(c colour) map[string]string {
	return map[string]string{"app.kubernetes.io/instance": b.Metadata.Name, colourLabel: string(c)}
}

func (b *blueGreen) service(target colour) *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: b.Metadata.Name},
		Spec: corev1.ServiceSpec{
			Selector: b.podLabels(target),
			Ports:    []corev1.ServicePort{{Name: portName, Port: 80, TargetPort: intstr.FromString(portName)}},
		},
	}
}

func (b *blueGreen) deployment(c colour, runs release) *appsv1.Deployment {
	container := corev1.Container{
		Name: containerName, Image: runs.Image, Command: runs.Command, Ports: []corev1.ContainerPort{{Name: portName, ContainerPort: runs.Port}},
		ReadinessProbe: &corev1.Probe{PeriodSeconds: 2, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(portName)}}},
		Lifecycle:      &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: drainSeconds}}},
	}
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: b.nameOf(c)},
		Spec: appsv1.DeploymentSpec{
			Replicas: &b.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: b.podLabels(c)},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: b.podLabels(c)}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
		},
	}
}

func releaseOf(deployment *appsv1.Deployment) release {
	containers := deployment.Spec.Template.Spec.Containers
	at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == containerName && len(c.Ports) > 0 })
	if at < 0 {
		return release{}
	}
	return release{Image: containers[at].Image, Command: containers[at].Command, Port: containers[at].Ports[0].ContainerPort}
}
