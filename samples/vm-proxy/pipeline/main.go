// Command pipeline turns a ProxySite request into a site for nginx. The same
// request always gives the same files, and nginx accepts whatever it gives.
package main

import (
	"context"
	"os"

	"github.com/troth-platform/troth/pipelines/sdk"
)

func main() {
	sdk.Main(func(_ context.Context, _ sdk.Run, wanted request) (sdk.Result, error) {
		rules, err := readPolicy(os.Getenv)
		if err != nil {
			return sdk.Result{}, err
		}
		return render(wanted, rules)
	})
}
