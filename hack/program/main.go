// Command program prints the path of each program that it is asked for, one a
// line, after installing those that are missing.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/troth-platform/troth/lib/programs"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "program:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	all := programs.All()
	var known []string
	for _, program := range all {
		known = append(known, program.Name())
	}
	if len(names) == 0 {
		return fmt.Errorf("name one or more of %s", strings.Join(known, ", "))
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
		path, err := programs.Find(ctx, all[i], os.Stderr)
		if err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}
