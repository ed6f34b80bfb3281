package podrun

import (
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubectl/pkg/util/fieldpath"
	"k8s.io/kubectl/pkg/util/resource"

	"github.com/troth-platform/troth/pipelines/runner"
)

// What the downward API says of the node, whose network a pod shares.
const (
	nodeName = "local"
	nodeIP   = "127.0.0.1"
)

func (p *Pod) environment(ctx context.Context, spec *corev1.Container) (map[string]string, error) {
	env := map[string]string{}
	if p.node.Cluster != nil {
		maps.Copy(env, p.node.Cluster.env)
	}
	for _, from := range spec.EnvFrom {
		var whole source
		switch {
		case from.SecretRef != nil:
			whole = source{secretKind, from.SecretRef.Name, from.SecretRef.Optional}
		case from.ConfigMapRef != nil:
			whole = source{configMapKind, from.ConfigMapRef.Name, from.ConfigMapRef.Optional}
		default:
			return nil, fmt.Errorf("%w an envFrom with neither secretRef nor configMapRef", errUnsupported)
		}
		data, err := p.read(ctx, whole)
		if err != nil {
			return nil, err
		}
		for key, value := range data.text {
			env[from.Prefix+key] = value
		}
	}
	for _, variable := range spec.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = runner.Expand(variable.Value, env)
			continue
		}
		value, found, err := p.valueFrom(ctx, spec, variable.ValueFrom)
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
		}
		if found {
			env[variable.Name] = value
		}
	}
	for name, value := range env {
		if len(validation.IsRelaxedEnvVarName(name)) > 0 {
			return nil, fmt.Errorf("%w a variable named %q; rename it", errUnsupported, name)
		}
		if strings.Contains(value, "\x00") {
			return nil, fmt.Errorf("variable %s holds a NUL byte; mount binary data as a file instead", name)
		}
	}
	return env, nil
}

func (p *Pod) valueFrom(ctx context.Context, spec *corev1.Container, from *corev1.EnvVarSource) (value string, found bool, err error) {
	var object source
	var key string
	switch {
	case from.SecretKeyRef != nil:
		object, key = source{secretKind, from.SecretKeyRef.Name, from.SecretKeyRef.Optional}, from.SecretKeyRef.Key
	case from.ConfigMapKeyRef != nil:
		object, key = source{configMapKind, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional}, from.ConfigMapKeyRef.Key
	default:
		value, err = p.downward(spec, from.FieldRef, from.ResourceFieldRef)
		return value, true, err
	}
	data, err := p.read(ctx, object)
	if err != nil {
		return "", false, err
	}
	if value, found = data.text[key]; !found {
		err = p.missingKey(object, key)
	}
	return value, found, err
}

// downward reads a field of the pod, or a resource of spec or of the container that amount names.
func (p *Pod) downward(spec *corev1.Container, field *corev1.ObjectFieldSelector, amount *corev1.ResourceFieldSelector) (string, error) {
	if field != nil {
		return p.field(field.FieldPath)
	}
	if amount == nil {
		return "", fmt.Errorf("%w that kind of value; use secretKeyRef, configMapKeyRef, fieldRef or resourceFieldRef", errUnsupported)
	}
	for i, other := range p.pod.Spec.InitContainers {
		if other.Name == amount.ContainerName {
			spec = &p.pod.Spec.InitContainers[i]
		}
	}
	value, err := resource.ExtractContainerResourceValue(amount, spec)
	if err != nil {
		return "", fmt.Errorf("%w the resource %q", errUnsupported, amount.Resource)
	}
	return value, nil
}

func (p *Pod) field(path string) (string, error) {
	switch path {
	case "spec.serviceAccountName":
		return p.pod.Spec.ServiceAccountName, nil
	case "spec.nodeName":
		return nodeName, nil
	case "status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs":
		return nodeIP, nil
	}
	value, err := fieldpath.ExtractFieldPathAsString(&p.pod, path)
	if err != nil {
		return "", fmt.Errorf("%w the field %q", errUnsupported, path)
	}
	return value, nil
}
