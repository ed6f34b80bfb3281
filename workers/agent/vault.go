package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// vault keeps the agent's own credentials on the worker, as named sets of entries.
type vault interface {
	// load gives no entries for a name that was never saved.
	load(ctx context.Context, name string) (map[string][]byte, error)
	// save sets one entry, and keeps the others.
	save(ctx context.Context, name, key string, value []byte) error
}

func newVault(options Options) (vault, error) {
	if options.Mode == ModeDirectory {
		if options.StateDir == "" {
			return nil, errors.New("stateDir is missing; set it to a folder that only the agent writes to")
		}
		return folderVault(options.StateDir), nil
	}
	worker, err := newWorker(options.Worker)
	if err != nil {
		return nil, fmt.Errorf("cannot use the worker's kubeconfig: %w", err)
	}
	return secretVault{worker}, nil
}

// secretVault keeps each set in a Secret in the agent's namespace on the worker.
type secretVault struct{ worker *worker }

func (v secretVault) load(ctx context.Context, name string) (map[string][]byte, error) {
	c, err := v.worker.client()
	if err != nil {
		return nil, err
	}
	var secret corev1.Secret
	err = c.Get(ctx, client.ObjectKey{Namespace: systemNamespace, Name: name}, &secret)
	return secret.Data, client.IgnoreNotFound(err)
}

func (v secretVault) save(ctx context.Context, name, key string, value []byte) error {
	data := map[string][]byte{key: value}
	patch, _ := json.Marshal(corev1apply.SecretApplyConfiguration{Data: data}) //nolint:errchkjson // Bytes always encode.
	return v.worker.inSystemNamespace(ctx, func(c client.Client) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: name}, Data: data}
		if err := c.Patch(ctx, secret.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); !apierrors.IsNotFound(err) {
			return err
		}
		return c.Create(ctx, secret)
	})
}

// folderVault keeps each set in a folder of its own, with a file for each entry.
type folderVault string

func (v folderVault) load(_ context.Context, name string) (map[string][]byte, error) {
	entries, err := readCredentials(filepath.Join(string(v), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

func (v folderVault) save(_ context.Context, name, key string, value []byte) error {
	dir := filepath.Join(string(v), name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join(dir, key), value, 0o600)
}
