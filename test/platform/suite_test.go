// Package platform_test drives the whole manager as a user would, on a real API
// server and real stores, with pipelines in real containers.
package platform_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/troth-platform/troth/test/rig"
)

func TestPlatform(t *testing.T) { rig.RunSuite(t, "platform") }

var cluster *rig.Rig

var _ = BeforeSuite(func(ctx SpecContext) { cluster = rig.Start(ctx) })

const sizeScript = `field size >size.txt`
