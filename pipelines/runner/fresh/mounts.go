package fresh

import (
	"os"
	"path/filepath"
	"strings"
)

// Mounts is a set of mount points.
type Mounts map[string]bool

// ReadMounts gives this process's. Unlike a pod's spec, they include those that admission or the runtime added.
func ReadMounts() (Mounts, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	mounts := Mounts{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			mounts[unescape.Replace(fields[4])] = true
		}
	}
	return mounts, err
}

// PointOf gives the mount in which a real, absolute path lies. That is "/" for the container's own file system.
func (m Mounts) PointOf(path string) string {
	for !m[path] && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

func (m Mounts) below(dir string) bool {
	for point := range m {
		if strings.HasPrefix(point, dir+"/") {
			return true
		}
	}
	return false
}
