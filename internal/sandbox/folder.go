// Package sandbox runs a whole platform on one machine, out of one folder: three
// API servers on one etcd, a Git remote, the manager and three agents, all on
// loopback. Up starts a detached supervisor, which runs the rest until Down.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Names of the parts, as their pid files, logs, ports and certificates have them.
const (
	supervisorName = "supervisor"
	etcdName       = "etcd"
	etcdPeerName   = "etcd-peer"
	gitName        = "git"
	platformName   = "platform"
	managerName    = "manager"
	admissionName  = "admission"
	metricsName    = "metrics"
	consoleName    = "console"
)

// worker is a cluster and the Destination of the same name. The platform is one too, for the requests that compound Promises make.
type worker struct{ name, environment string }

func (w worker) agentName() string { return "agent-" + w.name }

var (
	workers  = []worker{{"worker-1", "dev"}, {"worker-2", "prod"}, {platformName, "platform"}}
	clusters = []string{platformName, workers[0].name, workers[1].name}
)

// folder is the absolute path of a sandbox's folder.
type folder string

func openFolder(dir string) (folder, error) {
	if dir == "" {
		return "", errors.New("--dir is empty; name the sandbox's folder")
	}
	path, err := filepath.Abs(dir)
	return folder(path), err
}

func (f folder) path(elements ...string) string {
	return filepath.Join(string(f), filepath.Join(elements...))
}

func (f folder) stateFile() string                { return f.path("sandbox.json") }
func (f folder) repository() string               { return f.path("state.git") }
func (f folder) kubeconfig(cluster string) string { return f.path(cluster + ".kubeconfig") }
func (f folder) pki(name, file string) string     { return f.path("pki", name, file) }
func (f folder) run(file string) string           { return f.path("run", file) }
func (f folder) pidFile(name string) string       { return f.run(name + ".pid") }
func (f folder) logFile(name string) string       { return f.path("logs", name+".log") }

// privateFolders hold keys, or data in which Secrets can appear.
var privateFolders = []string{"run", "logs", "pki", "etcd", "runs"}

// claim makes the folder a sandbox's. It may hold other files, but none that a sandbox would write.
func (f folder) claim() error {
	_, err := f.readState()
	if errors.Is(err, errNoSandbox) {
		if err = f.checkVacant(); err == nil {
			err = f.writeState(&state{Format: stateFormat})
		}
	}
	if err != nil {
		return err
	}
	for _, name := range privateFolders {
		if err := os.MkdirAll(f.path(name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (f folder) checkVacant() error {
	paths := []string{f.repository()}
	for _, name := range privateFolders {
		paths = append(paths, f.path(name))
	}
	for _, cluster := range clusters {
		paths = append(paths, f.kubeconfig(cluster))
	}
	for _, path := range paths {
		_, err := os.Lstat(path)
		if err == nil {
			return fmt.Errorf("%s is not a sandbox, and a sandbox would overwrite its %s; choose another --dir", f, filepath.Base(path))
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// writeFile replaces a private file in one step, so that neither a reader nor a crash finds half of it.
func writeFile(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, append(data, '\n'))
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}
