package sandbox

// RunsDir gives the local executor's folder, if one of dirs holds the sandbox whose platform is at server.
func RunsDir(server string, dirs ...string) string {
	for _, dir := range dirs {
		if f, err := openFolder(dir); err == nil {
			if s, err := f.readState(); err == nil && s.url(platformName) == server {
				return f.path("runs")
			}
		}
	}
	return ""
}
