//go:build long

package offline_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("refuses a request that is more than the server reads", func(ctx SpecContext) {
	_, problems := admitted(promise).API.Create(ctx, document(request+"spec: {region: "+strings.Repeat("a", 3<<20)+"}"))
	Expect(problems).To(saying("1 error : has 3072 KiB as JSON"))
})
