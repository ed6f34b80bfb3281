package join

import (
	"fmt"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/workers/agent"
)

const (
	// agentName names the Deployment, its account, its configuration and its roles.
	agentName = "troth-agent"
	// partLabel marks what joining put on a worker, and holds the Destination's name.
	partLabel = "troth.dev/worker"
	appLabel  = "app.kubernetes.io/name"

	configFile     = "agent.yaml"
	kubeconfigFile = "platform.kubeconfig"
	keyFile        = "enrolment-key"
	mountRoot      = "/etc/troth/"
	nonRoot        = 65532
)

func inNamespace(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: agent.Namespace, Name: name}
}

// manifests are everything that goes on the worker, in the order of applying.
func (p *plan) manifests(identity credentials) ([]*unstructured.Unstructured, error) {
	config, err := p.config(mountRoot+"store", mountRoot+"platform/"+keyFile, "")
	if err != nil {
		return nil, err
	}
	objects := slices.Concat([]client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: agent.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}},
		&corev1.ServiceAccount{ObjectMeta: inNamespace(agentName)},
	}, p.rights(), []client.Object{
		&corev1.ConfigMap{ObjectMeta: inNamespace(agentName), Data: map[string]string{configFile: string(config)}},
		&corev1.Secret{ObjectMeta: inNamespace(agentName + "-platform"), Data: map[string][]byte{kubeconfigFile: identity.kubeconfig, keyFile: identity.enrolmentKey}},
		&corev1.Secret{ObjectMeta: inNamespace(agentName + "-store"), Data: p.store.credentials},
		p.deployment(),
	}, p.gitOps)

	scheme := kube.NewScheme()
	manifests := make([]*unstructured.Unstructured, len(objects))
	for i, object := range objects {
		if kind, err := apiutil.GVKForObject(object, scheme); err == nil {
			object.GetObjectKind().SetGroupVersionKind(kind)
		}
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{partLabel: names.Label(p.Name)}))
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		manifests[i] = &unstructured.Unstructured{Object: content}
	}
	return manifests, nil
}

// rights are the agent's on the worker. Promises deliver any kind, so kinds are not listed.
func (p *plan) rights() []client.Object {
	account, all := client.ObjectKey{Namespace: agent.Namespace, Name: agentName}, []string{"*"}
	own := kube.Grant{Account: account, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{corev1.GroupName}, Resources: []string{"configmaps", "secrets"},
		Verbs: []string{"get", "list", "watch", "create", "update", "patch", "delete"},
	}}}
	delivered := kube.Grant{Account: account, Rules: []rbacv1.PolicyRule{{APIGroups: all, Resources: all, Verbs: all}}}
	if p.Mode == agent.ModeObserve {
		// The verb get would reach pods/exec and nodes/proxy, and so run commands.
		delivered.Rules[0].Verbs = []string{"list", "watch"}
	}
	objects := own.InNamespace(agentName)
	if len(p.Namespaces) == 0 {
		return append(objects, delivered.ClusterWide(agentName, agentName)...)
	}
	for i, namespace := range p.Namespaces {
		// The role is the same for all, and is needed once.
		objects = append(objects, delivered.Elsewhere(namespace, agentName, agentName)[min(i, 1):]...)
	}
	return objects
}

func (p *plan) deployment() *appsv1.Deployment {
	selected := map[string]string{appLabel: agentName}
	container := corev1.Container{
		Name: "agent", Image: p.Image, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{"troth", "agent"},
		Args:    []string{"--mode", string(p.Mode), "--config", mountRoot + "config/" + configFile, "--platform-kubeconfig", mountRoot + "platform/" + kubeconfigFile},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	volumes := []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: agentName}},
	}}}
	for _, name := range []string{"platform", "store"} {
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: agentName + "-" + name}}})
	}
	for _, volume := range volumes {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: mountRoot + volume.Name, ReadOnly: true})
	}
	return &appsv1.Deployment{ObjectMeta: inNamespace(agentName), Spec: appsv1.DeploymentSpec{
		// Two agents would not know of each other's objects.
		Replicas: new(int32(1)), Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Selector: &metav1.LabelSelector{MatchLabels: selected},
		Template: corev1.PodTemplateSpec{
			// The annotation restarts the agent, which reads its configuration once.
			ObjectMeta: metav1.ObjectMeta{Labels: selected, Annotations: map[string]string{"troth.dev/installation": p.Installation}},
			Spec: corev1.PodSpec{
				ServiceAccountName: agentName, EnableServiceLinks: new(false), Containers: []corev1.Container{container}, Volumes: volumes,
				NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
				SecurityContext: &corev1.PodSecurityContext{
					RunAsNonRoot: new(true), RunAsUser: new(int64(nonRoot)), RunAsGroup: new(int64(nonRoot)),
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			},
		},
	}}
}

func printManifests(out io.Writer, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}
