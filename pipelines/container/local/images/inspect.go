package images

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const (
	inspectTimeout = 15 * time.Second
	maxConfigBytes = 4 << 20
)

// Command is what an image runs by itself.
type Command struct {
	// ID is the image's.
	ID              string
	Entrypoint, Cmd []string
}

// Inspect reads an image's command from its registry, and pulls no layer. An error reads the same for as long as the trouble is the same.
func Inspect(ctx context.Context, imageName string, keychain authn.Keychain) (Command, error) {
	ref, err := parseName(imageName)
	if err != nil {
		return Command{}, err
	}
	registry := ref.Context().RegistryStr()
	if registry == localRegistry {
		return Command{}, errors.New(localRegistry + " is not a registry")
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	command, err := inspect(ctx, ref, keychain)
	switch {
	case err == nil:
		return command, nil
	case ctx.Err() != nil:
		return Command{}, fmt.Errorf("%s does not answer within %s", registry, inspectTimeout)
	}
	return Command{}, steady(err, ref)
}

func inspect(ctx context.Context, ref name.Reference, keychain authn.Keychain) (Command, error) {
	image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(keychain), remote.WithPlatform(platform),
		remote.WithTransport(loginGuard{remote.DefaultTransport}))
	if err != nil {
		return Command{}, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return Command{}, err
	}
	if size := manifest.Config.Size; size < 0 || size > maxConfigBytes {
		return Command{}, fmt.Errorf("its configuration is over the limit of %d MiB", maxConfigBytes>>20)
	}
	file, err := image.ConfigFile()
	if err != nil {
		return Command{}, err
	}
	return Command{ID: manifest.Config.Digest.String(), Entrypoint: file.Config.Entrypoint, Cmd: file.Config.Cmd}, nil
}
