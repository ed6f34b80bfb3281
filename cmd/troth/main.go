// Command troth is the command line, the manager and the agent.
package main

import (
	"os"

	// The image holds no CA certificates. These are used where the system has none.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/troth-platform/troth/internal/cli"
)

func main() { os.Exit(cli.Main()) }
