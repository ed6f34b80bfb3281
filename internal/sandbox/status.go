package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/lib/phrase"
)

const (
	healthTimeout = 5 * time.Second
	maxHealthBody = 16 << 10
)

var errNotRunning = errors.New("not running")

func (f folder) adminConfig(s *state, name string) *rest.Config {
	return &rest.Config{Host: s.url(name), QPS: -1, TLSClientConfig: rest.TLSClientConfig{
		CAFile: f.pki(name, caCert), CertFile: f.pki(name, clientCert), KeyFile: f.pki(name, clientKey),
	}}
}

// checkHealth asks a server whether it is ready. Of other processes it knows only whether they run.
func (f folder) checkHealth(ctx context.Context, s *state, name string) error {
	if pid := f.pid(name); pid == 0 || syscall.Kill(pid, 0) != nil {
		return errNotRunning
	}
	config, path := f.adminConfig(s, name), "/readyz"
	switch {
	case s.Ports[name] == 0:
		return nil
	case name == etcdName:
		path = "/health"
	case name == managerName || name == consoleName:
		config = &rest.Config{Host: "http://" + s.address(name)}
	}
	config.Timeout = healthTimeout
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxHealthBody))
	if err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	failed := []string{response.Status}
	for line := range strings.Lines(string(body)) {
		if check, ok := strings.CutPrefix(line, "[-]"); ok {
			failed = append(failed, strings.TrimSpace(check))
		}
	}
	return errors.New(strings.Join(failed, "; "))
}

// Status prints the health of each process. It returns an error unless all are healthy.
func Status(ctx context.Context, dir string, out io.Writer) error {
	f, err := openFolder(dir)
	if err != nil {
		return err
	}
	s, err := f.readState()
	if err != nil {
		return err
	}
	running, err := f.running()
	if err != nil {
		return err
	}
	if !running {
		return fmt.Errorf("the sandbox is down; start it with troth sandbox up --dir %s", phrase.ShellWord(dir))
	}

	names := append([]string{supervisorName}, serverNames()...)
	for _, worker := range workers {
		names = append(names, worker.agentName())
	}
	var unhealthy []string
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "PROCESS\tPID\tADDRESS\tSTATE")
	for _, name := range names {
		pid, address, health := "-", "-", "running"
		if number := f.pid(name); number != 0 {
			pid = strconv.Itoa(number)
		}
		if s.Ports[name] != 0 {
			address, health = s.address(name), "ready"
		}
		if err := f.checkHealth(ctx, s, name); err != nil {
			health, unhealthy = err.Error(), append(unhealthy, name)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, pid, address, health)
	}
	fmt.Fprintf(table, "\nThe console is at %s\nThe Git remote is %s\n", s.consoleURL(), s.gitURL(f))
	if err := table.Flush(); err != nil {
		return err
	}
	if len(unhealthy) > 0 {
		return fmt.Errorf("not ready: %s; the logs are in %s", strings.Join(unhealthy, ", "), f.path("logs"))
	}
	return nil
}

// serverNames are the processes that can be asked whether they are ready.
func serverNames() []string {
	return append(append([]string{etcdName}, clusters...), managerName, consoleName)
}
