package join

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/workers/agent"
)

const (
	programPath = "/usr/local/bin/troth"
	storeDir    = "store"
	// maxCommandBytes keeps the unit's line, when every byte is escaped, below systemd's megabyte.
	maxCommandBytes = 64 << 10
)

// Machine describes a worker that has no cluster. Its paths are the machine's, but for OutputDir.
type Machine struct {
	// Dir is where the Destination's files are mirrored.
	Dir string
	// OnChange and Health are the operator's commands.
	OnChange, Health string
	// StateDir defaults to a folder below /var/lib.
	StateDir string
	// OutputDir is where the files for the machine are written. It defaults to the unit's name.
	OutputDir string
}

// unitName is valid for systemd and as a folder's name, however long the Destination's.
func unitName(destination string) string { return names.AgentNamespace(destination) }

func (m Machine) withDefaults(destination string) Machine {
	m.StateDir, m.OutputDir = cmp.Or(m.StateDir, "/var/lib/"+unitName(destination)), cmp.Or(m.OutputDir, unitName(destination))
	return m
}

func (m Machine) check(destination string) error {
	m = m.withDefaults(destination)
	within := func(inner, outer string) bool {
		return strings.HasPrefix(path.Clean(inner)+"/", strings.TrimSuffix(path.Clean(outer), "/")+"/")
	}
	switch {
	case m.Dir == "":
		return errors.New("--mode directory needs --dir; give the path on the machine where the files are to appear")
	case !path.IsAbs(m.Dir) || !path.IsAbs(m.StateDir):
		return errors.New("--dir and --state-dir are paths on the machine; start them with /")
	case within(m.StateDir, m.Dir) || within("/etc/"+unitName(destination), m.Dir):
		return fmt.Errorf("--dir %s would hold the agent's own files, and the agent replaces all of it; choose a folder for the Destination's files alone", m.Dir)
	case max(len(m.Dir), len(m.OnChange), len(m.Health)) > maxCommandBytes:
		return fmt.Errorf("--dir, --on-change and --health may each have %d bytes; put a longer command in a script on the machine", maxCommandBytes)
	}
	entries, err := os.ReadDir(m.OutputDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--output-dir: %w; choose another", err)
	}
	if earlier, _ := agent.LoadConfig(filepath.Join(m.OutputDir, configFile)); len(entries) > 0 && earlier.Destination != destination {
		return fmt.Errorf("the folder %s holds other files than this worker's; choose another with --output-dir", m.OutputDir)
	}
	return nil
}

// writeMachine writes what a machine needs, and says how to install it.
func (p *plan) writeMachine(identity credentials) (string, error) {
	m, name := p.Machine.withDefaults(p.Name), unitName(p.Name)
	config, err := p.config(storeDir, keyFile, m.StateDir)
	if err != nil {
		return "", err
	}
	files := map[string][]byte{kubeconfigFile: identity.kubeconfig, keyFile: identity.enrolmentKey, name + ".service": m.unit(p.Name)}
	for key, value := range p.store.credentials {
		files[filepath.Join(storeDir, key)] = value
	}
	if err := writeFolder(m.OutputDir, config, files); err != nil {
		return "", fmt.Errorf("cannot write to --output-dir: %w", err)
	}
	return fmt.Sprintf(`Wrote the agent's configuration, credentials and systemd unit to %[1]s.
Copy that folder to the machine, put troth at %[3]s, and run there as root:

  install -d -m 700 /etc/%[2]s
  cp -R %[4]s/. /etc/%[2]s
  install -m 644 /etc/%[2]s/%[2]s.service /etc/systemd/system
  systemctl daemon-reload
  systemctl enable %[2]s.service
  systemctl restart %[2]s.service

Then delete the copies, which hold credentials, and see troth worker list.`, m.OutputDir, name, programPath, shellPath(m.OutputDir)), nil
}

// writeFolder writes the configuration first, since that marks the folder as this worker's.
func writeFolder(dir string, config []byte, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A file that is replaced would keep its permissions.
	write := func(name string, content []byte) error {
		if err := os.Chmod(filepath.Join(dir, name), 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return maybe.WriteFile(filepath.Join(dir, name), content, 0o600)
	}
	if err := write(configFile, config); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, storeDir)), os.Mkdir(filepath.Join(dir, storeDir), 0o700)); err != nil {
		return err
	}
	for name, content := range files {
		if err := write(name, content); err != nil {
			return err
		}
	}
	return nil
}

// shellPath quotes a path, and keeps it from being taken for a flag.
func shellPath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return phrase.ShellWord(path)
}
