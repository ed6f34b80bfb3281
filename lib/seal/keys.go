// Package seal keeps the platform's keys, and hides files with them while they
// are in Works. The same file and key always give the same bytes.
package seal

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	// KeyLabel marks a Secret in the platform's namespace as a key. Its value is a number, and the highest is the newest.
	KeyLabel = "troth.dev/platform-key"
	// KeyEntry is the entry of that Secret that holds the key.
	KeyEntry = "key"

	// madeAnnotation orders keys of one number, since a restore resets their creation times.
	madeAnnotation = "troth.dev/made"

	keyBytes = 32
)

// ErrLostKey means that a file needs a key that the platform does not have.
var ErrLostKey = errors.New("a platform key is lost")

// Key is one of the platform's.
type Key struct {
	// Name is its Secret's.
	Name   string
	number int
	// made is when the manager made it, if it did.
	made     string
	material []byte
}

// Derive gives a key for one purpose, or a keyed hash of parts.
func (k Key) Derive(parts ...string) []byte {
	hash := hmac.New(sha256.New, k.material)
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hash.Sum(nil)
}

// Keys are the platform's, from the oldest to the newest.
type Keys []Key

// Load gives the keys that there are. It passes over a labelled Secret that holds none.
func Load(ctx context.Context, live client.Reader) (Keys, error) {
	var secrets corev1.SecretList
	if err := live.List(ctx, &secrets, client.InNamespace(api.SystemNamespace), client.HasLabels{KeyLabel}); err != nil {
		return nil, fmt.Errorf("reading the platform's keys: %w", err)
	}
	var keys Keys
	for i := range secrets.Items {
		if key := keyIn(&secrets.Items[i]); len(key.material) >= keyBytes {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.made, b.made), cmp.Compare(a.Name, b.Name))
	})
	return keys, nil
}

func keyIn(secret *corev1.Secret) Key {
	number, _ := strconv.Atoi(secret.Labels[KeyLabel])
	return Key{Name: secret.Name, number: number, made: secret.Annotations[madeAnnotation], material: secret.Data[KeyEntry]}
}

// making keeps the controllers from each making a first key.
var making sync.Mutex

// Ensure is Load, but makes a key if there is none. Its name is new, so a lost key can be restored beside it.
func Ensure(ctx context.Context, live client.Client) (Keys, error) {
	if keys, err := Load(ctx, live); err != nil || len(keys) > 0 {
		return keys, err
	}
	making.Lock()
	defer making.Unlock()
	if keys, err := Load(ctx, live); err != nil || len(keys) > 0 {
		return keys, err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, GenerateName: "troth-platform-key-", Labels: map[string]string{KeyLabel: "1"}},
		Immutable:  new(true),
		Data:       map[string][]byte{KeyEntry: make([]byte, keyBytes)},
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, madeAnnotation, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
	_, _ = rand.Read(secret.Data[KeyEntry]) // It never fails.
	if err := live.Create(ctx, secret); err != nil {
		return nil, fmt.Errorf("making the platform's key: %w", err)
	}
	return Keys{keyIn(secret)}, nil
}

// Newest is the key that seals. There must be one. Of those with the highest number it is the
// first, so a key that was made while a restored one was on its way does not replace that.
func (keys Keys) Newest() Key {
	return slices.MaxFunc(keys, func(a, b Key) int { return cmp.Compare(a.number, b.number) })
}

// Named finds a key.
func (keys Keys) Named(name string) (Key, bool) {
	at := slices.IndexFunc(keys, func(key Key) bool { return key.Name == name })
	if at < 0 {
		return Key{}, false
	}
	return keys[at], true
}
