package runner

import "regexp"

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces $(NAME) as Kubernetes does: $$ is one $, and an unknown name stays as it is.
func Expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, known := env[match[2:len(match)-1]]; known {
			return value
		}
		return match
	})
}

// References are the names that Expand looks up for text.
func References(text string) (names []string) {
	for _, match := range reference.FindAllString(text, -1) {
		if match != "$$" {
			names = append(names, match[2:len(match)-1])
		}
	}
	return names
}
