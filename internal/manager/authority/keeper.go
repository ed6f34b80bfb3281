package authority

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// SecretName is that of the Secret, in the system namespace, through which replicas share the CA.
const SecretName = "troth-manager-ca"

// RotateAnnotation asks for a new CA. It goes on the Secret, with any value.
const RotateAnnotation = "troth.dev/rotate"

// Keeper is a replica's copy of the CA.
type Keeper struct {
	// Live reads from the API server.
	Live    client.Client
	current atomic.Pointer[Authority]
}

// Current is nil until Refresh has succeeded.
func (k *Keeper) Current() *Authority { return k.current.Load() }

// Refresh reads the Secret, which it makes or renews if need be. Of replicas that do so together, one wins and the others follow.
func (k *Keeper) Refresh(ctx context.Context) error {
	for {
		stored, err := k.load(ctx)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("the CA in Secret %s/%s: %w", api.SystemNamespace, SecretName, err)
		}
		if current := k.Current(); current == nil || !bytes.Equal(current.Bundle(), stored.Bundle()) {
			k.current.Store(stored)
		}
		return nil
	}
}

func (k *Keeper) load(ctx context.Context) (*Authority, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: SecretName}, Type: corev1.SecretTypeTLS}
	if err := k.Live.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
		first, err := New(time.Now())
		if err != nil {
			return nil, err
		}
		if secret.Data, err = first.Data(); err != nil {
			return nil, err
		}
		return first, k.Live.Create(ctx, secret)
	} else if err != nil {
		return nil, err
	}
	stored, err := Read(secret.Data)
	if err != nil {
		return nil, fmt.Errorf("%w; delete the Secret, and a new one is made", err)
	}
	_, asked := secret.Annotations[RotateAnnotation]
	renewed, err := stored.Renewed(time.Now(), asked)
	if err != nil || renewed == stored {
		return stored, err
	}
	patch := client.MergeFromWithOptions(secret.DeepCopy(), client.MergeFromWithOptimisticLock{})
	delete(secret.Annotations, RotateAnnotation)
	if secret.Data, err = renewed.Data(); err != nil {
		return nil, err
	}
	return renewed, k.Live.Patch(ctx, secret, patch)
}

// Serving configures a server for name. Its certificate is kept in memory, and renewed with the CA or halfway through its life.
func (k *Keeper) Serving(name string) *tls.Config {
	var lock sync.Mutex
	var issuer *Authority
	var certificate *tls.Certificate
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		lock.Lock()
		defer lock.Unlock()
		if current, now := k.Current(), time.Now(); current != issuer || now.After(certificate.Leaf.NotAfter.Add(-ServingLifetime/2)) {
			issued, err := current.Issue(now, name)
			if err != nil {
				return nil, err
			}
			issuer, certificate = current, issued
		}
		return certificate, nil
	}}
}
