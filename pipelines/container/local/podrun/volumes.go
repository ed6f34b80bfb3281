package podrun

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/troth-platform/troth/pipelines/container/local/engine"
	"github.com/troth-platform/troth/pipelines/runner"
)

const (
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	defaultMode       = 0o644
)

type file struct {
	content []byte
	mode    int32
}

// files is the content of a volume, by relative path.
type files map[string]file

// isEmptyDir is also true of a volume that names no source.
func isEmptyDir(volume corev1.Volume) bool {
	return volume.EmptyDir != nil || volume.VolumeSource == corev1.VolumeSource{}
}

// asProjected returns nil for a kind of volume that is not made of the pod's fields and objects.
func asProjected(volume corev1.Volume) *corev1.ProjectedVolumeSource {
	one := func(mode *int32, projection corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{projection}}
	}
	if from := volume.Secret; from != nil {
		return one(from.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: from.SecretName}, Items: from.Items, Optional: from.Optional,
		}})
	}
	if from := volume.ConfigMap; from != nil {
		return one(from.DefaultMode, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: from.LocalObjectReference, Items: from.Items, Optional: from.Optional,
		}})
	}
	if from := volume.DownwardAPI; from != nil {
		return one(from.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: from.Items}})
	}
	return volume.Projected
}

func checkVolume(volume corev1.Volume) error {
	if isEmptyDir(volume) || asProjected(volume) != nil {
		return nil
	}
	return fmt.Errorf("%w a %s volume; use emptyDir, configMap, secret, downwardAPI or projected, or run the pipeline in a cluster",
		errUnsupported, kindOf(volume.VolumeSource))
}

// kindOf names the field that is set in one of Kubernetes' unions.
func kindOf(union any) string {
	var fields map[string]json.RawMessage
	if encoded, err := json.Marshal(union); err == nil {
		_ = json.Unmarshal(encoded, &fields)
	}
	return strings.Join(slices.Sorted(maps.Keys(fields)), " and ")
}

// mounts provides a container's volumes. Those that are not emptyDirs are written below dir.
func (p *Pod) mounts(ctx context.Context, spec *corev1.Container, env map[string]string, dir string) ([]engine.Mount, error) {
	var mounts []engine.Mount
	for i, mount := range spec.VolumeMounts {
		volume := p.pod.Spec.Volumes[slices.IndexFunc(p.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		source := p.emptyDir(volume.Name)
		var err error
		if !isEmptyDir(volume) {
			source = filepath.Join(dir, fmt.Sprint("volume-", i))
			err = p.project(ctx, spec, asProjected(volume), source)
		}
		if err == nil {
			source, err = subPath(source, cmp.Or(mount.SubPath, runner.Expand(mount.SubPathExpr, env), "."))
		}
		if err != nil {
			return nil, fmt.Errorf("volume %q: %w", volume.Name, err)
		}
		mounts = append(mounts, engine.Mount{Source: source, Target: path.Join("/", mount.MountPath), ReadOnly: mount.ReadOnly || !isEmptyDir(volume)})
	}
	if p.node.Cluster == nil || slices.ContainsFunc(mounts, func(m engine.Mount) bool { return m.Target == serviceAccountDir }) {
		return mounts, nil
	}
	token, err := p.token(ctx, &corev1.ServiceAccountTokenProjection{})
	if err != nil {
		return nil, err
	}
	identity := engine.Mount{Source: filepath.Join(dir, "serviceaccount"), Target: serviceAccountDir, ReadOnly: true}
	return append(mounts, identity), writeFiles(identity.Source, files{
		corev1.ServiceAccountTokenKey:     {token, defaultMode},
		corev1.ServiceAccountRootCAKey:    {p.node.Cluster.ca, defaultMode},
		corev1.ServiceAccountNamespaceKey: {[]byte(p.pod.Namespace), defaultMode},
	})
}

// subPath makes a missing path a folder, and refuses one that an earlier container has linked out of the volume.
func subPath(volume, within string) (string, error) {
	root, err := os.OpenRoot(volume)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if _, err = root.Stat(within); errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(root.MkdirAll(within, 0o755), root.Chmod(within, 0o777))
	}
	if err != nil {
		return "", fmt.Errorf("%w the subPath %q: %w", errUnsupported, within, err)
	}
	return filepath.Join(volume, within), nil
}

func (p *Pod) project(ctx context.Context, spec *corev1.Container, volume *corev1.ProjectedVolumeSource, dir string) error {
	all, mode := files{}, ptr.Deref(volume.DefaultMode, defaultMode)
	for _, from := range volume.Sources {
		var err error
		switch {
		case from.Secret != nil:
			err = p.projectKeys(ctx, all, source{secretKind, from.Secret.Name, from.Secret.Optional}, from.Secret.Items, mode)
		case from.ConfigMap != nil:
			err = p.projectKeys(ctx, all, source{configMapKind, from.ConfigMap.Name, from.ConfigMap.Optional}, from.ConfigMap.Items, mode)
		case from.DownwardAPI != nil:
			for _, item := range from.DownwardAPI.Items {
				value, itemErr := p.downward(spec, item.FieldRef, item.ResourceFieldRef)
				all[item.Path], err = file{[]byte(value), ptr.Deref(item.Mode, mode)}, cmp.Or(err, itemErr)
			}
		case from.ServiceAccountToken != nil:
			var token []byte
			token, err = p.token(ctx, from.ServiceAccountToken)
			all[from.ServiceAccountToken.Path] = file{token, mode}
		case from != corev1.VolumeProjection{}:
			err = fmt.Errorf("%w a projected %s; use secret, configMap, downwardAPI or serviceAccountToken", errUnsupported, kindOf(from))
		}
		if err != nil {
			return err
		}
	}
	return writeFiles(dir, all)
}

// projectKeys adds the items, or with none every key.
func (p *Pod) projectKeys(ctx context.Context, to files, from source, items []corev1.KeyToPath, mode int32) error {
	data, err := p.read(ctx, from)
	if err != nil {
		return err
	}
	keys := files{}
	for key, value := range data.text {
		keys[key] = file{[]byte(value), mode}
	}
	for key, value := range data.binary {
		keys[key] = file{value, mode}
	}
	if len(items) == 0 {
		maps.Copy(to, keys)
	}
	for _, item := range items {
		if chosen, found := keys[item.Key]; found {
			to[item.Path] = file{chosen.content, ptr.Deref(item.Mode, mode)}
		} else if err := p.missingKey(from, item.Key); err != nil {
			return err
		}
	}
	return nil
}

// writeFiles sets every mode itself, so that the umask does not shut a container's user out.
func writeFiles(dir string, all files) error {
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%w a file at %q; use a relative path within the volume", errUnsupported, name)
		}
		target := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, all[name].content, 0o600),
			os.Chmod(target, fs.FileMode(all[name].mode&0o777)))
		for parent := filepath.Dir(name); parent != "." && err == nil; parent = filepath.Dir(parent) {
			err = os.Chmod(filepath.Join(dir, parent), 0o755)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
