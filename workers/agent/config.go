package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
)

const (
	defaultPollInterval = 30 * time.Second
	minPollInterval     = 100 * time.Millisecond

	defaultHeartbeatInterval = 10 * time.Second
	minHeartbeatInterval     = time.Second
	maxHeartbeatInterval     = troth.MaxSilence / missedHeartbeats
)

// Config tells an agent which Destination it serves and where that Destination's files are.
type Config struct {
	// Destination is the Destination's name on the platform.
	Destination string `json:"destination"`
	// Path is the Destination's spec.path.
	Path string `json:"path"`
	// Git is the spec of the Destination's store, if that is a GitStateStore.
	Git *api.GitStateStoreSpec `json:"git,omitempty"`
	// Bucket is the spec of the Destination's store, if that is a BucketStateStore.
	Bucket *api.BucketStateStoreSpec `json:"bucket,omitempty"`
	// CredentialsDir holds one file for each key of the store's Secret, as a
	// mounted Secret does. It is read before every pull, so rotation takes effect.
	CredentialsDir string `json:"credentialsDir"`
	// PollInterval is the time between pulls when the platform announces none. The default is 30s.
	PollInterval metav1.Duration `json:"pollInterval,omitzero"`
	// HeartbeatInterval is the time between signs of life. The platform calls the worker silent after four. The default is 10s.
	HeartbeatInterval metav1.Duration `json:"heartbeatInterval,omitzero"`
	// StateDir holds what an agent with no worker cluster must not lose.
	StateDir string `json:"stateDir,omitempty"`
	// Namespaces are the only ones in which the agent has rights on the worker. Empty is the whole cluster.
	Namespaces []string `json:"namespaces,omitempty"`
	// Identity has the agent renew its token for the platform. Without it the kubeconfig is used as it is.
	Identity *Identity `json:"identity,omitempty"`
	// Installation is repeated in the heartbeat, which tells this agent from one that it replaces.
	Installation string `json:"installation,omitempty"`
}

// LoadConfig reads a YAML file. It refuses unknown and repeated fields.
func LoadConfig(file string) (Config, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the agent's configuration: %w", err)
	}
	config, err := parseConfig(content)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", file, err)
	}
	config.CredentialsDir = beside(file, config.CredentialsDir)
	if config.Identity != nil {
		config.Identity.EnrolmentKeyFile = beside(file, config.Identity.EnrolmentKeyFile)
	}
	return config, nil
}

// beside starts a relative path at a file's folder, so that the folder can be moved.
func beside(file, name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(file), name)
}

func parseConfig(content []byte) (Config, error) {
	// The strict decoder has no limits of its own.
	if _, err := manifest.Sole(content); err != nil {
		return Config{}, err
	}
	asJSON, err := yaml.YAMLToJSONStrict(content)
	if err != nil {
		return Config{}, err
	}
	var config Config
	unknown, err := kjson.UnmarshalStrict(asJSON, &config)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return Config{}, err
	}
	config = config.withDefaults()
	return config, config.validate()
}

// withDefaults fills in what the API server would, had the spec not come from a file.
func (c Config) withDefaults() Config {
	c.PollInterval.Duration = cmp.Or(c.PollInterval.Duration, defaultPollInterval)
	c.HeartbeatInterval.Duration = cmp.Or(c.HeartbeatInterval.Duration, defaultHeartbeatInterval)
	if c.Git = c.Git.DeepCopy(); c.Git != nil {
		c.Git.Branch = cmp.Or(c.Git.Branch, "main")
		c.Git.AuthMethod = cmp.Or(c.Git.AuthMethod, api.AuthBasic)
	}
	if c.Bucket = c.Bucket.DeepCopy(); c.Bucket != nil {
		c.Bucket.AuthMethod = cmp.Or(c.Bucket.AuthMethod, api.AuthAccessKey)
	}
	return c
}

func (c Config) validate() error {
	switch {
	case len(validation.IsDNS1123Subdomain(c.Destination)) > 0:
		return fmt.Errorf("destination %q is not a valid name; set it to the name of this worker's Destination", c.Destination)
	case c.Path == "":
		return errors.New("path is missing; set it to the Destination's spec.path")
	case (c.Git == nil) == (c.Bucket == nil):
		return errors.New("set exactly one of git and bucket, to the spec of the Destination's state store")
	case c.Git != nil && c.Git.URL == "":
		return errors.New("git.url is missing; copy it from the GitStateStore")
	case c.Bucket != nil && (c.Bucket.Endpoint == "" || c.Bucket.BucketName == ""):
		return errors.New("bucket needs endpoint and bucketName; copy them from the BucketStateStore")
	case slices.Contains(strings.Split(c.storePath()+"/"+c.Path, "/"), ".."):
		return errors.New("path and the store's path must not contain \"..\"")
	case c.PollInterval.Duration < minPollInterval:
		return fmt.Errorf("pollInterval %s is too short; the least is %s", c.PollInterval.Duration, minPollInterval)
	case c.HeartbeatInterval.Duration < minHeartbeatInterval || c.HeartbeatInterval.Duration > maxHeartbeatInterval:
		return fmt.Errorf("heartbeatInterval %s is out of range; use %s to %s", c.HeartbeatInterval.Duration, minHeartbeatInterval, maxHeartbeatInterval)
	}
	return scope(c.Namespaces).validate()
}

func (c Config) storePath() string {
	if c.Git != nil {
		return c.Git.Path
	}
	return c.Bucket.Path
}

// root is the Destination's folder in the store, and empty for the store's root.
func (c Config) root() string {
	return strings.TrimPrefix(path.Join("/", c.storePath(), c.Path), "/")
}
