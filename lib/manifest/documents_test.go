package manifest

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("stops expanding aliases when the budget is spent", func() {
	content := "a: &a " + strings.Repeat("x", 1000) + "\nb: [" + strings.Repeat("*a,", 90) + "]"
	var errs []error
	for _, err := range documents("a.yaml", []byte(content), newBudget(10*len(content), errTooLarge)) {
		errs = append(errs, err)
	}
	Expect(errs).To(HaveExactElements(MatchError(errTooLarge)))
})
