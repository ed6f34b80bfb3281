// Package agent keeps a worker cluster in line with its Destination's files.
package agent

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"
)

// Options is what an agent needs to run.
type Options struct {
	Config
	// Worker is the cluster that the agent applies to.
	Worker *rest.Config
	// Platform is the cluster that the agent reports to.
	Platform *rest.Config
}

// Run serves a Destination until ctx ends.
func Run(_ context.Context, options Options) error {
	if err := options.withDefaults().validate(); err != nil {
		return err
	}
	return errors.New("this build of the agent can check its configuration, but cannot apply " + options.root())
}
