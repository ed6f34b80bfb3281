//go:build long

// Package restore_test brings a platform back, from its objects alone, on fresh API servers.
// The suite's own server is the platform that is lost, and the worker that goes on running.
package restore_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/test/rig"
)

func TestRestore(t *testing.T) { rig.RunSuite(t, "restore") }

var cluster *rig.Rig

var _ = BeforeSuite(func(ctx SpecContext) { cluster = rig.Start(ctx) })

// create leaves an object to go with its cluster. Deleting it would change the store that the specs share.
func create(on client.Client, object client.Object) {
	GinkgoHelper()
	Eventually(func() error { return on.Create(context.Background(), object) }).Should(Succeed())
}
