package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	corev1 "k8s.io/api/core/v1"

	"github.com/troth-platform/troth/lib/names"
)

// localRegistry names images that only ever come from archives.
const localRegistry = "troth.local"

const (
	pullTimeout = 15 * time.Minute
	// pullPause spares a registry from being asked by every run that waits for one image.
	pullPause = 15 * time.Second
)

// Request asks for a container's image.
type Request struct {
	Name string
	// Policy is the container's imagePullPolicy. Empty means Kubernetes' default,
	// except that a loaded image is used whatever its tag.
	Policy corev1.PullPolicy
	// Keychain, if set, is asked for credentials when there is something to pull.
	Keychain authn.Keychain
	// Progress, if set, hears of pulls.
	Progress io.Writer
}

type pullKey struct {
	name        string
	credentials authn.AuthConfig
}

type failedPull struct {
	err error
	at  time.Time
}

// Get returns an image, which the caller must release. An error names the way
// out, and reads the same for as long as the trouble is the same.
func (s *Store) Get(ctx context.Context, request Request) (*Image, error) {
	ref, err := parseName(request.Name)
	if err != nil {
		return nil, err
	}
	stored, err := s.acquire(ctx, ref)
	if err != nil {
		return nil, err
	}
	switch {
	case request.Policy == corev1.PullNever:
		err = errors.New("its imagePullPolicy is Never")
	case ref.Context().RegistryStr() == localRegistry:
		err = errors.New(localRegistry + " is not a registry")
	case stored != nil && !refreshes(request.Policy, ref, stored.Loaded):
		return stored, nil
	default:
		var pulled *Image
		if pulled, err = s.pull(ctx, ref, request); err == nil || stored != nil && !stored.Loaded {
			if stored != nil {
				stored.Release()
			}
			stored = pulled
		}
	}
	if stored == nil {
		return nil, fmt.Errorf("image %q is not loaded and cannot be pulled: %w; load it with `troth image load ARCHIVE`", request.Name, err)
	}
	return stored, nil
}

// refreshes says whether to ask the registry for an image that the store has.
func refreshes(policy corev1.PullPolicy, ref name.Reference, loaded bool) bool {
	return policy == corev1.PullAlways || policy == "" && !loaded && ref.Identifier() == name.DefaultTag
}

func (s *Store) pull(ctx context.Context, ref name.Reference, request Request) (*Image, error) {
	identity := authn.Anonymous
	if request.Keychain != nil {
		var err error
		if identity, err = authn.Resolve(ctx, request.Keychain, ref.Context()); err != nil {
			return nil, err
		}
	}
	credentials, err := authn.Authorization(ctx, identity)
	if err != nil {
		return nil, err
	}
	// Whoever waits here then finds the layers stored, or the failure noted.
	turn := flock.New(filepath.Join(s.dir, scratchDir, names.ID(ref.Name())+".lock"))
	if _, err := turn.TryLockContext(ctx, lockRetry); err != nil {
		return nil, err
	}
	defer turn.Close()

	key := pullKey{ref.Name(), *credentials}
	if err := s.recentFailure(key); err != nil {
		return nil, err
	}
	if request.Progress != nil {
		_, _ = fmt.Fprintf(request.Progress, "Pulling image %s\n", request.Name)
	}
	image, err := s.download(ctx, ref, identity)
	if err != nil && ctx.Err() == nil {
		err = steady(err, ref)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.failedPulls[key] = failedPull{err, time.Now()}
	}
	return image, err
}

func (s *Store) recentFailure(key pullKey) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.DeleteFunc(s.failedPulls, func(_ pullKey, failure failedPull) bool { return time.Since(failure.at) > pullPause })
	return s.failedPulls[key].err
}

func (s *Store) download(ctx context.Context, ref name.Reference, identity authn.Authenticator) (*Image, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	source, err := remote.Image(ref, remote.WithContext(ctx), remote.WithAuth(identity), remote.WithPlatform(platform),
		remote.WithTransport(loginGuard{remote.DefaultTransport}))
	if err != nil {
		return nil, err
	}
	image, err := s.add(ctx, source)
	if err != nil {
		return nil, err
	}
	image.Name = ref.Name()
	if err := s.publish(ctx, image.Entry); err != nil {
		image.Release()
		return nil, err
	}
	return image, nil
}

// steady words a failed pull without the ports, request IDs and signed URLs that differ on each try.
func steady(err error, ref name.Reference) error {
	registry := ref.Context().RegistryStr()
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		answer := fmt.Sprintf("%s answers %d %s", registry, refusal.StatusCode, http.StatusText(refusal.StatusCode))
		if refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden {
			answer += " (check the name and the pipeline's imagePullSecrets)"
		}
		return errors.New(answer)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the host %s cannot be found", lookup.Name)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%s cannot be reached: %w", registry, network.Err)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s cannot be reached: %w", registry, request.Err)
	}
	return err
}
