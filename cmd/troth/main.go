// Command troth is the command line, the manager and the agent.
package main

import (
	"os"

	"github.com/troth-platform/troth/internal/cli"
)

func main() { os.Exit(cli.Main()) }
