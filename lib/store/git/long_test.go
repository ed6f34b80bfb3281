//go:build long

package git

import (
	. "github.com/onsi/ginkgo/v2"

	"github.com/troth-platform/troth/test/storeserver"
)

var _ = It("loses none of 1,000 writes beside a rival and git gc", func() { race(storeserver.StartGit(), 1000) })
