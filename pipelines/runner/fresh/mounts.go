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

// InImage reports whether a real, absolute path lies in the container's own file system, and so in no volume.
func (m Mounts) InImage(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if m[path] {
			return false
		}
	}
	return path == "/"
}

func (m Mounts) below(dir string) bool {
	for point := range m {
		if strings.HasPrefix(point, dir+"/") {
			return true
		}
	}
	return false
}
