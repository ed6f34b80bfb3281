package placement

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/lib/sops"
	"github.com/troth-platform/troth/lib/workload"
)

// withheld is why Secrets cannot be encrypted. No retry would end it: new output or a new recipient does, and either wakes the placement.
type withheld struct{ error }

// contentOf identifies what a group comes to on a Destination.
func contentOf(group *api.WorkloadGroup, destination *api.Destination) string {
	content := workload.Fingerprint(group)
	if recipients, awaited := sops.Recipients(destination); awaited != nil {
		return content + " for the agent's key"
	} else if len(recipients) > 0 {
		return content + " for " + strings.Join(recipients, ",")
	}
	return content
}

// load gives a group's files as the store is to have them, and remembers how that leaves their Secrets.
func (r *reconciler) load(ctx context.Context, at site, group *api.WorkloadGroup) (map[string][]byte, error) {
	files, err := workload.Delivered(ctx, r.Live, at.placement.Namespace, group)
	if err != nil {
		return nil, err
	}
	exposed, err := r.exposed(ctx, at, files)
	if err != nil {
		return nil, err
	}
	var secrets api.SecretsState
	switch recipients, awaited := sops.Recipients(at.destination); {
	case len(exposed) == 0:
	case awaited != nil:
		err = withheld{fmt.Errorf("%s holds a Secret, which waits for the agent's key: %w", exposed[0], awaited)}
	case len(recipients) == 0:
		secrets = api.SecretsClear
	default:
		secrets = api.SecretsEncrypted
		files, err = r.encrypt(ctx, at, group, files, recipients)
	}
	if err != nil {
		// An earlier change may be waiting for the store, with its Secrets in the clear.
		r.stores.Forget(statestore.Owner{Kind: ownerKind, ObjectKey: at.key()})
		return nil, err
	}
	latest := r.changeOf(at.key())
	latest.loaded, latest.secrets = contentOf(group, at.destination), secrets
	return files, nil
}

// exposed passes over a dry run's summary, which quotes Secrets without their values.
func (r *reconciler) exposed(ctx context.Context, at site, files map[string][]byte) ([]string, error) {
	exposed := sops.Exposed(files)
	if len(exposed) == 0 || at.placement.Spec.WorkName == "" {
		return exposed, nil
	}
	var work api.Work
	if err := r.Get(ctx, index.WorkOf(at.placement), &work, client.UnsafeDisableDeepCopy); err != nil || work.Labels[api.DryRunOwnerLabel] != "" {
		return nil, err
	}
	return exposed, nil
}

// encrypt draws on the key that sealed the group, or else the oldest, so that a new platform key alone changes no file.
func (r *reconciler) encrypt(ctx context.Context, at site, group *api.WorkloadGroup, files map[string][]byte, recipients []string) (map[string][]byte, error) {
	keys, err := seal.Ensure(ctx, r.Live)
	if err != nil {
		return nil, err
	}
	key, found := keys.Named(group.SealedWith)
	if !found {
		key = keys[0]
	}
	if files, err = sops.Encrypt(files, recipients, key.Derive("sops", at.root, at.dir)); err != nil {
		return nil, withheld{err}
	}
	return files, nil
}

// noteSecrets adds to what a write has shown. Its error is the write's, unless no retry would end that.
func (r *reconciler) noteSecrets(ctx context.Context, at site, group *api.WorkloadGroup, seen *observed, err error) error {
	if errors.As(err, &withheld{}) || errors.Is(err, seal.ErrLostKey) {
		// The store may be intact, but nobody would learn that it can no longer be repaired.
		seen.outcome.Err, seen.intact = err, false
	}
	if errors.As(err, &withheld{}) {
		return nil
	}
	latest := r.changeOf(at.key())
	// Another placement may have read this one's part of an aggregated file.
	if err == nil && seen.outcome.Written && latest.loaded != contentOf(group, at.destination) {
		_, err = r.load(ctx, at, group)
	}
	seen.secrets = latest.secrets
	return err
}
