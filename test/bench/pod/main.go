// Command pod is all that the benchmark's containers run. It does next to nothing, so that what is timed is the platform.
//
//	pod render VERSION   write a request's file, as a pipeline
//	pod call ADDRESS     connect to the benchmark, which then knows that the container runs
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
)

const manifest = `apiVersion: v1
kind: ConfigMap
metadata: {name: %q, namespace: default}
data: {version: %q}
`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pod:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "render":
		return os.WriteFile("/kratix/output/measured.yaml", fmt.Appendf(nil, manifest, os.Getenv("KRATIX_OBJECT_NAME"), args[1]), 0o644)
	case len(args) == 2 && args[0] == "call":
		connection, err := net.Dial("tcp", args[1]) //nolint:gosec // The benchmark names its own listener.
		if err != nil {
			return err
		}
		return connection.Close()
	}
	return errors.New("usage: pod render VERSION, or pod call ADDRESS")
}
