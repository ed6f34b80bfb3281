package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	stateFormat = "troth.dev/sandbox/v1"
	loopback    = "127.0.0.1"

	// Ports come from below the range that systems give to outgoing connections,
	// which could otherwise take one while its server restarts.
	firstPort    = 20000
	portCount    = 10000
	portAttempts = 1000
)

var errNoSandbox = errors.New("there is no sandbox")

// state is what a sandbox remembers while it is down.
type state struct {
	Format string         `json:"format"`
	Ports  map[string]int `json:"ports,omitempty"`
	// StoreURL is the Git remote's address as the platform last knew it.
	StoreURL string `json:"storeURL,omitempty"`
	// Seeded is true once the first start has succeeded. From then on the store and Destinations are the user's.
	Seeded bool `json:"seeded,omitempty"`
	// Programs maps names to the paths that Up found.
	Programs map[string]string `json:"programs,omitempty"`
}

func (f folder) readState() (*state, error) {
	s := &state{}
	err := readJSON(f.stateFile(), s)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w in %s", errNoSandbox, f)
	case err != nil:
		return nil, fmt.Errorf("cannot read %s as a sandbox's state: %w; repair it, or choose another --dir", f.stateFile(), err)
	case s.Format != stateFormat:
		return nil, fmt.Errorf("%s does not have the format %s; choose another --dir", f.stateFile(), stateFormat)
	}
	return s, nil
}

func (f folder) writeState(s *state) error { return writeJSON(f.stateFile(), s) }

func (s *state) address(name string) string {
	return net.JoinHostPort(loopback, strconv.Itoa(s.Ports[name]))
}

func (s *state) url(name string) string { return "https://" + s.address(name) }

func (s *state) consoleURL() string { return "http://" + s.address(consoleName) }

func (s *state) gitURL(f folder) string { return s.url(gitName) + "/" + filepath.Base(f.repository()) }

// choosePorts keeps each port that is still free, and picks others for the rest.
func choosePorts(previous map[string]int, free func(port int) bool) (map[string]int, error) {
	names := append([]string{etcdName, etcdPeerName, gitName, managerName, admissionName, metricsName, consoleName}, clusters...)
	ports := map[string]int{}
	usable := func(port int) bool {
		return port > 0 && !slices.Contains(slices.Collect(maps.Values(ports)), port) && free(port)
	}
	for _, name := range names {
		if usable(previous[name]) {
			ports[name] = previous[name]
		}
	}
	for _, name := range names {
		for attempt := 0; ports[name] == 0; attempt++ {
			if attempt == portAttempts {
				return nil, fmt.Errorf("cannot listen on %s at any port that was tried from %d to %d", loopback, firstPort, firstPort+portCount-1)
			}
			if port := firstPort + rand.IntN(portCount); usable(port) { //nolint:gosec // A port is no secret.
				ports[name] = port
			}
		}
	}
	return ports, nil
}

func portIsFree(port int) bool {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	return err == nil && listener.Close() == nil
}
