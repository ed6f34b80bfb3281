// Command pipeline is each pipeline of the App Promise: it installs the parts,
// requests a database, and then runs the service that uses it.
package main

import (
	"context"
	"fmt"

	"github.com/troth-platform/troth/pipelines/sdk"
	"github.com/troth-platform/troth/samples/postgresql"
)

func main() { sdk.Main(render) }

func render(ctx context.Context, run sdk.Run, wanted app) (sdk.Result, error) {
	switch run.Pipeline {
	case "parts":
		return sdk.Result{Files: map[string][]byte{"postgresql.yaml": postgresql.Promise}, Destination: selecting(platform)}, nil
	case "database":
		return renderDatabase(wanted)
	case "service":
		database, err := fetchDatabase(ctx, wanted)
		if err != nil {
			return sdk.Result{}, err
		}
		return renderService(wanted, database)
	}
	return sdk.Result{}, fmt.Errorf("there is no pipeline %q; name it parts, database or service", run.Pipeline)
}
